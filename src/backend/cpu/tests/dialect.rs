use super::*;

static DIALECT: LazyLock<Vec<u8>> = LazyLock::new(|| compile(include_str!("dialect.hip")));

#[test]
fn every_lane_of_a_3d_launch_runs_once() {
    let shape = Geometry {
        grid: [5, 7, 3],
        block: [4, 2, 3],
        shared_bytes: 0,
    };
    let out = Rig::new(&DIALECT).output::<u32>("positions", shape, 105 * 24);
    assert_eq!(out, (1..=105 * 24).collect::<Vec<_>>());
}

#[test]
#[ignore = "launches over two billion lanes"]
fn every_lane_runs_in_the_block_where_the_index_overflows_an_int() {
    let (rig, block) = (Rig::new(&DIALECT), i32::MAX as u32 / 1000);
    let sum = rig.zeros::<u32>(1);
    let arguments = [&sum.to_ne_bytes()[..], &block.to_ne_bytes()].concat();
    rig.try_launch(
        rig.stream,
        "count_lanes",
        shape(block + 2, 1000),
        &arguments,
    )
    .unwrap();
    assert_eq!(rig.read::<u32>(sum, 1), [499_500]);
}

#[test]
fn barriers_work_while_lanes_return() {
    let sums = Rig::new(&DIALECT).output::<u32>("reduce", shape(9, 1024), 9);
    let expected = (0..9).map(|block| (block * 1024..(block + 1) * 1024).sum());
    assert_eq!(sums, expected.collect::<Vec<u32>>());
}

#[test]
fn dynamic_shared_arrays_share_one_area_of_full_size() {
    let shape = Geometry {
        shared_bytes: 64 << 10,
        ..shape(3, 3)
    };
    let out = Rig::new(&DIALECT).output::<u32>("reverse", shape, 9);
    assert_eq!(out, [2, 1, 0, 1002, 1001, 1000, 2002, 2001, 2000]);
}

#[test]
fn each_lane_has_a_large_stack_of_its_own() {
    let out = Rig::new(&DIALECT).output::<u32>("large_frame", shape(1, 3), 3);
    assert_eq!(out, [99_999, 100_001, 100_003]);
}

#[test]
fn atomics_lose_no_update() {
    let out = Rig::new(&DIALECT).output::<u64>("atomics", shape(100, 100), 12);
    let expected = [
        10_000 << 32,
        5000_f32.to_bits().into(),
        2500_f64.to_bits(),
        (-10_000_i32).cast_unsigned().into(),
        (-9999_i32).cast_unsigned().into(),
        9999,
        10_000 % 7,
        7 - 10_000 % 7,
        (1 << 40) - 1,
        (1..=10_000).fold(0, |all, i| all ^ i),
        0,
        10_000,
    ];
    assert_eq!(out, expected);
}

#[test]
fn arithmetic_is_exact_and_fused_only_on_request() {
    let out = Rig::new(&DIALECT).output::<f64>("numbers", shape(1, 1), 13);
    assert_eq!(
        out[..11],
        [4.0, 0.5, 1024.0, -2.0, 2.5, 3.0, 1.5, 1.0, 2.0, 1.0, 32.0]
    );
    assert_eq!(out[11..], [0.0, 1.0 / f64::from(1 << 26)]);
}

#[test]
fn intrinsics_round_saturate_and_invert() {
    let out = Rig::new(&DIALECT).output::<f64>("directed", shape(1, 1), 14);
    let (above, below) = (1_f32.next_up(), 1_f32.next_down());
    let rounded = [above, below, -below, 1.0, 16_777_218.0, f32::MAX];
    assert_eq!(out[..6], rounded.map(f64::from));
    assert_eq!(out[6..10], [i32::MAX, 0, 0, 0x807f].map(f64::from));
    for (value, expected) in out[10..].iter().zip([0.3, 20.0, -1.5, 1.5]) {
        assert!((value - expected).abs() < 1e-13, "{value}, not {expected}");
    }
}

#[test]
fn sixteen_bit_numbers_round_once_in_each_direction() {
    let source = "#include <cuda_bf16.h>
        extern \"C\" __global__ void round_all(float* out) {
            const float values[] = {
                __float2half_rz(1e9f), __float2half_ru(1e-30f), __float2half_rd(-1.0001f),
                __double2half(1 + 0x1p-11 + 0x1p-40), __ll2bfloat16_rn((257ll << 52) + 1),
                __hfma(nv_bfloat16(7), nv_bfloat16(37), nv_bfloat16(-1e-30f)),
            };
            memcpy(out, values, sizeof values);
        }";
    let out = Rig::new(&compile(source)).output::<f32>("round_all", shape(1, 1), 6);
    let (least, after_one) = (1.0 / 16_777_216.0, 1.0 + 1.0 / 1024.0);
    let large = (258_u64 << 52) as f32;
    assert_eq!(out, [65_504.0, least, -after_one, after_one, large, 258.0]);
}

#[test]
fn operations_without_masks_follow_branches_and_loops() {
    let out = Rig::new(&DIALECT).output::<u32>("reconverge", shape(1, 32), 96);
    assert_eq!(out[..4], [0xaaaa_aaaa, 0, 0xaaaa_aaaa, 0]);
    assert_eq!(out[32..36], [0, 0xeeee_eeee, 0xcccc_cccc, 0x8888_8888]);
    assert_eq!(out[64..], [u32::MAX; 32]);
}

#[test]
fn a_lane_that_spins_on_a_lock_lets_the_holder_run() {
    let out = Rig::new(&DIALECT).output::<u32>("lock_in_block", shape(3, 128), 2);
    assert_eq!(out, [0, 12]);
}

#[test]
fn a_warp_operation_that_cannot_complete_fails_the_device() {
    let rig = Rig::new(&DIALECT);
    rig.launch(rig.stream, "stranded", shape(1, 64), &[0]);
    let error = rig.finish(rig.stream).unwrap_err().to_string();
    let reason = "in warp 1 of block [0, 0, 0], lane 0 waits with the mask 0xffffffff for lane 8, \
                  which waits at __syncthreads";
    assert!(error.contains(reason), "{error}");
}

#[test]
fn a_warp_keeps_step_on_volatile_memory() {
    let source = r#"
        __device__ void finish(volatile unsigned* sums, unsigned lane) {
            for (unsigned step = 32; step > 0; step /= 2) sums[lane] += sums[lane + step];
        }
        extern "C" __global__ void reduce(unsigned* out) {
            __shared__ unsigned sums[64];
            sums[threadIdx.x] = threadIdx.x;
            __syncthreads();
            if (threadIdx.x < 32) finish(sums, threadIdx.x);
            if (threadIdx.x == 0) atomicAdd(out, sums[0]);
        }
        extern "C" __global__ void scan(unsigned* out) {
            volatile __shared__ unsigned sums[64];
            sums[threadIdx.x] = 1;
            for (unsigned step = 1; step <= threadIdx.x % 32; step *= 2) {
                sums[threadIdx.x] += sums[threadIdx.x - step];
            }
            out[threadIdx.x] += sums[threadIdx.x];
        }"#;
    let rig = Rig::new(&compile(source));
    assert_eq!(rig.output::<u32>("reduce", shape(3, 64), 1), [3 * 2016]);
    let ranks: Vec<u32> = (1..=32).chain(1..=32).collect();
    assert_eq!(rig.output::<u32>("scan", shape(1, 64), 64), ranks);
}

#[test]
fn a_locks_holder_keeps_step_alone_while_its_warp_spins() {
    let source = r#"
        extern "C" __global__ void count(unsigned* out) {
            __shared__ int lock;
            __shared__ volatile unsigned total;
            if (threadIdx.x == 0) lock = total = 0;
            __syncthreads();
            for (bool is_done = false; !is_done;) {
                if (atomicCAS(&lock, 0, 1) != 0) continue;
                total = total + 1;
                __atomic_store_n(&lock, 0, __ATOMIC_RELEASE);
                is_done = true;
            }
            __syncthreads();
            if (threadIdx.x == 0) *out = total;
        }"#;
    let rig = Rig::new(&compile(source));
    assert_eq!(rig.output::<u32>("count", shape(1, 32), 1), [32]);
}

#[test]
fn common_idioms_compile() {
    compile(include_str!("dialect_idioms.hip"));
}

#[test]
fn what_the_cpu_cannot_do_is_named() {
    let cases = [
        ("#include <mma.h>", "wmma"),
        (
            "__global__ void k(cudaTextureObject_t t, float* x) { *x = tex2D<float>(t, 0, 0); }",
            "textures",
        ),
        (
            "#include <cooperative_groups.h>
             __global__ void k() { cooperative_groups::this_grid().sync(); }",
            "grid sync",
        ),
    ];
    for (source, feature) in cases {
        let error = try_compile(source).unwrap_err().to_string();
        let expected = format!("the CPU backend does not support {feature}");
        assert!(error.contains(&expected), "{error}");
    }
}

#[test]
fn the_clock_counts_the_nanoseconds_slept() {
    let slept = Rig::new(&DIALECT).output::<i64>("nap", shape(1, 1), 1)[0];
    assert!(slept >= 3_000_000, "{slept}");
}

#[test]
fn printf_has_written_when_the_launch_ends() {
    let greet = || {
        let rig = Rig::new(&DIALECT);
        rig.launch(rig.stream, "greet", shape(1, 2), &[]);
        rig.finish(rig.stream).unwrap();
        println!("finished");
    };
    if let Some(text) = crate::sys::child_test::output_of([], greet) {
        let expected = "lane 0 says 1.50 hello\nlane 1 says 1.50 hello\nfinished\n";
        assert!(text.contains(expected), "{text}");
    }
}
