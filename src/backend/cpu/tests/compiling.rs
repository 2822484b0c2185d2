use super::*;
use crate::backend::Backend;
use crate::compile::cpu::{Toolchain, compile_with};
use crate::compile::{ParameterKind, TranslationUnit};

static SYMBOLS: LazyLock<Vec<u8>> = LazyLock::new(|| compile(include_str!("symbols.hip")));

#[track_caller]
fn log_of(text: &str) -> String {
    match try_compile(text).map(drop) {
        Err(Error::Compile { name, log }) if name == "test.hip" => log,
        other => panic!("expected a compile error, got {other:?}"),
    }
}

#[test]
fn kernels_are_found_however_they_are_declared() {
    let rig = Rig::new(&SYMBOLS);
    let symbols = [
        "_Z10overloadedPi",
        "_Z10overloadedPj",
        "_ZL8internalPi",
        "_ZN5outer5inner6nestedEPi",
        "plain",
        "f",
        "_ZN12_GLOBAL__N_19anonymousEPi",
        "_Z4tileIiLj8EEvPT_",
    ];
    for (expected, symbol) in (1..).zip(symbols) {
        assert_eq!(rig.output::<i32>(symbol, shape(1, 1), 1), [expected]);
    }
    assert_eq!(rig.kernel("_Z7nothingv").parameters, []);
    assert_eq!(rig.module.kernels.len(), 12);
}

#[test]
fn parameters_have_their_natural_alignment_and_may_arrive_unaligned() {
    use ParameterKind::{Pointer, Value};
    let rig = Rig::new(&SYMBOLS);
    let symbol = "_Z5mixedbPdc6Paddedf";
    let parameters = rig.kernel(symbol).parameters.iter();
    let layout: Vec<_> = parameters.map(|p| (p.offset, p.size, p.kind)).collect();
    let expected = [
        (0, 1, Value),
        (8, 8, Pointer),
        (16, 1, Value),
        (24, 24, Value),
        (48, 4, Value),
    ];
    assert_eq!(layout, expected);

    let out = rig.zeros::<f64>(1);
    let fields: [(usize, &[u8]); 7] = [
        (0, &[1]),
        (8, &out.to_ne_bytes()),
        (16, &[2]),
        (24, &[4]),
        (32, &0.5_f64.to_ne_bytes()),
        (40, &8_i16.to_ne_bytes()),
        (48, &16_f32.to_ne_bytes()),
    ];
    let arguments = &mut [0; 53][1..];
    for (offset, bytes) in fields {
        arguments[offset..][..bytes.len()].copy_from_slice(bytes);
    }
    rig.try_launch(rig.stream, symbol, shape(1, 1), arguments)
        .unwrap();
    assert_eq!(rig.read::<f64>(out, 1), [31.5]);
}

#[test]
fn writable_globals_are_listed_and_kernels_see_host_writes() {
    let rig = Rig::new(&SYMBOLS);
    let (globals, variables) = (rig.module.globals.iter(), &rig.module.usage.variables);
    let is_writable = |symbol: &str| {
        variables
            .iter()
            .any(|v| v.symbol == symbol && v.is_writable)
    };
    let mut globals: Vec<_> = globals
        .map(|g| (g.symbol.as_str(), g.bytes, is_writable(&g.symbol)))
        .collect();
    globals.sort_by_key(|global| global.0);
    let expected = [
        ("_ZL6hidden", 4, true),
        ("_ZN5outer5inner8countersE", 24, true),
        ("plain_variable", 4, true),
        ("table", 8, false),
    ];
    assert_eq!(globals, expected);

    assert_eq!(rig.output::<i32>("sum_globals", shape(1, 1), 1), [1113]);
    rig.write(rig.global("table").address, &[3, 4]);
    rig.write(rig.global("_ZL6hidden").address, &[50]);
    assert_eq!(rig.output::<i32>("sum_globals", shape(1, 1), 1), [1157]);
}

#[test]
fn static_shared_memory_counts_against_the_kernels_that_use_it() {
    let rig = Rig::new(&SYMBOLS);
    assert_eq!(rig.kernel("sum_globals").max_dynamic_shared_bytes, 65_536);
    assert_eq!(
        rig.kernel("uses_shared").max_dynamic_shared_bytes,
        65_536 - 1416
    );
    let log = log_of("__global__ void f(char* p) { __shared__ char a[65537]; *p = a[0]; }");
    assert!(log.contains("65537 bytes of shared memory"), "{log}");
}

#[test]
fn errors_have_the_sources_name_and_lines() {
    let log = log_of("\u{feff}// é\r\n__global__ void f() {\r\n  missing = 1;\r\n}");
    assert_eq!(log.matches("test.hip:3:").count(), 1, "{log}");
    assert!(
        log.contains("missing") && !log.contains("async-hip"),
        "{log}"
    );
}

#[test]
fn an_undefined_function_is_a_compile_error() {
    let log = log_of("__device__ int absent(); __global__ void f(int* p) { *p = absent(); }");
    assert!(log.contains("absent()"), "{log}");
    assert!(!log.contains("async-hip") && !log.contains(".o"), "{log}");
}

#[test]
fn a_source_may_be_empty() {
    let module = Rig::new(&compile("")).module;
    assert!(module.kernels.is_empty() && module.globals.is_empty());
}

#[test]
fn a_chosen_compiler_is_the_only_one_tried() {
    let toolchain = Toolchain::new(Some("/nonexistent/c++".into()));
    let unit = TranslationUnit::prepare(&Source::new(""), Backend::Cpu).unwrap();
    let error = compile_with(&toolchain, &unit).unwrap_err();
    assert!(error.to_string().contains("install g++"));
    assert!(matches!(error, Error::CompilerMissing { tried, .. } if tried == ["/nonexistent/c++"]));
}

#[test]
fn library_headers_agree_with_the_prelude_and_register_no_destructors() {
    let rig = Rig::new(&compile(
        r#"#include <cfloat>
        #include <cstdint>
        #include <cstdio>
        #include <cstring>
        #include <math.h>
        #include <stdlib.h>
        using namespace std;
        struct Fatal { ~Fatal() { abort(); } } fatal;
        extern "C" __global__ void f(float* out) {
            *out = sqrt(4.0f) + sqrt(9) + abs(-1.5f) + abs(-2) + min(1, 2) + isnan(NAN)
                + pow(2.f, 2);
        }"#,
    ));
    assert_eq!(rig.output::<f32>("f", shape(1, 1), 1), [14.5]);
    // SAFETY: nothing is pending, and the module is not used again.
    unsafe { rig.driver.unload(rig.module.handle) };
}
