//! Gives `__CUDA_ARCH__` a value where a condition compares it, on the backends that lack it.
//!
//! As zero it would stand for a GPU older than any: the source would leave out its kernels for
//! half and bfloat16, and bring in its own substitutes for functions that exist. It stays
//! undefined, since `#ifdef __CUDA_ARCH__` is how sources fence off what only NVIDIA has.

use crate::driver::unit::macros;
use crate::driver::unit::tokens::{Token, tokens};

const NAME: &str = "__CUDA_ARCH__";
/// Ampere, the first with bfloat16 and `__reduce_add_sync`. Later ones add nothing that we have.
const VALUE: &[u8; NAME.len()] = b"800          ";

/// How words start in a source that may guard NVIDIA's own features by a comparison.
const NVIDIA_ONLY: [&str; 9] = [
    "__asm",
    "__nv_fp8",
    "__nvvm",
    "__pipeline",
    "cuda_fp8",
    "cuda_pipeline",
    "memcpy_async",
    "nvcuda",
    "wmma",
];
/// How they start in one that has its own plans for other backends.
const PORTED: [&str; 3] = ["__HIP", "__AMDGCN", "__ASYNC_HIP"];

pub(super) fn may_be_assumed(text: &[u8]) -> bool {
    let is_chosen = macros::defined_in(text).contains(&NAME);
    !is_chosen
        && !tokens(text).any(|token| {
            let mut prefixes = NVIDIA_ONLY.iter().chain(&PORTED);
            token.is("asm") || prefixes.any(|prefix| token.text.starts_with(prefix.as_bytes()))
        })
}

pub(super) fn assume(text: &mut [u8]) {
    let all = Vec::from_iter(tokens(text));
    let is_comparison = |token: &Token| matches!(token.text, b"<" | b">");
    let mut starts = Vec::new();
    for line in all.chunk_by(|_, next| !next.starts_line) {
        if let [hash, directive, ..] = line
            && hash.is("#")
            && (directive.is("if") || directive.is("elif"))
        {
            let compared = line.array_windows().filter(|[before, name, after]| {
                name.is(NAME) && !before.is("defined") && is_comparison(after)
            });
            starts.extend(compared.map(|[_, name, _]| name.start));
        }
    }
    for start in starts {
        text[start..start + NAME.len()].copy_from_slice(VALUE);
    }
}

#[cfg(test)]
mod tests {
    use super::super::edited;
    use super::*;

    #[test]
    fn only_comparisons_in_conditions_see_the_value() {
        let condition = "#if defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 530";
        let expected = "#if defined(__CUDA_ARCH__) || 800 >= 530";
        assert_eq!(edited(assume, condition), expected);
        for kept in ["#ifdef __CUDA_ARCH__", "#if __CUDA_ARCH__"] {
            assert_eq!(edited(assume, kept), kept);
        }
    }

    #[test]
    fn assembly_or_a_port_rules_it_out() {
        assert!(may_be_assumed(b"int asmodeus; // asm"));
        assert!(!may_be_assumed(b"asm(\"exit;\");"));
        assert!(!may_be_assumed(b"#define __CUDA_ARCH__ 700"));
        assert!(!may_be_assumed(b"#ifdef __HIP_PLATFORM_AMD__"));
    }
}
