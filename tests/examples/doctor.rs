//! The doctor on machines that are well, and on ones that are not.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::{env, fs};

use async_hip::Backend;

use crate::program::{Example, all_devices, best_device};

const PARTS: [&str; 7] = [
    "launch",
    "copies",
    "globals",
    "graph",
    "tasks",
    "two devices",
    "exit",
];

/// The text for a bug report, with which the output must end.
#[track_caller]
fn report_of(command: &mut Command, exit_code: i32) -> String {
    let output = command.output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(exit_code), "{stdout}{stderr}");
    let (_, report) = stdout.split_once("```text\n").expect(&stdout);
    report.strip_suffix("```\n").expect(&stdout).to_owned()
}

/// What follows the name of a part, on the first device.
#[track_caller]
fn verdict<'a>(report: &'a str, part: &str) -> &'a str {
    let start = format!("  {part:<12} ");
    report
        .lines()
        .find_map(|line| line.strip_prefix(&start))
        .expect(report)
}

#[track_caller]
fn assert_mentions(report: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(report.contains(phrase), "`{phrase}` is not in:\n{report}");
    }
}

/// The doctor, where the only vendors' libraries are those in its own folder.
fn isolated(doctor: &Example, backend: &str, arguments: &[&str]) -> Command {
    let mut command = doctor.command(arguments);
    command
        .env("ASYNC_HIP_BACKEND", backend)
        .env("ASYNC_HIP_LIBRARY_PATH", doctor.path(""));
    command
}

/// Builds a library that runs `statement` as it is loaded, or as the process exits.
fn build_library(doctor: &Example, name: &str, hook: &str, statement: &str) {
    let source = format!(
        "#include <signal.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n\
         __attribute__(({hook})) static void hook() {{ {statement}; }}"
    );
    fs::write(doctor.path("library.cpp"), source).unwrap();
    let mut compiler = Command::new("g++");
    compiler.args(["-shared", "-fPIC", "library.cpp", "-o", name]);
    assert!(
        compiler
            .current_dir(doctor.path(""))
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn every_part_passes_and_the_report_holds_no_secret() {
    let (doctor, best) = (Example::new("doctor"), best_device());
    let backend = best.id.backend();
    let mut command = doctor.command(&["--timeout", "300"]);
    command.env("ASYNC_HIP_BACKEND", backend.to_string());
    command
        .env("HIP_API_TOKEN", "hunter2")
        .env("HOME", "/home/somebody");
    let report = report_of(command.env("CUDA_PATH", "/home/somebody/cuda"), 0);

    let alike = all_devices()
        .into_iter()
        .filter(|info| info.id.backend() == backend);
    let is_alone = backend.is_gpu() && alike.count() == 1;
    for part in PARTS {
        let expected = match part {
            "two devices" if is_alone => &format!("skipped: there is no second {backend} device"),
            _ => "passed",
        };
        assert_eq!(verdict(&report, part), expected, "{report}");
    }
    assert_mentions(
        &report,
        &[&format!("device {best}"), "CUDA_PATH=~/cuda", "Result: ok"],
    );
    assert_eq!(
        report.contains("NO GPU was tested"),
        backend == Backend::Cpu
    );
    assert_eq!(report.contains("quirk: "), backend.is_gpu());
    assert!(
        !report.contains("hunter2") && !report.contains("somebody"),
        "{report}"
    );
}

#[test]
fn a_damaged_runtime_fails_the_run_though_the_cpu_passes() {
    let doctor = Example::new("doctor");
    fs::write(doctor.path("libamdhip64.so.7"), "not a library").unwrap();
    let report = report_of(&mut isolated(&doctor, "", &["--timeout", "300"]), 1);
    let expected = [
        "passed over AMD's HIP runtime",
        "not a whole 64-bit ELF library",
        "Self-test on cpu:0",
        "7 passed, 0 failed, 0 skipped.",
        "The hip backend is BROKEN",
        "NO GPU was tested, only the CPU.",
    ];
    assert_mentions(&report, &expected);
}

#[test]
fn a_forced_backend_never_falls_back() {
    let report = report_of(&mut isolated(&Example::new("doctor"), "hip", &[]), 1);
    assert_mentions(&report, &["install ROCm", "NOTHING was tested"]);
    assert!(!report.contains("Backend cpu"), "{report}");
}

#[test]
fn a_device_that_does_not_exist_fails_once() {
    let doctor = Example::new("doctor");
    let report = report_of(&mut isolated(&doctor, "", &["--device", "hip:9"]), 1);
    assert_mentions(
        &report,
        &[
            "hip:9 is not among",
            "NOTHING was tested",
            "/libamdhip64.so.6",
        ],
    );
    assert_eq!(report.matches("hip:9").count(), 1, "{report}");
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let (doctor, (_, writer)) = (Example::new("doctor"), std::io::pipe().unwrap());
    let output = isolated(&doctor, "cpu", &[])
        .stdout(writer)
        .output()
        .unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(1), &[][..]));
}

#[test]
#[ignore = "needs ROCm 6.3 and CUDA 13.0's stub library"]
fn a_runtime_without_a_device_gets_a_next_step() {
    let folder = |variable| env::var(variable).expect("run .ci/check-vendors");
    let (rocm, stub) = (folder("ASYNC_HIP_ROCM"), folder("ASYNC_HIP_CUDA_STUB_13_0"));
    let doctor = Example::new("doctor");
    for (backend, expected) in [
        ("hip", &["using HSA 1", "/dev/kfd", "render group"][..]),
        ("cuda", &["only the CUDA toolkit's stub"]),
    ] {
        let mut command = isolated(&doctor, backend, &[]);
        command.env("ASYNC_HIP_LIBRARY_PATH", format!("{rocm}/lib:{stub}"));
        assert_mentions(
            &report_of(command.env("HIP_VISIBLE_DEVICES", "-1"), 1),
            expected,
        );
    }
}

#[test]
fn a_runtime_that_crashes_shows_its_signal_and_its_last_words() {
    let doctor = Example::new("doctor");
    build_library(
        &doctor,
        "libcuda.so.1",
        "constructor",
        r#"fputs("ouch", stderr); abort()"#,
    );
    let report = report_of(&mut isolated(&doctor, "cuda", &[]), 1);
    assert_mentions(&report, &["SIGABRT", "ouch", "The cuda backend is BROKEN"]);
}

#[test]
fn a_crash_at_the_exit_fails_a_part_whose_results_are_right() {
    let doctor = Example::new("doctor");
    // It spares the doctor itself, and the compiler.
    let crash = r#"char line[4096]; FILE* file = fopen("/proc/self/cmdline", "r");
        size_t len = fread(line, 1, sizeof line, file);
        if (len > 6 && !__builtin_memcmp(line + len - 5, "main", 5)) raise(SIGKILL)"#;
    build_library(&doctor, "libcrash.so", "destructor", crash);
    let mut command = isolated(&doctor, "cpu", &["--timeout", "300"]);
    let report = report_of(command.env("LD_PRELOAD", doctor.path("libcrash.so")), 1);
    assert_mentions(
        verdict(&report, "exit"),
        &["FAILED: the results were right", "SIGKILL"],
    );
    assert_mentions(
        &report,
        &["in 6 of 11 runs", "worker/main/main", "6 passed, 1 failed"],
    );
}

#[test]
fn a_part_that_hangs_is_ended_and_the_rest_still_run() {
    let doctor = Example::new("doctor");
    let script = "#!/bin/sh\n[ \"$1\" = --version ] && exec echo slow\nexec sleep 10\n";
    fs::write(doctor.path("slow"), script).unwrap();
    fs::set_permissions(doctor.path("slow"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = isolated(&doctor, "cpu", &["--timeout", "2", "--device", "cpu:3"]);
    let report = report_of(command.env("CXX", doctor.path("slow")), 1);
    for part in PARTS.into_iter().filter(|&part| part != "copies") {
        assert_eq!(
            verdict(&report, part),
            "FAILED: it timed out after 2 s; --timeout gives it longer"
        );
    }
    assert_mentions(&report, &["Self-test on cpu:3"]);
}

#[test]
#[ignore = "needs the mock HIP runtime"]
fn the_mock_fails_wherever_a_kernel_has_to_run() {
    let folder = |variable| env::var(variable).expect("run .ci/check-vendors");
    let path = format!(
        "{}:{}/lib",
        folder("ASYNC_HIP_MOCK"),
        folder("ASYNC_HIP_ROCM")
    );
    let doctor = Example::new("doctor");
    for (devices, two_devices) in [
        ("2", "values are wrong"),
        ("1", "skipped: there is no second"),
    ] {
        let mut command = isolated(&doctor, "", &["--timeout", "300"]);
        command
            .env("ASYNC_HIP_LIBRARY_PATH", &path)
            .env("MOCK_HIP_DEVICES", devices);
        let report = report_of(&mut command, 1);
        for part in ["launch", "globals", "graph", "tasks"] {
            assert_mentions(verdict(&report, part), &["FAILED: ", "values are wrong"]);
        }
        assert_mentions(verdict(&report, "two devices"), &[two_devices]);
        assert_eq!(verdict(&report, "copies"), "passed", "{report}");
        assert_eq!(verdict(&report, "exit"), "passed", "{report}");
        let expected = [
            "using AMD's HIP runtime",
            "using hiprtc 6.3",
            "using comgr",
            "quirk: ",
        ];
        assert_mentions(&report, &expected);
        assert!(!report.contains("NO GPU"), "{report}");
    }
}
