use super::both::{NO_VARIABLES, SIGNATURES, VARIABLES};
use super::*;
use crate::compile::image::tests::damage::assert_survives_damage;
use crate::error::Error;

const FUTURE_DEVICE: Target = Target(Backend::Cuda, "sm_990");

#[test]
#[ignore = "needs NVRTC"]
fn constant_memory_is_host_only() {
    assert!(!SM_90.contents(VARIABLES).globals["weights"]);
}

#[test]
#[ignore = "needs NVRTC"]
fn a_cubin_fits_only_its_architecture() {
    let for_sm_80 = Target(Backend::Cuda, "sm_80").image(SIGNATURES);
    inspect(Backend::Cuda, "sm_86", &for_sm_80).unwrap();

    for (architecture, device) in [("sm_86", "sm_80"), ("sm_80", "sm_90"), ("sm_90a", "sm_91")] {
        let image = Target(Backend::Cuda, architecture).image(SIGNATURES);
        let error = inspect(Backend::Cuda, device, &image)
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(&format!("cubin for {architecture};")),
            "{error}"
        );
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn large_parameter_lists_read_back() {
    let source = r#"
        struct Large { char bytes[20000]; };
        extern "C" __global__ void large(int *out, Large large, short index) {
            *out = large.bytes[index];
        }
    "#;
    match SM_90.compile(source) {
        // CUDA 12.0 allows only 4 KiB.
        Err(Error::Compile { log, .. }) => assert!(log.contains("4096"), "{log}"),
        _ => assert_eq!(
            SM_90.contents(source).layouts()["large"],
            [(0, 8), (8, 20_000), (20_008, 2)]
        ),
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_newer_device_gets_ptx() {
    let image = FUTURE_DEVICE.image(format!("{NO_VARIABLES}{VARIABLES}"));
    let Image::Ptx(ptx) = inspect(FUTURE_DEVICE.0, FUTURE_DEVICE.1, &image).unwrap() else {
        panic!("not PTX");
    };
    assert!(
        ptx.contains(".entry busy(") && ptx.contains(" unused = 3;"),
        "{ptx}"
    );
    assert!(!ptx.contains("TILE"), "{ptx}");
}

#[test]
#[ignore = "needs NVRTC"]
fn damaged_ptx_never_panics() {
    assert_survives_damage(
        FUTURE_DEVICE.0,
        FUTURE_DEVICE.1,
        &FUTURE_DEVICE.image(VARIABLES),
    );
}
