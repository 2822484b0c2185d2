use super::both::SIGNATURES;
use super::*;
use crate::driver::ParameterKind::{Pointer, Value};
use crate::error::Error;

#[test]
#[ignore = "needs hiprtc"]
fn unknown_targets_are_errors() {
    // gfx950 is real, but newer than ROCm 6.3.
    for (architecture, expected) in [
        ("gfx9999", "does not know gfx9999"),
        ("gfx950", "does not know gfx950"),
        ("gfx950:sramecc+:xnack-", "does not know gfx950"),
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
