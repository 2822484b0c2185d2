//! What must be the same with either compiler.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use super::*;
use crate::compile::image::tests::damage::assert_survives_damage;
use crate::error::Error;

macro_rules! with_both_compilers {
    ($($check:ident),* $(,)?) => {
        mod hiprtc {
            $(
                #[test]
                #[ignore = "needs hiprtc"]
                fn $check() {
                    super::$check(super::GFX90A);
                }
            )*
        }
        mod nvrtc {
            $(
                #[test]
                #[ignore = "needs NVRTC"]
                fn $check() {
                    super::$check(super::SM_90);
                }
            )*
        }
    };
}

with_both_compilers![
    signatures_read_back,
    an_empty_source_gives_an_empty_module,
    only_device_variables_are_globals,
    variables_keep_their_names,
    initial_values_are_not_folded_into_code,
    errors_have_the_users_name_and_line,
    a_nul_is_an_error,
    instances_add_kernels_and_no_variables,
    the_compiler_can_be_identified,
    an_undefined_function_is_an_error,
    deep_expressions_fit_the_stack,
    threads_compile_at_once,
    damaged_images_never_panic,
];

pub(super) const SIGNATURES: &str = r#"
    struct Padded { char tag; double value; };
    extern "C" __global__ void mixed(float *out, size_t len, bool flag, Padded padded, short last) {
        if constexpr (sizeof(size_t) == 8) out[len] = flag + padded.value + last;
    }
    __global__ void nothing() {}
    namespace math { __global__ void twice(int *value) { *value *= 2; } }
"#;

pub(super) const NO_VARIABLES: &str = r#"
    #include <hip/hip_runtime.h>
    #include <cuda_runtime.h>
    constexpr int TILE = 64;
    const float SCALE = 2;
    struct Limits { static constexpr int MOST = 7; };
    extern "C" __global__ void busy(double *out, size_t len) {
        static const int primes[] = {2, 3, 5, 7, 11};
        __shared__ float tile[TILE];
        extern __shared__ float spare[];
        tile[threadIdx.x] = sinf(out[0]) * SCALE + primes[len] + Limits::MOST;
        __syncthreads();
        assert(out != NULL);
        if (len == 1) __trap();
        printf("%s %d\n", __func__, (int)len);
        out[1] = sin(out[2]) + tile[len] + spare[len];
    }
"#;

pub(super) const VARIABLES: &str = r#"
    __device__ int multiplier = 4;
    __device__ int zeroed;
    __device__ int unused = 3;
    __constant__ float weights[2] = {1, 2};
    namespace stats { __device__ int calls; }
    extern "C" __global__ void apply(float *out) {
        *out = multiplier * weights[1] + zeroed + stats::calls++;
    }
"#;

fn signatures_read_back(target: Target) {
    let expected = Layouts::from([
        (
            "mixed".into(),
            vec![(0, 8), (8, 8), (16, 1), (24, 16), (40, 2)],
        ),
        ("_Z7nothingv".into(), vec![]),
        ("_ZN4math5twiceEPi".into(), vec![(0, 8)]),
    ]);
    assert_eq!(target.contents(SIGNATURES).layouts(), expected);
}

fn an_empty_source_gives_an_empty_module(target: Target) {
    for source in ["", "\u{feff}// no last newline"] {
        let contents = target.contents(source);
        assert!(contents.kernels.is_empty() && contents.globals.is_empty());
    }
}

fn only_device_variables_are_globals(target: Target) {
    let contents = target.contents(NO_VARIABLES);
    assert_eq!(Vec::from_iter(contents.kernels.keys()), ["busy"]);
    assert_eq!(contents.global_names(), [""; 0]);
}

fn variables_keep_their_names(target: Target) {
    let contents = target.contents(VARIABLES);
    let names = [
        "_ZN5stats5callsE",
        "multiplier",
        "unused",
        "weights",
        "zeroed",
    ];
    assert_eq!(contents.global_names(), names);
    assert!(contents.globals["_ZN5stats5callsE"] && !contents.globals["weights"]);
}

/// Code that does not depend on a variable's initial value sees what the host writes there.
fn initial_values_are_not_folded_into_code(target: Target) {
    let code = |source: &str| {
        let image = target.image(source);
        let elf = ElfFile64::<LittleEndian>::parse(&*image).unwrap();
        let text = elf
            .sections()
            .find(|section| section.name().unwrap().starts_with(".text"));
        text.unwrap().data().unwrap().to_vec()
    };
    let other_values = VARIABLES.replace("= 4", "= 5").replace("{1, 2}", "{1, 9}");
    assert_eq!(code(VARIABLES), code(&other_values));
    assert_ne!(
        code(VARIABLES),
        code(&VARIABLES.replace("multiplier *", "4 *"))
    );
}

fn compile_log(target: Target, text: &str) -> String {
    match target.compile(Source::new(text).named("my kernels/bad.hip")) {
        Err(Error::Compile { name, log }) if name == "my kernels/bad.hip" => log,
        other => panic!("{:?}", other.map(|image| image.len())),
    }
}

fn errors_have_the_users_name_and_line(target: Target) {
    let log = compile_log(
        target,
        "#include <cuda_runtime.h>\n\n__global__ void k() { oops; }",
    );
    let places = ["my kernels/bad.hip:3:", "my kernels/bad.hip(3)"];
    assert!(places.iter().any(|place| log.starts_with(place)), "{log}");
    assert!(log.contains("oops") && !log.contains('\0'), "{log}");
}

fn a_nul_is_an_error(target: Target) {
    let log = compile_log(target, "// one\n// two\0\n");
    assert_eq!(
        log,
        "my kernels/bad.hip:2: error: the source contains a NUL byte"
    );
}

fn instances_add_kernels_and_no_variables(target: Target) {
    let text = "template <class U> __global__ void f(U *p) { *p = N; }";
    let source = Source::new(text).define("N", 2).define("T", "int");
    let contents = target.contents(source.instantiate("f<T>"));
    assert_eq!(Vec::from_iter(contents.kernels.keys()), ["_Z1fIiEvPT_"]);
    assert_eq!(contents.global_names(), [""; 0]);
}

/// Otherwise nothing would be cached.
fn the_compiler_can_be_identified(target: Target) {
    let identity = crate::compile::Compiler::new(target.0, None)
        .identity()
        .unwrap();
    assert!(!identity.files.is_empty());
}

fn an_undefined_function_is_an_error(target: Target) {
    let log = compile_log(
        target,
        "__device__ int absent(); __global__ void k(int *p) { *p = absent(); }",
    );
    assert!(log.contains("absent"), "{log}");
}

/// Generated code has such sums, and the compilers recurse once for each term.
fn deep_expressions_fit_the_stack(target: Target) {
    let sum = "+ x".repeat(10_000);
    let source = format!("extern \"C\" __global__ void sum(int *out, int x) {{ *out = {sum}; }}");
    assert_eq!(target.contents(source).layouts()["sum"], [(0, 8), (8, 4)]);
}

fn threads_compile_at_once(target: Target) {
    std::thread::scope(|scope| {
        for index in 0..6 {
            scope.spawn(move || {
                let name = format!("kernel_{index}");
                let contents = target.contents(NO_VARIABLES.replace("busy", &name));
                assert_eq!(Vec::from_iter(contents.kernels.into_keys()), [name]);
            });
        }
    });
}

fn damaged_images_never_panic(target: Target) {
    let image = target.image(format!("{SIGNATURES}{VARIABLES}"));
    assert_survives_damage(target.0, target.1, &image);
}
