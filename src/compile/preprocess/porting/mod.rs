//! Edits what a source assumes of its own toolchain, where no header could make it true.
//!
//! Every edit keeps each line at its number, so messages still point at the right place.

mod alignment;
mod architecture;
mod attributes;
mod typedefs;
mod warps;

use self::attributes::Attributes;
use self::warps::WideConstants;
use super::TranslationUnit;
use super::macros::definitions;
use super::refusals::Refusals;
use super::tokens::tokens;
use crate::compile::Backend;

pub(super) fn adapt(unit: &mut TranslationUnit) {
    let mut refusals = Refusals::default();
    architecture::adapt(unit, &mut refusals);

    let backend = unit.backend;
    let files = Vec::from_iter(unit.texts().map(|text| Vec::from_iter(tokens(text))));
    let macros = Vec::from_iter(files.iter().flat_map(|all| definitions(all)));
    let attributes = Attributes::among(&macros);
    let wide_constants = unit
        .contains("__shfl")
        .then(|| WideConstants::among(&files))
        .flatten();
    let mut may_trail = macros.iter().any(|found| attributes.may_trail_in(found));
    let reads_warp_size = warps::reads_warp_size(&files);

    for text in unit.texts_mut() {
        typedefs::drop_standard(text);
        attributes::respell(text, backend == Backend::Cuda);
        if backend == Backend::Cuda {
            attributes.put_first(text);
            may_trail |= attributes.follows_a_brace_in(text);
        } else {
            alignment::put_first(text);
        }
        if let Some(constants) = &wide_constants {
            constants.check_shuffles(text, &mut refusals);
        }
    }
    let preface = match backend {
        Backend::Cuda if may_trail => attributes::STRICT,
        Backend::Hip if reads_warp_size => warps::READS_WARP_SIZE,
        _ => "",
    };
    let preface = format!("{preface}{}", refusals.declarations());
    unit.text.splice(..0, preface.bytes());
    unit.refusals = refusals;
}

/// What `edit` makes of `text`, with single spaces.
#[cfg(test)]
fn edited(edit: impl Fn(&mut Vec<u8>), text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    edit(&mut bytes);
    let result = String::from_utf8(bytes).unwrap();
    assert_eq!(result.lines().count(), text.lines().count());
    Vec::from_iter(result.split_whitespace()).join(" ")
}

#[cfg(test)]
mod tests {
    use super::super::edits::line_ends;
    use super::*;
    use crate::compile::Source;

    #[test]
    fn any_text_keeps_its_lines() {
        let words = "\n#if \n#ifdef \n#ifndef \n#elif \n#else\n \n#endif\n \n#define \n#include \n \\\n \
            __CUDA_ARCH__ __CUDA_ARCH__>=700 __HIP_DEVICE_COMPILE__ defined __has_include __host__ \
            __device__ __global__ asm(\"exit;\") asm __builtin_amdgcn_x struct __attribute__((packed)) \
            __align__ [[gnu::packed]] [[ ]] __shfl( ,64) warpSize A A( 0 ( ) { } < > , ; : # /*\n*/";
        let words = Vec::from_iter(words.split(' '));
        let mut random = fastrand::Rng::with_seed(16);
        for backend in Backend::ALL.into_iter().cycle().take(1500) {
            let picked = (0..random.usize(..40)).map(|_| words[random.usize(..words.len())]);
            let text = format!("{}\n\nend", Vec::from_iter(picked).join(" "));
            let unit = TranslationUnit::prepare(&Source::new(&text), backend).unwrap();
            let edited = String::from_utf8(unit.text).unwrap();
            let (_, body) = edited.split_once("\"kernel.hip\"\n").unwrap();
            assert_eq!(
                line_ends(body.as_bytes()),
                line_ends(text.as_bytes()) + 2,
                "{text}"
            );
        }
    }
}
