use super::both::SIGNATURES;
use super::*;
use crate::compile::ParameterKind::{Pointer, Value};
use crate::error::Error;

#[test]
#[ignore = "needs hiprtc"]
fn unknown_targets_are_errors() {
    for (architecture, expected) in [
        ("gfx9999", "does not know gfx9999"),
        ("gfx9999:sramecc+:xnack-", "does not know gfx9999"),
        ("gfx1100:xnack+", "not with the features of gfx1100:xnack+"),
        ("gfx90a:other+", "not with the features of gfx90a:other+"),
    ] {
        match Target(Backend::Hip, architecture).compile(SIGNATURES) {
            Err(Error::DriverUnsupported { reason, .. }) => {
                assert!(reason.contains(expected), "{reason}")
            }
            other => panic!("{architecture}: {:?}", other.map(|image| image.len())),
        }
    }
}

#[test]
#[ignore = "needs hiprtc"]
fn a_target_that_only_newer_releases_know_compiles_or_is_refused() {
    let gfx950 = Target(Backend::Hip, "gfx950:sramecc+:xnack-");
    match gfx950.compile(SIGNATURES) {
        Ok(image) => assert!(inspect(gfx950.0, gfx950.1, &image).is_ok()),
        Err(error) => assert!(
            error.to_string().contains("does not know gfx950"),
            "{error}"
        ),
    }
}

#[test]
#[ignore = "needs hiprtc"]
fn pointers_are_told_from_values() {
    let contents = GFX90A.contents(SIGNATURES);
    let kinds = Vec::from_iter(contents.kernels["mixed"].iter().map(|p| p.kind));
    assert_eq!(kinds, [Pointer, Value, Value, Value, Value]);
}

#[test]
#[ignore = "needs hiprtc"]
fn a_code_object_fits_only_its_target() {
    let image = GFX90A.image(SIGNATURES);
    for device in ["gfx942:sramecc+:xnack-", "gfx90a:sramecc+:xnack+"] {
        let error = inspect(Backend::Hip, device, &image)
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("code object for gfx90a:sramecc+:xnack-;"),
            "{error}"
        );
    }
}
