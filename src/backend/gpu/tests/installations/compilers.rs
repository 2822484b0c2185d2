//! Which compiler goes with a runtime.

use super::stubs::Stub;
use super::*;
use crate::backend;
use crate::backend::gpu::discover;
use crate::compile::{Compiler, FileStamp, Source, TranslationUnit};
use crate::error::Error;

fn unit(backend: Backend) -> TranslationUnit {
    TranslationUnit::prepare(&Source::new(""), backend).unwrap()
}

/// The stubs compile nothing, so there is always an error.
fn compile_for_device(backend: Backend, architecture: &str) -> Error {
    discover(backend).unwrap();
    backend::compiler(backend)
        .compile(architecture, &unit(backend))
        .err()
        .unwrap()
}

fn precompile(backend: Backend, architecture: &str) {
    assert!(
        Compiler::new(backend, None)
            .compile(architecture, &unit(backend))
            .is_err()
    );
}

/// A driver, and NVRTC 12 and 13.
fn cuda(driver: u32, generation: u32) -> impl FnOnce(&Machine) {
    move |machine| {
        Stub::cuda(driver, generation).install(machine, "driver");
        Stub::nvrtc(12).install(machine, "12/lib64");
        Stub::nvrtc(13).install(machine, "13/lib64");
    }
}

#[test]
fn a_named_toolkit_beats_the_loaders_path() {
    let variables = [("LD_LIBRARY_PATH", "driver:12/lib64"), ("CUDA_HOME", "13")];
    on_machine(cuda(13_000, 9), &variables, |machine| {
        assert_eq!(
            machine.verdicts(Backend::Cuda, "NVRTC"),
            ["13/lib64, CUDA_HOME: used"]
        );
    });
}

#[test]
fn an_older_nvrtc_suits_a_newer_driver() {
    let variables = [("LD_LIBRARY_PATH", "driver:13/lib64"), ("CUDA_PATH", "12")];
    on_machine(cuda(13_000, 9), &variables, |machine| {
        assert_eq!(
            machine.verdicts(Backend::Cuda, "NVRTC"),
            ["12/lib64, CUDA_PATH: used"]
        );
    });
}

#[test]
fn an_nvrtc_that_is_newer_than_the_driver_is_passed_over_unopened() {
    let variables = [("LD_LIBRARY_PATH", "driver:12/lib64"), ("CUDA_HOME", "13")];
    on_machine(cuda(12_040, 9), &variables, |machine| {
        let expected = [
            "13/lib64, CUDA_HOME: it is from CUDA 13, and the driver supports 12.4",
            "12/lib64, the loader's path: used",
        ];
        assert_eq!(machine.verdicts(Backend::Cuda, "NVRTC"), expected);
        assert_eq!(machine.log("load"), ["driver/libcuda", "12/lib64/libnvrtc"]);
    });
}

#[test]
fn an_nvrtc_that_has_retired_the_device_is_passed_over() {
    let variables = [("ASYNC_HIP_LIBRARY_PATH", "driver:13/lib64:12/lib64")];
    on_machine(cuda(13_000, 7), &variables, |machine| {
        compile_for_device(Backend::Cuda, "sm_70");
        assert_eq!(machine.log("compile"), ["12/lib64/libnvrtc"]);
        assert_eq!(machine.log("unload"), ["13/lib64/libnvrtc"]);
    });
}

#[test]
fn the_error_lists_each_nvrtc_and_precompiling_still_works() {
    let install = |machine: &Machine| {
        cuda(12_040, 9)(machine);
        Stub::nvrtc(11).install(machine, "11");
        Stub::nvrtc(13)
            .named("libnvrtc.so")
            .install(machine, "nameless");
        Stub::nvrtc(12)
            .without("nvrtcGetCUBIN")
            .install(machine, "partial");
    };
    let variables = [(
        "ASYNC_HIP_LIBRARY_PATH",
        "driver:11:13/lib64:nameless:partial",
    )];
    on_machine(install, &variables, |machine| {
        let error = compile_for_device(Backend::Cuda, "sm_90");
        assert!(matches!(error, Error::DriverUnsupported { .. }), "{error}");
        let expected = [
            "11/libnvrtc.so (it is from CUDA 11)",
            "lib64/libnvrtc.so.13 (it is from CUDA 13, and the driver supports 12.4)",
            "nameless/libnvrtc.so (it is from CUDA 13, and",
            "partial/libnvrtc.so.12 (it lacks nvrtcGetCUBIN)",
        ];
        assert_mentions(error, &expected);
        assert!(backend::compiler(Backend::Cuda).identity().is_none());

        precompile(Backend::Cuda, "sm_90");
        assert_eq!(machine.log("compile"), ["13/lib64/libnvrtc"]);
    });
}

#[test]
fn precompiling_loads_no_driver_and_decides_neither_a_devices_compiler_nor_its_key() {
    let variables = [("ASYNC_HIP_LIBRARY_PATH", "driver:13/lib64:12/lib64")];
    on_machine(cuda(12_040, 9), &variables, |machine| {
        precompile(Backend::Cuda, "sm_90");
        assert_eq!(machine.log("load"), ["13/lib64/libnvrtc"]);

        compile_for_device(Backend::Cuda, "sm_90");
        assert_eq!(
            machine.log("compile"),
            ["13/lib64/libnvrtc", "12/lib64/libnvrtc"]
        );
        let used = FileStamp::of(&machine.0.join("12/lib64/libnvrtc.so.12")).unwrap();
        assert_eq!(
            backend::compiler(Backend::Cuda).identity().unwrap().files,
            [used]
        );
    });
}

#[cfg(not(feature = "hip-sys"))]
mod amd {
    use super::*;

    fn rocm(machine: &Machine, (major, minor): (u32, u32), comgr: u32) {
        let folder = format!("{major}.{minor}/lib");
        Stub::hip(major, minor).install(machine, &folder);
        Stub::hiprtc(major, minor).install(machine, &folder);
        Stub::comgr(comgr).install(machine, &folder);
    }

    #[test]
    fn hiprtc_comes_from_the_runtimes_release() {
        let install = |machine: &Machine| {
            rocm(machine, (6, 0), 2);
            rocm(machine, (6, 3), 2);
            rocm(machine, (7, 0), 3);
        };
        on_machine(
            install,
            &[("ROCM_PATH", "7.0"), ("HIP_PATH", "6.0")],
            |machine| {
                machine.preload("6.3/lib/libamdhip64.so.6");
                let expected = [
                    "7.0/lib, ROCM_PATH: it is version 7.0, and the runtime is 6.3",
                    "6.0/lib, HIP_PATH: it is version 6.0, and the runtime is 6.3",
                    "6.3/lib, the runtime's folder: used",
                ];
                assert_eq!(machine.verdicts(Backend::Hip, "hiprtc"), expected);
                assert!(machine.log("load").iter().all(|it| it.starts_with("6.3/")));
            },
        );
    }

    #[test]
    fn a_hiprtc_gets_its_own_comgr_though_the_process_holds_another() {
        let install = |machine: &Machine| {
            rocm(machine, (6, 3), 2);
            rocm(machine, (7, 0), 3);
        };
        on_machine(install, &[("ROCM_PATH", "6.3")], |machine| {
            machine.preload("7.0/lib/libamd_comgr.so.3");
            compile_for_device(Backend::Hip, "gfx90a");
            assert_eq!(machine.log("compile"), ["6.3/lib/libhiprtc"]);
            let stamp = |name| FileStamp::of(&machine.0.join("6.3/lib").join(name)).unwrap();
            let mut files = backend::compiler(Backend::Hip).identity().unwrap().files;
            files.dedup();
            assert_eq!(files, ["libamd_comgr.so.2", "libhiprtc.so.6"].map(stamp));
        });
    }

    #[test]
    fn a_hiprtc_with_an_empty_header_is_passed_over_and_inspecting_makes_no_program() {
        let install = |machine: &Machine| {
            for (minor, size) in [(0, 0), (3, 1 << 16)] {
                let folder = format!("6.{minor}/lib");
                Stub::hiprtc(6, minor).install(machine, &folder);
                Stub::comgr(2).install(machine, &folder);
                let value = format!(r#" __attribute__((section(".data"))) = {size};"#);
                Stub::new("libhiprtc-builtins.so.6")
                    .with("__hipRTC_header_size", &value)
                    .install(machine, &folder);
            }
        };
        on_machine(
            install,
            &[("ROCM_PATH", "6.0"), ("LD_LIBRARY_PATH", "6.3/lib")],
            |machine| {
                let expected = [
                    "6.0/lib, ROCM_PATH: it is a broken build, whose built-in header is empty",
                    "6.3/lib, the loader's path: used",
                ];
                assert_eq!(machine.verdicts(Backend::Hip, "hiprtc"), expected);
                assert_eq!(machine.log("create"), [""; 0]);
            },
        );
    }

    #[test]
    fn a_hiprtc_without_its_comgr_is_passed_over() {
        let install = |machine: &Machine| {
            Stub::hiprtc(7, 0).install(machine, "alone");
            rocm(machine, (6, 3), 2);
        };
        on_machine(
            install,
            &[("ASYNC_HIP_LIBRARY_PATH", "alone:6.3/lib")],
            |machine| {
                precompile(Backend::Hip, "gfx90a");
                assert_eq!(machine.log("compile"), ["6.3/lib/libhiprtc"]);
                assert_eq!(machine.log("unload"), ["alone/libhiprtc"]);
                assert_eq!(machine.log("start"), [""; 0]);
            },
        );
    }
}
