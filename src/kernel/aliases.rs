//! Carries the names of template instances in a module's bytes.
//!
//! A symbol does not tell typedefs, enumerators or omitted arguments. Where a spelling has those,
//! the image gets a [`trailer`] with lines of `symbol spelling`. Any other image stays as its
//! compiler made it.

use super::names::Name;
use crate::compile::metadata::trailer;
use crate::compile::{Compiled, Instance};
use crate::error::{Error, Result};

const MAGIC: &[u8; 12] = b"AHIP-ALIASES";

pub(super) fn attach(compiled: Compiled) -> Vec<u8> {
    let mut image = compiled.image;
    let lines: String = (compiled.instances.iter())
        .filter(|instance| !Name::of(&instance.symbol).is_spelled(&instance.spelling))
        .map(|instance| format!("{} {}\n", instance.symbol, instance.spelling))
        .collect();
    if !lines.is_empty() {
        trailer::append(&mut image, lines.as_bytes(), MAGIC);
    }
    image
}

/// The compiler's own image, and the instances that were attached to it.
pub(super) fn detach(bytes: &[u8]) -> Result<(&[u8], Vec<Instance>)> {
    match bytes.strip_suffix(MAGIC) {
        Some(rest) => split(rest)
            .ok_or_else(|| Error::invalid_module("its list of template instances is damaged")),
        None => Ok((bytes, Vec::new())),
    }
}

fn split(bytes: &[u8]) -> Option<(&[u8], Vec<Instance>)> {
    let (image, lines) = trailer::split(bytes)?;
    let instances = str::from_utf8(lines).ok()?.lines().map(|line| {
        let (symbol, spelling) = line.split_once(' ')?;
        Some(Instance {
            spelling: spelling.to_owned(),
            symbol: symbol.to_owned(),
        })
    });
    Some((image, instances.collect::<Option<_>>()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn instance(spelling: &str) -> Instance {
        Instance {
            spelling: spelling.to_owned(),
            symbol: "_Z4tileIfLi16EEvPT_".to_owned(),
        }
    }

    fn attached(spelling: &str) -> Vec<u8> {
        attach(Compiled {
            image: b"image".to_vec(),
            instances: vec![instance(spelling)],
        })
    }

    #[test]
    fn only_what_the_symbol_does_not_tell_is_attached() {
        assert_eq!(attached("tile<float,16>"), b"image");
        let bytes = attached("tile<real>");
        let expected = (&b"image"[..], vec![instance("tile<real>")]);
        assert_eq!(detach(&bytes).unwrap(), expected);
    }

    #[test]
    fn the_lists_of_the_first_release_are_read() {
        let released: [&[u8]; 2] = [
            include_bytes!("../../tests/shipping/released/sm_90.module"),
            include_bytes!("../../tests/shipping/released/gfx90a.module"),
        ];
        for module in released {
            let expected = Instance {
                spelling: "shapes::fill<real>".to_owned(),
                symbol: "_ZN6shapes4fillIdEEvPT_mS1_".to_owned(),
            };
            assert_eq!(detach(module).unwrap().1, [expected]);
        }
    }

    #[test]
    fn a_damaged_list_is_an_error() {
        let bytes = attached("tile<real>");
        for at in b"image".len()..bytes.len() - MAGIC.len() {
            let mut damaged = bytes.clone();
            damaged[at] ^= 0x80;
            assert!(detach(&damaged).is_err() && detach(&bytes[at + 1..]).is_err());
        }
    }
}
