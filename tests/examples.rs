//! Runs the built examples as a user would, on the backend that `ASYNC_HIP_BACKEND` names.
//!
//! Plain `cargo test` builds them. `cargo test --test examples` does not, so it needs a
//! `cargo build --examples` first.

#[path = "examples/adaptive_quadrature.rs"]
mod adaptive_quadrature;
#[path = "examples/doctor.rs"]
mod doctor;
#[path = "examples/embed/mod.rs"]
mod embed;
#[path = "examples/embed_forward.rs"]
mod embed_forward;
#[path = "examples/image_pipeline.rs"]
mod image_pipeline;
#[path = "examples/kernels_per_second.rs"]
mod kernels_per_second;
#[path = "examples/module_launch.rs"]
mod module_launch;
#[path = "examples/multi_gpu_vector_add.rs"]
mod multi_gpu_vector_add;
#[path = "examples/npy_files.rs"]
mod npy_files;
#[path = "examples/program.rs"]
mod program;
#[path = "examples/search_service/mod.rs"]
mod search_service;

use program::{Example, best_device};

const EXAMPLES: [&str; 11] = [
    "doctor",
    "vector_add",
    "multi_gpu_vector_add",
    "global_symbol",
    "module_launch",
    "image_pipeline",
    "kernels_per_second",
    "adaptive_quadrature",
    "search_service",
    "embed",
    "cudarc_interop",
];

#[test]
fn vector_add_names_its_device_and_checks_the_sum() {
    assert_eq!(
        Example::new("vector_add").succeeds(&[]),
        [
            &format!("Device: {}", best_device()),
            "All 256 sums are correct."
        ]
    );
}

#[test]
fn global_symbol_prints_three_rows() {
    let expected = [
        &format!("Device: {}", best_device()),
        "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16",
        "4 8 12 16 20 24 28 32 36 40 44 48 52 56 60 64",
        "Setting multiplier (4 bytes) to 10",
        "40 80 120 160 200 240 280 320 360 400 440 480 520 560 600 640",
    ];
    assert_eq!(Example::new("global_symbol").succeeds(&[]), expected);
}

#[test]
fn global_symbol_takes_a_device() {
    let (example, device) = (Example::new("global_symbol"), &program::devices(2)[1]);
    let lines = example.succeeds(&[device]);
    assert!(
        lines[0].starts_with(&format!("Device: {device} ")),
        "{lines:?}"
    );
    example.fails(&["abacus"], "invalid device `abacus`");
}

#[test]
#[ignore = "needs an NVIDIA GPU and cuBLAS"]
fn cudarc_interop_checks_the_product_and_the_handles_stream() {
    let expected = [
        &format!("Device: {}", best_device()),
        "cudarc's stream has uploaded B.",
        "All 6144 elements of the product are correct.",
        "cuBLAS is back on cudarc's stream.",
    ];
    assert_eq!(Example::new("cudarc_interop").succeeds(&[]), expected);
}

#[test]
fn cudarc_interop_refuses_another_backend() {
    let example = Example::new("cudarc_interop").with_variable("ASYNC_HIP_BACKEND", "cpu");
    example.fails(&[], "needs an NVIDIA GPU");
}

#[test]
fn every_example_has_help_and_refuses_unknown_flags() {
    for name in EXAMPLES {
        let example = Example::new(name);
        let help = example.succeeds(&["--help"]).join("\n");
        assert!(help.contains(&format!("Usage: {name}")), "{help}");
        example.refuses_usage(&["--bogus"], "--bogus");
    }
}

#[test]
fn every_example_explains_an_unknown_backend() {
    for name in EXAMPLES {
        let example = Example::new(name).with_variable("ASYNC_HIP_BACKEND", "abacus");
        let arguments: &[&str] = match name {
            "embed" => &["--listen", "127.0.0.1:0"],
            _ => &[],
        };
        example.fails(arguments, "invalid ASYNC_HIP_BACKEND `abacus`");
    }
}
