//! Sources that are built in special ways: traced, in two parts, or with their casts replaced.

use super::*;
use crate::backend::Backend;
use crate::compile::TranslationUnit;

#[test]
fn a_vote_behind_a_pointer_or_a_virtual_call_converges() {
    let rig = Rig::new(&compile(
        r#"
        __device__ unsigned voters() { return __popc(__ballot(1)); }
        __device__ unsigned (*stored)();
        struct Base { __device__ virtual unsigned count() { return voters(); } };
        __device__ unsigned through(Base& base) { return base.count(); }

        extern "C" __global__ void store(unsigned*) { stored = voters; }
        extern "C" __global__ void call(unsigned* out) {
            Base base;
            for (unsigned turn = 0; turn < 4; ++turn) {
                if (threadIdx.x % 4 == turn) out[threadIdx.x] = stored() + 100 * through(base);
            }
        }"#,
    ));
    rig.output::<u32>("store", shape(1, 1), 1);
    assert_eq!(rig.output::<u32>("call", shape(1, 32), 32), [808; 32]);
}

#[test]
fn recursion_and_goto_converge() {
    let rig = Rig::new(&compile(
        r#"
        __device__ unsigned descend(unsigned depth) {
            return depth ? descend(depth - 1) + __popc(__ballot(1)) : 0;
        }
        extern "C" __global__ void recurse(unsigned* out) { out[threadIdx.x] = descend(threadIdx.x % 3); }
        extern "C" __global__ void jump(unsigned* out) {
            unsigned turn = 0;
        again:
            if (threadIdx.x % 4 == turn) out[threadIdx.x] = __popc(__ballot(1));
            if (++turn < 4) goto again;
        }"#,
    ));
    assert_eq!(
        rig.output::<u32>("recurse", shape(1, 30), 30)[..3],
        [0, 20, 30]
    );
    assert_eq!(rig.output::<u32>("jump", shape(1, 32), 32), [8; 32]);
}

#[test]
fn traced_and_optimised_kernels_share_a_static_and_keep_their_shared_memory() {
    let kernels = r#"
        template <class T> __device__ T swap(T value) {
            extern __shared__ unsigned dynamic[];
            __shared__ T fixed[32];
            dynamic[threadIdx.x] = fixed[threadIdx.x] = value;
            __syncthreads();
            return dynamic[threadIdx.x ^ 1] + fixed[threadIdx.x ^ 1];
        }
        extern "C" __global__ void traced(unsigned* out) {
            const unsigned sum = swap(__shfl_xor(threadIdx.x, 2));
            if (threadIdx.x == 0) *out = sum + next();
        }
        extern "C" __global__ void optimised(unsigned* out) {
            const unsigned sum = swap(threadIdx.x);
            if (threadIdx.x == 0) *out = sum + next();
        }"#;
    let counters = [
        "inline __device__ unsigned next() { static unsigned count; return count += 100; }",
        "static __device__ unsigned count; __device__ unsigned next() { return count += 100; }",
        "template <int> __device__ unsigned count; unsigned next() { return count<0> += 100; }",
    ];
    let shape = Geometry {
        shared_bytes: 128,
        ..shape(1, 32)
    };
    for counter in counters {
        let rig = Rig::new(&compile(&format!("{counter}{kernels}")));
        let outputs =
            ["traced", "optimised", "traced"].map(|name| rig.output::<u32>(name, shape, 1)[0]);
        assert_eq!(outputs, [106, 202, 306], "{counter}");
    }
}

#[test]
fn a_traced_source_may_have_host_code_that_does_not_link() {
    let source = r#"
        int elsewhere();
        int host_only() { return elsewhere(); }
        extern "C" __global__ void f(unsigned* out) { *out = __ballot(1); }"#;
    assert_eq!(
        Rig::new(&compile(source)).output::<u32>("f", shape(1, 3), 1),
        [7]
    );
}

#[test]
fn a_spin_on_the_compilers_own_atomics_gives_way() {
    let source = r#"
        #include <atomic>
        extern "C" __global__ void chain(unsigned* flags) {
            auto* typed = reinterpret_cast<std::atomic<unsigned>*>(flags);
            if (threadIdx.x == 0) while (!__atomic_load_n(flags + 1, __ATOMIC_ACQUIRE)) {}
            if (threadIdx.x == 1) while (!__sync_fetch_and_add(flags + 2, 0)) {}
            if (threadIdx.x == 2) while (!typed[3]) {}
            typed[threadIdx.x] = 1;
        }"#;
    let rig = Rig::new(&compile(source));
    assert_eq!(rig.output::<u32>("chain", shape(1, 4), 4), [1; 4]);
}

#[test]
fn an_unsigned_cast_beside_wide_vectors_saturates_or_fails_the_device() {
    let rig = Rig::new(&compile(
        r#"typedef float Wide __attribute__((vector_size(64)));
        extern "C" __global__ void scale(Wide* values) { *values *= *values; }
        extern "C" __global__ void in_range(unsigned* out) { *out = *out + 3e9f; }
        extern "C" __global__ void negative(unsigned* out) { *out = *out - 5.0f; }"#,
    ));
    assert_eq!(
        rig.output::<u32>("in_range", shape(1, 1), 1),
        [3_000_000_000]
    );
    let out = rig.zeros::<u32>(1);
    rig.launch(rig.stream, "negative", shape(1, 1), &[out]);
    match rig.finish(rig.stream) {
        Ok(()) => assert_eq!(rig.read::<u32>(out, 1), [0]),
        Err(error) => assert!(
            error.to_string().contains("clang++)` failed at test.hip:4"),
            "{error}"
        ),
    }
}

#[test]
fn launch_bounds_are_known_in_every_kind_of_build() {
    let rig = Rig::new(&compile(
        r#"extern "C" {
        __global__ void __launch_bounds__(sizeof(long) * 8, 2) größe(unsigned* out) { *out = 1; }
        __global__ void __launch_bounds__(96) traced(unsigned* out) { *out = __ballot(1); }
        __global__ void __launch_bounds__(96) alike(unsigned* out) { *out = 2; }
        __attribute__((annotate("other", 5))) __global__ void unbounded() {}
        }"#,
    ));
    let names = ["größe", "traced", "alike", "unbounded"];
    let bounds = names.map(|name| rig.kernel(name).max_threads_per_block);
    assert_eq!(bounds, [64, 96, 96, 1024]);
}

#[test]
fn a_module_of_two_builds_takes_the_usual_options() {
    let text = r#"
        __device__ unsigned total;
        extern "C" __global__ void traced(unsigned* out) { *out = total = __ballot(1); }
        extern "C" __global__ void optimised(unsigned* out) { *out = total + unsigned(*out - 5.0f); }"#;
    for option in ["-g", "-O0", "-ffast-math"] {
        let unit =
            TranslationUnit::prepare(&Source::new(text).option(option), Backend::Cpu).unwrap();
        let rig = Rig::new(&CpuDriver::new(0).compile(&unit).unwrap().image);
        assert_eq!(rig.output::<u32>("traced", shape(1, 3), 1), [7], "{option}");
        assert_eq!(
            rig.output::<u32>("optimised", shape(1, 1), 1),
            [7],
            "{option}"
        );
    }
}
