//! Indices, shared memory, barriers, arguments and names.

use async_hip::{Arguments, Shape};
use bytemuck::{Pod, Zeroable};

use crate::rig::{Rig, assert_rows, random_words};

const SOURCE: &str = include_str!("../kernels/conformance_language.hip");

#[tokio::test]
async fn both_spellings_of_the_indices_agree() {
    let rig = Rig::new(SOURCE).await;
    let shape = Shape::new((2, 3, 4), (5, 3, 2));
    let rows: Vec<[u32; 3]> = rig.run("indices", shape, &[0], 24 * 30).await;
    assert_rows(&rows, |i| {
        [i / 30, i % 30, rig.warp_size() * 8].map(|value| value as u32)
    });
}

#[tokio::test]
async fn shared_memory_is_static_volatile_or_dynamic() {
    let rig = Rig::new(SOURCE).await;
    let input = random_words(5 * 64);
    let shape = Shape::new(5, 64).with_shared_bytes(256);
    let output: Vec<u32> = rig.run("shared_memory", shape, &input, input.len()).await;
    assert_rows(&output, |i| input[i ^ 63]);
}

#[tokio::test]
async fn barriers_count_votes() {
    let rig = Rig::new(SOURCE).await;
    let rows = rig.rows("barrier_votes", 200, &[200]).await;
    assert_rows(&rows, |_| [67, 1, 0, 0, 1]);
}

#[tokio::test]
async fn barriers_leave_out_threads_that_have_returned() {
    let rig = Rig::new(SOURCE).await;
    let rows = rig.rows("barrier_votes", 256, &[128]).await;
    assert_rows(&rows[..128], |_| [43, 1, 0, 0, 1]);
    assert_rows(&rows[128..], |_| [0; 5]);
}

#[tokio::test]
async fn a_fence_publishes_writes_to_other_blocks() {
    let rig = Rig::new(SOURCE).await;
    let input: Vec<u32> = (1..=500).collect();
    let shape = Shape::new(500, 1);
    let output: Vec<u32> = rig.run("last_block_sums", shape, &input, 501).await;
    assert_eq!(output[0], 125_250);
}

#[tokio::test]
async fn a_kernel_with_launch_bounds_reads_constants() {
    let rig = Rig::new(SOURCE).await;
    let input: Vec<u32> = (0..128).collect();
    let rows = rig.rows("bounded", 128, &input).await;
    assert_rows(&rows, |i| [10 * input[i]]);
}

#[tokio::test]
async fn launch_bounds_limit_the_block() {
    let rig = Rig::new(SOURCE).await;
    for (name, bound) in [("bounded", 128), ("bounded_instance<3>", 96)] {
        let kernel = rig.module.untyped_kernel(name).unwrap();
        assert_eq!(kernel.max_threads_per_block(), bound);
    }
}

#[tokio::test]
async fn padded_structs_vectors_and_bools_pass_by_value() {
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    struct Padded {
        tag: u8,
        after_tag: [u8; 7],
        scale: f64,
        offset: i16,
        after_offset: [u8; 6],
    }

    let rig = Rig::new(SOURCE).await;
    let kernel = rig.module.untyped_kernel("by_value").unwrap();
    let stream = rig.gpu.stream();
    let mut output = stream.zeros::<f64>(6).await.unwrap();
    let padded = Padded {
        tag: 9,
        scale: 0.25,
        offset: -3,
        ..Padded::zeroed()
    };
    let arguments = Arguments::new()
        .value(true)
        .value(padded)
        .value(false)
        .value([1_f32, 2.0, 3.0, 4.0])
        .pointer_mut(&mut output);
    // SAFETY: the kernel writes six doubles.
    let launch = unsafe { stream.launch_untyped(&kernel, Shape::new(1, 1), &arguments) };
    launch.await.unwrap();
    let output = stream.download(&output).await.unwrap();
    assert_eq!(output, [1.0, 9.0, 0.25, -3.0, 0.0, 4.0]);
}

#[tokio::test]
async fn kernels_are_found_in_namespaces() {
    let rig = Rig::new(SOURCE).await;
    for (name, expected) in [("outer::inner::nested", 11_u32), ("nested_plain", 12)] {
        let rows: Vec<[u32; 1]> = rig.rows(name, 1, &[10]).await;
        assert_eq!(rows, [[expected]]);
    }
}
