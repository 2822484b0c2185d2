//! What real compilers' output shows about the variables that each kernel reaches.

use super::*;
use crate::compile::image::Binary;
use crate::compile::image::tests::damage::assert_survives_damage;
use crate::compile::metadata::Usage;

const SOURCE: &str = include_str!("../../../../tests/kernels/api_variables.hip");

/// Each kernel, and a part of the symbol of each writable variable that it reaches.
const REACHED: [(&str, &[&str]); 15] = [
    ("plain", &[]),
    ("bump_left", &["left"]),
    ("bump_right", &["right"]),
    ("read_left", &["left"]),
    ("read_both", &["left", "right"]),
    ("read_constants", &[]),
    ("count", &["total"]),
    ("count_in_template", &["last"]),
    ("count_in_namespace", &["calls"]),
    ("count_reserved", &["__reserved"]),
    ("bump_first", &["first"]),
    ("aim_at_second", &["second", "to_second"]),
    ("bump_second", &["to_second"]),
    ("leave_function", &["third"]),
    ("call_function", &["third"]),
];

fn binary(target: Target, image: &[u8]) -> Binary<'_> {
    match inspect(target.0, target.1, image).unwrap() {
        Image::Binary(binary) => binary,
        Image::Ptx(_) => panic!("{target:?} gave PTX"),
    }
}

/// Without `to_first`, which no kernel changes, though only PTX shows that.
fn written_by<'a>(usage: &'a Usage, kernel: &str) -> Option<Vec<&'a str>> {
    let reached = usage.kernels.get(kernel)?.iter();
    let reached = reached.map(|&at| &usage.variables[at]);
    let written = reached.filter(|v| v.is_writable && v.symbol != "to_first");
    Some(written.map(|variable| &*variable.symbol).collect())
}

fn assert_exact(target: Target) {
    let image = target.image(SOURCE);
    let binary = binary(target, &image);
    assert_eq!(binary.unexported, [""; 0]);
    for (kernel, expected) in REACHED {
        let found = written_by(&binary.usage, kernel).unwrap();
        let has = |part: &&str| found.iter().any(|symbol| symbol.contains(part));
        let is_right = found.len() == expected.len() && expected.iter().all(has);
        assert!(is_right, "{target:?}: {kernel} reaches {found:?}");
    }
    let written = binary.usage.variables.iter().filter(|v| v.is_writable);
    let holders = written.filter(|v| v.may_hold_address && v.symbol != "to_first");
    assert_eq!(Vec::from_iter(holders.map(|v| &v.symbol)), ["to_second"]);
}

#[test]
#[ignore = "needs NVRTC"]
fn ptx_shows_what_each_kernel_reaches() {
    assert_exact(SM_90);
}

#[test]
#[ignore = "needs hiprtc"]
fn llvms_intermediate_code_shows_what_each_kernel_reaches() {
    assert_exact(GFX90A);
}

#[test]
#[ignore = "needs NVRTC and hiprtc"]
fn instances_and_static_kernels_have_their_own_statics() {
    let source = "
        template <int N> __global__ void each(int* out) { static int n; *out = n += N; }
        __global__ void last(int* out) { static int n; *out = ++n; }
        static __global__ void internal(int* out) { static int n; *out = ++n; }";
    let source = Source::new(source)
        .instantiate("each<1>")
        .instantiate("each<2>");
    for target in [SM_90, GFX90A] {
        let image = target.image(source.clone());
        let binary = binary(target, &image);
        let reached = binary
            .kernels
            .iter()
            .map(|k| &binary.usage.kernels[&k.symbol]);
        let mut reached = Vec::from_iter(reached.flatten().copied());
        reached.sort_unstable();
        assert!(reached.len() >= 3 && binary.unexported.is_empty());
        assert_eq!(
            reached,
            Vec::from_iter(0..binary.kernels.len()),
            "{target:?}"
        );
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_bare_cubin_shows_all_that_its_ptx_does() {
    for architecture in ["sm_75", "sm_80", "sm_89", "sm_90", "sm_100", "sm_120"] {
        let target = Target(Backend::Cuda, architecture);
        let image = target.image(SOURCE);
        let exact = binary(target, &image).usage;
        let bare = binary(target, Usage::detach(&image).unwrap().0).usage;
        // The code of a function is in the kernels that call it, not those that take its address.
        for (kernel, _) in REACHED.iter().filter(|(name, _)| *name != "leave_function") {
            let (exact, found) = (written_by(&exact, kernel), written_by(&bare, kernel));
            let mut found = found.unwrap();
            // A cubin does not tell `const`.
            found.retain(|symbol| !symbol.contains("primes") && !symbol.contains("squares"));
            assert_eq!(Some(found), exact, "{architecture}: {kernel}");
        }
    }
}

#[test]
#[ignore = "needs hiprtc"]
fn a_bare_code_object_shows_the_kernels_that_reach_nothing() {
    for architecture in ["gfx90a", "gfx1030", "gfx1100", "gfx1200"] {
        let target = Target(Backend::Hip, architecture);
        let image = target.image(SOURCE);
        let bare = binary(target, Usage::detach(&image).unwrap().0).usage;
        assert_eq!(
            bare.kernels,
            [("plain".into(), vec![])].into(),
            "{target:?}"
        );
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_variable_is_writable_however_its_address_gets_to_a_store() {
    let source = r#"
        __device__ int passed[4], returned[4], wrapped[4], chosen[4], added[4], leaked[4], read[4];
        struct Wrapper { int* to[4]; };
        __device__ __noinline__ void store(int* to) { *to = 1; }
        __device__ __noinline__ int load(const int* from) { return *from; }
        __device__ __noinline__ int* find(int at) { return returned + at; }
        __device__ __noinline__ void unwrap(Wrapper wrapper, int at) { *wrapper.to[at] = 1; }
        __global__ void all(int* out, int** leak, int at) {
            store(passed + at), store(out);
            *find(at) = load(read + at) + load(out);
            unwrap({{wrapped, out, out + 1, out + 2}}, at), unwrap({{out, out, out, out}}, *out);
            (at ? chosen : out)[at] = 2;
            atomicAdd(added + at, 1);
            *leak = leaked;
        }"#;
    for options in [&[][..], &["-lineinfo"], &["-G"]] {
        let source = options
            .iter()
            .fold(Source::new(source), |s, &o| s.option(o));
        let image = SM_90.image(source);
        let variables = binary(SM_90, &image).usage.variables;
        assert_eq!(variables.len(), 7, "{variables:?}");
        for variable in variables {
            // Unoptimised code passes every address through memory.
            let is_written = variable.symbol != "read";
            let is_right = variable.is_writable == is_written || !is_written && options == ["-G"];
            assert!(is_right, "{options:?}: {variable:?}");
        }
    }
}

#[test]
#[ignore = "needs NVRTC and hiprtc"]
fn a_const_variable_is_not_writable_wherever_its_address_goes() {
    let source = r#"
        typedef const int Fixed;
        __device__ Fixed small[2] = {1, 2};
        namespace n { __device__ constexpr int large[2][2] = {{3, 4}, {5, 6}}; }
        __device__ const char text[] = "text";
        __device__ int open[2] = {7, 8};
        __device__ const int* const tables[3] = {small, n::large[1], open};
        __global__ void all(int* out, int** leak) {
            printf("%s", text + *out);
            *out = tables[out[0]][out[1]];
            *leak = open;
        }"#;
    for target in [SM_90, GFX90A] {
        let image = target.image(source);
        let usage = binary(target, &image).usage;
        assert_eq!(written_by(&usage, "_Z3allPiPS_").unwrap(), ["open"]);
    }
}

#[test]
#[ignore = "needs hiprtc"]
fn constant_memory_is_not_writable_though_amds_code_objects_say_so() {
    let source = "
        #include <async_hip/tasks.h>
        struct Pair { int a; const int* b; };
        __constant__ int given[2] = {3, 4}, zeroed[2];
        __constant__ Pair pair = {1, given};
        static __constant__ int internal[2] = {5, 6};
        namespace n { __constant__ int nested[2]; }
        template <int N> __constant__ int each[2] = {N, N};
        __device__ int open;
        template <int N> __global__ void instance(int* out) { *out = each<N>[*out]; }
        ASYNC_HIP_TASK(task, 64, int* out) { *out = given[*out]; }
        __global__ void all(int* out) {
            open = given[*out] + zeroed[*out] + pair.b[*out] + internal[*out] + n::nested[*out];
        }";
    for architecture in ["gfx90a", "gfx1100"] {
        let target = Target(Backend::Hip, architecture);
        let image = target.image(Source::new(source).instantiate("instance<7>"));
        let variables = binary(target, &image).usage.variables;
        let (written, read): (Vec<_>, Vec<_>) = variables.iter().partition(|v| v.is_writable);
        assert_eq!(Vec::from_iter(written.iter().map(|v| &v.symbol)), ["open"]);
        assert!(read.len() >= 5, "{read:?}");
    }
}

#[test]
#[ignore = "needs NVRTC and hiprtc"]
fn damaged_images_with_variables_never_panic() {
    for target in [SM_90, GFX90A] {
        let image = target.image(SOURCE);
        assert_survives_damage(target.0, target.1, &image);
    }
}
