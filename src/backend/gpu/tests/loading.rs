//! Runtimes that are missing, old, incomplete, broken or without a device.

use std::fs;

use super::mock::{hip, with_mock};
use super::{assert_mentions, in_child};
use crate::backend::gpu::abi::Failure;
use crate::backend::gpu::runtime::{Runtime, Vendor};
use crate::backend::gpu::{discover, open};
use crate::backend::{Backend, DeviceId, DeviceInfo, Limits};
use crate::error::Error;
use crate::sys::child_test::vendor_folder;
use crate::sys::library::Handle;

/// The error that both discovering and opening give.
fn refusal(backend: Backend) -> Error {
    let error = discover(backend).unwrap_err();
    let again = open(DeviceId::new(backend, 0)).err().unwrap();
    assert_eq!(error.to_string(), again.to_string());
    error
}

/// Resolves every symbol of an installed runtime, and checks that it has no device.
fn resolve_without_device(backend: Backend) -> Runtime {
    assert_eq!(discover(backend).unwrap(), []);
    let error = open(DeviceId::new(backend, 0)).err().unwrap();
    assert!(matches!(error, Error::NoDevice { .. }), "{error}");
    let path = Runtime::libraries(backend)[0].path();
    let library = Handle::already_loaded(path).unwrap().keep();
    Runtime::resolve(library, backend).unwrap_or_else(|symbol| panic!("{symbol} is missing"))
}

fn check_real_hip(variable: &str) {
    let libraries = vendor_folder(variable).join("lib");
    // The runtime then hides any GPU that the machine has.
    in_child(&[&libraries], &[("HIP_VISIBLE_DEVICES", "-1")], || {
        let runtime = resolve_without_device(Backend::Hip);
        let error = |code| runtime.error(Failure { call: "call", code });
        assert!(matches!(error(700), Error::DeviceFault { .. }));
        assert_mentions(&error(700), &["hipErrorIllegalAddress", "illegal memory"]);
        assert_mentions(&error(400), &["hipErrorInvalidHandle"]);
        assert_mentions(&error(1999), &["unknown", "1999"]);
    });
}

#[test]
#[ignore = "needs ROCm 7, through .ci/with-rocm-7"]
fn rocm_7_has_every_symbol_and_no_device() {
    check_real_hip("ASYNC_HIP_ROCM_7");
}

#[test]
#[ignore = "needs ROCm 6.3"]
fn rocm_6_3_has_every_symbol_and_no_device() {
    check_real_hip("ASYNC_HIP_ROCM");
}

#[test]
#[ignore = "needs ROCm 6.0"]
fn rocm_6_0_has_every_symbol_and_no_device() {
    check_real_hip("ASYNC_HIP_ROCM_6_0");
}

#[test]
#[ignore = "needs CUDA 13.0's stub library"]
fn cuda_13_0_stub_has_every_symbol_and_no_device() {
    in_child(&[&vendor_folder("ASYNC_HIP_CUDA_STUB_13_0")], &[], || {
        let runtime = resolve_without_device(Backend::Cuda);
        assert!(matches!(runtime.vendor, Vendor::Cuda(_, Some(_))));
    });
}

#[test]
#[ignore = "needs CUDA 12.0's stub library"]
fn cuda_12_0_stub_lacks_only_the_optional_symbols() {
    in_child(&[&vendor_folder("ASYNC_HIP_CUDA_STUB_12_0")], &[], || {
        let runtime = resolve_without_device(Backend::Cuda);
        assert!(matches!(runtime.vendor, Vendor::Cuda(_, None)));
    });
}

#[test]
#[cfg_attr(feature = "hip-sys", ignore = "the program is linked to HIP")]
fn no_library_lists_what_was_tried() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("libcuda.so.1"), "not a library").unwrap();
    in_child(&[folder.path()], &[], || {
        let error = refusal(Backend::Hip);
        assert!(matches!(error, Error::DriverMissing { .. }));
        assert_mentions(
            &error,
            &["/libamdhip64.so.7", "/libamdhip64.so.6", "install ROCm"],
        );

        let error = refusal(Backend::Cuda);
        assert!(matches!(error, Error::DriverMissing { .. }));
        assert_mentions(&error, &["/libcuda.so.1 (", "install NVIDIA's driver"]);
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn a_versioned_name_is_enough_to_describe_devices() {
    with_mock(&[], |mock| {
        assert!(
            !vendor_folder("ASYNC_HIP_MOCK")
                .join("libamdhip64.so")
                .exists()
        );
        let devices = discover(Backend::Hip).unwrap();
        let second = DeviceInfo {
            id: hip(1),
            name: "Mock Instinct 1".to_owned(),
            architecture: "gfx90a:sramecc+:xnack-".to_owned(),
            pci_bus: Some("0000:c2:00.0".to_owned()),
            compute_units: 104,
            warp_size: 64,
            total_memory: 1 << 30,
            limits: Limits {
                max_threads_per_block: 1024,
                max_block: [1024; 3],
                max_grid: [(1 << 31) - 1, 65536, 65535],
                max_threads_per_dimension: u32::MAX.into(),
                max_shared_bytes_per_block: 64 << 10,
            },
        };
        assert_eq!(devices[1..], *std::slice::from_ref(&second));
        assert_eq!(mock.calls(c"hipSetDevice") + mock.live(c"streams"), 0);
        assert_eq!(*open(hip(1)).unwrap().info(), second);
        assert_eq!(mock.calls(c"hipInit"), 1);
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn an_index_out_of_range_lists_the_devices() {
    with_mock(&[], |_| {
        for index in [2, usize::MAX] {
            let error = open(hip(index)).err().unwrap();
            assert!(matches!(error, Error::NoDevice { .. }));
            assert_mentions(&error, &["hip:0 Mock", "hip:1 Mock"]);
        }
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn an_old_runtime_says_to_upgrade() {
    with_mock(&[("MOCK_HIP_VERSION", "50731921")], |_| {
        let error = refusal(Backend::Hip);
        assert!(matches!(error, Error::DriverUnsupported { .. }));
        assert_mentions(&error, &["version 5.7", "upgrade to ROCm 6.0"]);
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn an_old_runtime_without_a_device_is_no_error() {
    let variables = [("MOCK_HIP_VERSION", "50221153"), ("MOCK_HIP_DEVICES", "0")];
    with_mock(&variables, |_| {
        resolve_without_device(Backend::Hip);
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn a_missing_symbol_is_named() {
    let folder = vendor_folder("ASYNC_HIP_MOCK").join("without-malloc");
    in_child(&[&folder], &[], || {
        let error = refusal(Backend::Hip);
        assert!(matches!(error, Error::DriverUnsupported { .. }));
        assert_mentions(&error, &["lacks hipMalloc", "upgrade"]);
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn a_failed_start_is_not_taken_for_no_device() {
    with_mock(&[("MOCK_HIP_INIT_ERROR", "3")], |_| {
        assert_mentions(
            &refusal(Backend::Hip),
            &["hipInit", "hipErrorNotInitialized"],
        );
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn a_bad_list_of_visible_devices_is_named() {
    let variables = [
        ("MOCK_HIP_INIT_ERROR", "101"),
        ("HIP_VISIBLE_DEVICES", "0,0"),
    ];
    with_mock(&variables, |_| {
        let error = refusal(Backend::Hip);
        assert!(matches!(error, Error::InvalidSetting { .. }));
        assert_mentions(&error, &["HIP_VISIBLE_DEVICES `0,0`", "twice"]);
    });
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn opening_again_leaks_nothing_even_after_a_failure() {
    with_mock(&[], |mock| {
        mock.fail_next(c"hipStreamCreateWithPriority", 1);
        assert!(open(hip(0)).is_err());
        for _ in 0..3 {
            open(hip(0)).unwrap();
        }
        assert_eq!((mock.live(c"pools"), mock.live(c"streams")), (0, 0));
    });
}
