//! Which runtime is taken, and what becomes of the others.

// The program is then linked to HIP, and that copy always comes first.
#![cfg(not(feature = "hip-sys"))]

use super::stubs::Stub;
use super::*;
use crate::backend::gpu::discover;
use crate::backend::gpu::requirement::Requirement;
use crate::error::Error;
use crate::sys::library::{HSA, ROCM, places};

const COMGR: &str = "libamd_comgr.so.2";

fn runtimes(machine: &Machine) -> Vec<String> {
    machine.verdicts(Backend::Hip, "runtime")
}

/// `a/lib` and `b/lib`, each with an HSA runtime of its own.
fn two_rocms(a: Stub, b: Stub) -> impl FnOnce(&Machine) {
    |machine| {
        for (stub, folder) in [(a, "a/lib"), (b, "b/lib")] {
            Stub::new(HSA).install(machine, folder);
            stub.needing(HSA).install(machine, folder);
        }
    }
}

#[test]
fn places_come_in_the_documented_order() {
    on_machine(
        |_| (),
        &[("ROCM_PATH", "a"), ("HIP_PATH", "b")],
        |_| {
            let candidates = places::candidates(&ROCM, Some("/c/runtime".as_ref()));
            let mut origins = Vec::from_iter(candidates.iter().map(|it| it.origin));
            origins.dedup();
            let expected = [
                "already loaded",
                "ROCM_PATH",
                "HIP_PATH",
                "the runtime's folder",
                "the loader's path",
                "the default folder",
            ];
            assert_eq!(origins, expected);
            assert!(candidates.last().unwrap().path.starts_with("/opt/rocm"));
        },
    );
}

#[test]
fn a_named_rocm_beats_the_loaders_path_and_brings_its_own_parts() {
    let variables = [("LD_LIBRARY_PATH", "a/lib"), ("ROCM_PATH", "b")];
    on_machine(
        two_rocms(Stub::hip(6, 0), Stub::hip(6, 3)),
        &variables,
        |machine| {
            assert_eq!(runtimes(machine), ["b/lib, ROCM_PATH: used"]);
            assert_eq!(
                machine.verdicts(Backend::Hip, "HSA"),
                ["b/lib, loaded with HIP: used"]
            );
            assert_eq!(
                machine.log("load")[..2],
                ["b/lib/libhsa-runtime64", "b/lib/libamdhip64"]
            );
            assert!(!machine.log("load").iter().any(|it| it.starts_with("a/")));
        },
    );
}

#[test]
fn a_loaded_runtime_beats_a_named_one() {
    on_machine(
        two_rocms(Stub::hip(6, 0), Stub::hip(7, 0)),
        &[("ROCM_PATH", "b")],
        |machine| {
            machine.preload("a/lib/libamdhip64.so.6");
            assert_eq!(runtimes(machine), ["a/lib, already loaded: used"]);
        },
    );
}

#[test]
fn no_second_runtime_joins_a_loaded_one_that_is_too_old() {
    on_machine(
        two_rocms(Stub::hip(5, 7), Stub::hip(7, 0)),
        &[("ROCM_PATH", "b")],
        |machine| {
            machine.preload("a/lib/libamdhip64.so.5");
            let error = discover(Backend::Hip).unwrap_err();
            assert_mentions(error, &["version 5.7", "can load no other"]);
            assert_eq!(
                machine.log("load"),
                ["a/lib/libhsa-runtime64", "a/lib/libamdhip64"]
            );
        },
    );
}

#[test]
fn the_library_path_replaces_the_other_places() {
    let variables = [
        ("ASYNC_HIP_LIBRARY_PATH", "empty"),
        ("ROCM_PATH", "a"),
        ("LD_LIBRARY_PATH", "b/lib"),
    ];
    on_machine(
        two_rocms(Stub::hip(6, 3), Stub::hip(7, 0)),
        &variables,
        |_| {
            let error = discover(Backend::Hip).unwrap_err();
            assert!(matches!(error, Error::DriverMissing { .. }), "{error}");
        },
    );
}

#[test]
fn an_old_runtime_is_passed_over_unopened() {
    let variables = [("ROCM_PATH", "a"), ("LD_LIBRARY_PATH", "a/lib:b/lib")];
    on_machine(
        two_rocms(Stub::hip(5, 7), Stub::hip(6, 3)),
        &variables,
        |machine| {
            let expected = [
                "a/lib, ROCM_PATH: it is version 5.7",
                "b/lib, the loader's path: used",
            ];
            assert_eq!(runtimes(machine), expected);
            assert!(!machine.log("load").iter().any(|it| it.starts_with("a/")));
        },
    );
}

#[test]
fn an_incomplete_runtime_is_unloaded_with_its_parts_and_never_started() {
    let install = two_rocms(Stub::hip(6, 3).without("hipEventQuery"), Stub::hip(6, 3));
    on_machine(install, &[("LD_LIBRARY_PATH", "a/lib:b/lib")], |machine| {
        let expected = [
            "a/lib, the loader's path: it lacks hipEventQuery",
            "b/lib, the loader's path: used",
        ];
        assert_eq!(runtimes(machine), expected);
        assert_eq!(
            machine.log("unload"),
            ["a/lib/libamdhip64", "a/lib/libhsa-runtime64"]
        );
        assert_eq!(machine.log("start"), ["b/lib/libamdhip64"]);
        let by_name = Handle::open(HSA.as_ref()).unwrap().path().unwrap();
        assert_eq!(by_name, machine.0.join("b/lib").join(HSA));
    });
}

#[test]
fn a_part_that_cannot_be_unloaded_ends_the_search() {
    let install = |machine: &Machine| {
        Stub::new(HSA).never_unloaded().install(machine, "a");
        Stub::hip(6, 0)
            .without("hipEventQuery")
            .needing(HSA)
            .install(machine, "a");
        Stub::hip(7, 0).install(machine, "b");
    };
    on_machine(install, &[("ASYNC_HIP_LIBRARY_PATH", "a:b")], |machine| {
        let error = discover(Backend::Hip).unwrap_err();
        assert_mentions(error, &["lacks hipEventQuery", "can load no other"]);
        assert!(!machine.log("load").iter().any(|it| it.starts_with("b/")));
    });
}

#[test]
fn no_other_runtime_is_tried_once_one_has_started() {
    let install = two_rocms(Stub::hip(5, 7).named("libamdhip64.so"), Stub::hip(7, 0));
    on_machine(
        install,
        &[("ROCM_PATH", "a"), ("HIP_PATH", "b")],
        |machine| {
            assert_mentions(discover(Backend::Hip).unwrap_err(), &["version 5.7"]);
            assert_eq!(machine.log("start"), ["a/lib/libamdhip64"]);
        },
    );
}

#[test]
fn the_error_lists_each_runtime_with_its_reason() {
    let install = |machine: &Machine| {
        Stub::hip(5, 7).install(machine, "old");
        (Stub::hip(5, 7)
            .named("libamdhip64.so")
            .without("hipGetDevicePropertiesR0600"))
        .install(machine, "nameless");
        Stub::new("libgone.so.1").install(machine, "lonely");
        Stub::hip(6, 3)
            .needing("libgone.so.1")
            .install(machine, "lonely");
        fs::remove_file(machine.0.join("lonely/libgone.so.1")).unwrap();
        Stub::hip(7, 0).install(machine, "short");
        let whole = machine.0.join("short/libamdhip64.so.7.0");
        fs::write(&whole, &fs::read(&whole).unwrap()[..5000]).unwrap();
        fs::create_dir_all(machine.0.join("folder/libamdhip64.so.7")).unwrap();
    };
    let variables = [(
        "ASYNC_HIP_LIBRARY_PATH",
        "short:folder:old:nameless:lonely:old",
    )];
    on_machine(install, &variables, |machine| {
        let error = discover(Backend::Hip).unwrap_err();
        assert!(matches!(error, Error::DriverUnsupported { .. }), "{error}");
        let expected = [
            "short/libamdhip64.so.7 (it is not a whole 64-bit ELF library: it is cut short)",
            "folder/libamdhip64.so.7 (it is not a file)",
            "old/libamdhip64.so (it is version 5.7)",
            "nameless/libamdhip64.so (it lacks hipGetDevicePropertiesR0600)",
            "lonely/libamdhip64.so.6 (it cannot be loaded: libgone.so.1",
            "upgrade to ROCm 6.0",
        ];
        assert_mentions(error, &expected);
        assert_eq!(runtimes(machine).len(), 5);
    });
}

#[test]
fn a_part_that_does_not_load_is_named_with_its_own_reason() {
    let install = |machine: &Machine| {
        Stub::new(HSA).install(machine, "a");
        Stub::hip(6, 3).needing(HSA).install(machine, "a");
        fs::write(machine.0.join("a").join(HSA), "not a library").unwrap();
    };
    on_machine(install, &[("ASYNC_HIP_LIBRARY_PATH", "a")], |_| {
        let error = discover(Backend::Hip).unwrap_err();
        assert_mentions(error, &["its own libhsa-runtime64.so.1, it is not a whole"]);
    });
}

#[test]
fn a_leftover_without_a_device_is_no_error() {
    let install = |machine: &Machine| {
        Stub::hip(5, 2)
            .with("hipInit", "() { return 100; }")
            .install(machine, "a");
    };
    on_machine(install, &[("ASYNC_HIP_LIBRARY_PATH", "a")], |_| {
        assert_eq!(discover(Backend::Hip).unwrap(), []);
    });
}

#[test]
fn an_old_cuda_driver_is_passed_over_unstarted() {
    let install = |machine: &Machine| {
        Stub::cuda(11_080, 9).install(machine, "a");
        Stub::cuda(12_040, 9).install(machine, "b");
    };
    on_machine(install, &[("LD_LIBRARY_PATH", "a:b")], |machine| {
        let expected = [
            "a, the loader's path: it is version 11.8",
            "b, the loader's path: used",
        ];
        assert_eq!(machine.verdicts(Backend::Cuda, "driver"), expected);
        assert_eq!(machine.log("start"), ["b/libcuda"]);
        assert_eq!(machine.log("unload"), ["a/libcuda"]);
    });
}

fn cut_short(machine: &Machine, file: &str) {
    let path = machine.0.join(file);
    fs::write(&path, &fs::read(&path).unwrap()[..5000]).unwrap();
}

fn rocm_with_llvm(machine: &Machine, folder: &str, hip: Stub) {
    Stub::new("libLLVM.so.19").install(machine, folder);
    Stub::comgr(2)
        .needing("libLLVM.so.19")
        .install(machine, folder);
    Stub::new(HSA).install(machine, folder);
    hip.needing(COMGR).needing(HSA).install(machine, folder);
}

#[test]
fn a_rocm_with_a_damaged_or_missing_part_is_passed_over_unopened() {
    let install = |machine: &Machine| {
        for folder in ["a", "b", "c", "whole"] {
            rocm_with_llvm(machine, folder, Stub::hip(6, 3));
        }
        Stub::hip(7, 0).install(machine, "e");
        Stub::comgr(3).install(machine, "e");
        for file in [
            "a/libamd_comgr.so.2",
            "b/libhsa-runtime64.so.1",
            "c/libLLVM.so.19",
            "e/libamd_comgr.so.3",
        ] {
            cut_short(machine, file);
        }
        Stub::new("libgone.so.1").install(machine, "d");
        rocm_with_llvm(machine, "d", Stub::hip(6, 3).needing("libgone.so.1"));
        fs::remove_file(machine.0.join("d/libgone.so.1")).unwrap();
    };
    on_machine(
        install,
        &[("ASYNC_HIP_LIBRARY_PATH", "a:b:c:d:e:whole")],
        |machine| {
            let verdicts = runtimes(machine);
            let expected = [
                "its own libamd_comgr.so.2, it is not a whole",
                "its own libhsa-runtime64.so.1, it is not a whole",
                "its own libLLVM.so.19, it is not a whole",
                "cannot be loaded: libgone.so.1",
                "its own libamd_comgr.so.3, it is not a whole",
                "used",
            ];
            assert_eq!(verdicts.len(), expected.len(), "{verdicts:?}");
            for (verdict, phrase) in verdicts.iter().zip(expected) {
                assert_mentions(verdict, &[phrase]);
            }
            assert!(
                machine
                    .log("load")
                    .iter()
                    .all(|it| it.starts_with("whole/"))
            );
        },
    );
}

#[test]
fn comgr_is_never_unloaded() {
    let install = |machine: &Machine| {
        rocm_with_llvm(machine, "a", Stub::hip(6, 3).without("hipEventQuery"));
    };
    on_machine(install, &[("ASYNC_HIP_LIBRARY_PATH", "a")], |machine| {
        assert_mentions(
            discover(Backend::Hip).unwrap_err(),
            &["lacks hipEventQuery"],
        );
        let times = |event| {
            machine
                .log(event)
                .iter()
                .filter(|it| it.contains("comgr"))
                .count()
        };
        assert_eq!((times("load"), times("unload")), (1, 0));
    });
}

#[test]
fn a_root_that_holds_nothing_is_named_with_its_value() {
    let install = |machine: &Machine| Stub::hip(6, 3).install(machine, "a/lib");
    on_machine(
        install,
        &[("ROCM_PATH", "a/lib"), ("HIP_PATH", "a ")],
        |machine| {
            let root = machine.0.display();
            let expected = [
                &*format!("ROCM_PATH=\"{root}/a/lib\" (it is in none of that folder's lib, "),
                &format!("HIP_PATH=\"{root}/a \" (that is not a folder)"),
            ];
            // The machine may have a ROCm of its own.
            let (_, findings) = Requirement::of(Backend::Hip).find(|_, _| Err::<(), _>("anything"));
            assert_mentions(Requirement::of(Backend::Hip).refusal(&findings), &expected);
        },
    );
}

#[test]
fn a_root_may_have_a_multiarch_folder() {
    let folder = format!("usr/lib/{}-linux-gnu", env::consts::ARCH);
    let install = |machine: &Machine| Stub::hip(6, 3).install(machine, &folder);
    on_machine(install, &[("ROCM_PATH", "usr")], |machine| {
        assert_eq!(runtimes(machine), [format!("{folder}, ROCM_PATH: used")]);
    });
}

#[test]
fn the_error_leads_with_the_cause_and_advises_the_variable_that_counts() {
    let install = |machine: &Machine| {
        Stub::hip(6, 3).install(machine, "a");
        cut_short(machine, "a/libamdhip64.so.6");
    };
    let variables = [("ASYNC_HIP_LIBRARY_PATH", "none:a"), ("ROCM_PATH", "b")];
    on_machine(install, &variables, |machine| {
        let error = discover(Backend::Hip).unwrap_err().to_string();
        let start = format!("cannot be used: passed over {}/a/", machine.0.display());
        assert_mentions(&error, &[&start, "cut short", "ASYNC_HIP_LIBRARY_PATH"]);
        for phrase in ["not found", "/none/", "ROCM_PATH"] {
            assert!(!error.contains(phrase), "{error}");
        }
    });
}

#[test]
fn a_damaged_copy_that_the_loader_would_prefer_is_never_mapped() {
    let install = |machine: &Machine| {
        for folder in ["rocm", "first"] {
            Stub::new("libpart.so.1").install(machine, folder);
        }
        Stub::hip(6, 3)
            .needing("libpart.so.1")
            .install(machine, "rocm");
        cut_short(machine, "first/libpart.so.1");
    };
    let variables = [
        ("ASYNC_HIP_LIBRARY_PATH", "rocm"),
        ("LD_LIBRARY_PATH", "first"),
    ];
    on_machine(install, &variables, |machine| {
        assert_mentions(
            &runtimes(machine)[0],
            &["first/libpart.so.1, it is not a whole"],
        );
    });
}

#[test]
fn a_copy_that_the_loader_would_not_take_may_lack_a_library() {
    let install = |machine: &Machine| {
        Stub::new("libgone.so.1").install(machine, "rocm");
        Stub::new("libpart.so.1")
            .needing("libgone.so.1")
            .install(machine, "rocm");
        Stub::hip(6, 3)
            .needing("libpart.so.1")
            .install(machine, "rocm");
        fs::remove_file(machine.0.join("rocm/libgone.so.1")).unwrap();
        Stub::new("libpart.so.1").install(machine, "first");
    };
    let variables = [
        ("ASYNC_HIP_LIBRARY_PATH", "rocm"),
        ("LD_LIBRARY_PATH", "first"),
    ];
    on_machine(install, &variables, |machine| {
        assert_mentions(&runtimes(machine)[0], &["used"]);
    });
}
