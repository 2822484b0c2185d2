//! The same choices among the vendors' own libraries.

use std::os::unix::fs::symlink;

use super::stubs::Stub;
use super::*;
use crate::backend;
use crate::compile::{Source, TranslationUnit};
use crate::sys::child_test::vendor_folder;

fn link(machine: &Machine, variable: &str, name: &str) {
    symlink(vendor_folder(variable), machine.0.join(name)).unwrap();
}

fn assert_compiles(backend: Backend, architecture: &str) {
    let unit = TranslationUnit::prepare(&Source::new("__global__ void k() {}"), backend).unwrap();
    let compiled = backend::compiler(backend)
        .compile(architecture, &unit)
        .unwrap();
    assert!(compiled.image.starts_with(b"\x7fELF"));
}

#[test]
#[ignore = "needs ROCm 6.0 and 6.3"]
fn nothing_comes_from_a_rocm_on_the_loaders_path_if_another_is_named() {
    let install = |machine: &Machine| {
        link(machine, "ASYNC_HIP_ROCM", "6.3");
        // The rest of that folder would replace the system's C++ library.
        let (old, folder) = (vendor_folder("ASYNC_HIP_ROCM_6_0"), machine.0.join("6.0"));
        fs::create_dir(&folder).unwrap();
        for name in [
            "amdhip64.so.6",
            "hiprtc.so.6",
            "amd_comgr.so.2",
            "hsa-runtime64.so.1",
        ] {
            symlink(
                old.join(format!("lib/lib{name}")),
                folder.join(format!("lib{name}")),
            )
            .unwrap();
        }
    };
    on_machine(
        install,
        &[("LD_LIBRARY_PATH", "6.0"), ("ROCM_PATH", "6.3")],
        |machine| {
            let expected = [
                "6.3/lib, ROCM_PATH: used",
                "6.3/lib, loaded with HIP: used",
                "6.3/lib, ROCM_PATH: used",
                "6.3/lib, loaded with hiprtc: used",
            ];
            assert_eq!(machine.verdicts(Backend::Hip, ""), expected);
            assert_compiles(Backend::Hip, "gfx90a");
            let old = fs::canonicalize(vendor_folder("ASYNC_HIP_ROCM_6_0")).unwrap();
            let maps = fs::read_to_string("/proc/self/maps").unwrap();
            assert!(!maps.contains(old.to_str().unwrap()), "{maps}");
        },
    );
}

#[test]
#[ignore = "needs ROCm 6.0"]
fn condas_hiprtc_6_0_is_an_error_and_no_abort() {
    let install = |machine: &Machine| link(machine, "ASYNC_HIP_ROCM_6_0", "6.0");
    on_machine(install, &[("ASYNC_HIP_LIBRARY_PATH", "6.0/lib")], |_| {
        let error = inspect(Backend::Hip).unwrap().compiler_error.unwrap();
        assert_mentions(error, &["built-in header is empty"]);
    });
}

#[test]
#[ignore = "needs CUDA 13.0's stub library and NVRTC"]
fn the_toolkits_stub_gives_way_to_a_driver() {
    let install = |machine: &Machine| {
        link(machine, "ASYNC_HIP_CUDA_STUB_13_0", "stubs");
        link(machine, "ASYNC_HIP_NVRTC", "13");
        Stub::cuda(13_000, 9).install(machine, "driver");
    };
    on_machine(
        install,
        &[("ASYNC_HIP_LIBRARY_PATH", "stubs:driver:13")],
        |machine| {
            let expected = [
                "stubs, ASYNC_HIP_LIBRARY_PATH: it is a stub for the linker",
                "driver, ASYNC_HIP_LIBRARY_PATH: used",
                "13, ASYNC_HIP_LIBRARY_PATH: used",
            ];
            assert_eq!(machine.verdicts(Backend::Cuda, ""), expected);
            assert_compiles(Backend::Cuda, "sm_90");
        },
    );
}

#[test]
#[ignore = "needs NVRTC 13"]
fn an_nvrtc_that_was_closed_for_an_old_device_still_precompiles() {
    let install = |machine: &Machine| {
        link(machine, "ASYNC_HIP_NVRTC", "13");
        Stub::cuda(13_000, 7).install(machine, "driver");
    };
    on_machine(install, &[("ASYNC_HIP_LIBRARY_PATH", "driver:13")], |_| {
        let error = inspect(Backend::Cuda).unwrap().compiler_error.unwrap();
        assert_mentions(error, &["libnvrtc.so.13 (it no longer compiles for sm_70)"]);
        let source = Source::new("__global__ void k() {}");
        source.precompile_for(Backend::Cuda, "sm_90").unwrap();
    });
}
