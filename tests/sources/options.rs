//! Macros, compiler options and inline assembly.

use async_hip::{Backend, Source};

use crate::rig::{giving, uncached, value_of};
use crate::samples::{AMD_ASSEMBLY, PTX};

#[tokio::test]
async fn macros_reach_the_source_and_not_the_prelude() {
    let source = Source::new(giving("(assert(false), sizeof(T) + TWICE(N) + ONE)"))
        .define("T", "unsigned short")
        .define("N", 1)
        .define("TWICE(x)", "(2 * (x))")
        .define("NDEBUG", "")
        .option("-DN=50")
        .option("-D")
        .option("ONE");
    assert_eq!(value_of(&uncached().await, source).await, 103);
}

#[tokio::test]
async fn options_reach_their_own_backend() {
    let gpu = uncached().await;
    let mut source = Source::new(giving("__cplusplus / 100 + OWN")).option("-std=c++20");
    for backend in [Backend::Hip, Backend::Cuda, Backend::Cpu] {
        let is_own = backend == gpu.id().backend();
        source = source.option_for(backend, if is_own { "-DOWN=1" } else { "--bogus" });
    }
    assert_eq!(value_of(&gpu, source).await, 2021);
}

#[tokio::test]
async fn bad_options_and_macros_are_errors() {
    let gpu = uncached().await;
    let empty = || Source::new("");
    assert_fails!(
        gpu.compile(empty().option("--bogus")).await,
        Compile,
        "--bogus"
    );
    for option in [
        "",
        "-",
        "word",
        "@file",
        "-a\0",
        "-I",
        "--version",
        "-E",
        "-arch=sm_80",
    ] {
        let source = empty().option(option);
        assert_fails!(gpu.compile(source).await, InvalidSetting, "compiler option");
    }
    for (name, value) in [
        ("", ""),
        ("1A", ""),
        ("A=1", ""),
        ("A", "1\n2"),
        ("A", "\\"),
    ] {
        let source = empty().define(name, value);
        assert_fails!(gpu.compile(source).await, InvalidSetting, "macro");
    }
}

#[tokio::test]
async fn another_backends_assembly_is_named() {
    let gpu = uncached().await;
    if gpu.id().backend() != Backend::Cuda {
        assert_fails!(gpu.compile(PTX).await, Compile, "inline PTX", "mov.u64");
        let plain = r#"__global__ void f() { asm("bar.sync 0;"); }"#;
        assert_fails!(gpu.compile(plain).await, Compile, "inline PTX");
    }
    if gpu.id().backend() != Backend::Hip {
        assert_fails!(
            gpu.compile(AMD_ASSEMBLY).await,
            Compile,
            "inline AMD assembly"
        );
    }
}

#[tokio::test]
async fn an_older_standard_is_raised_to_the_one_that_the_headers_need() {
    let source = Source::new(giving("__cplusplus / 100")).option("-std=c++11");
    assert_eq!(value_of(&uncached().await, source).await, 2017);
}

#[tokio::test]
async fn generic_lambdas_compile() {
    let source = Source::new(giving("[](auto x) { return x + 1; }(41)"));
    assert_eq!(value_of(&uncached().await, source).await, 42);
}
