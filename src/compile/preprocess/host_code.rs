//! Adds a note to the log when a compiler fails on the host code of a CUDA or HIP program.
//!
//! The compilers' own messages only mention syntax or unknown names.

use super::TranslationUnit;
use super::tokens::tokens;

const CALLS: [&str; 6] = [
    "cudaMalloc",
    "cudaMemcpy",
    "cudaStream_t",
    "hipMalloc",
    "hipMemcpy",
    "hipLaunchKernelGGL",
];

pub(super) fn explain(unit: &TranslationUnit, log: String) -> String {
    let Some(sign) = unit.texts().find_map(sign_in) else {
        return log;
    };
    format!(
        "{log}\nnote: `{sign}` is host code, and a source may hold only device code; remove it, \
         and allocate, copy and launch from Rust"
    )
}

fn sign_in(text: &[u8]) -> Option<&'static str> {
    let all = Vec::from_iter(tokens(text));
    all.array_windows().find_map(|[before, token]| {
        // `operator<<<T>` names an instance of a template.
        let is_launch = text[token.start..].starts_with(b"<<<") && !before.is("operator");
        let call = || CALLS.into_iter().find(|call| token.is(call));
        is_launch.then_some("<<<...>>>").or_else(call)
    })
}
