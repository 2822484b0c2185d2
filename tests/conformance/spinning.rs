//! Threads that wait for each other by polling memory.

use async_hip::{Backend, Shape};

use crate::rig::{Rig, assert_rows};

const SOURCE: &str = include_str!("../kernels/conformance_spinning.hip");

#[tokio::test]
async fn every_way_of_spinning_sees_another_warps_store() {
    let rig = Rig::new(SOURCE).await;
    let atomics = [
        "by_add",
        "by_or",
        "by_max",
        "by_swap",
        "by_exchange",
        "by_counting",
    ];
    let mut loads = vec!["by_volatile", "by_fence"];
    // NVIDIA's compiler may take these loads out of the loop.
    if rig.gpu.id().backend() != Backend::Cuda {
        loads.extend(["by_uncached_load", "by_barrier"]);
    }
    for name in atomics.into_iter().chain(loads) {
        let output: Vec<u32> = rig.run(name, Shape::new(1, 128), &[0], 3).await;
        assert_eq!(output[0], 7, "{name}");
    }
}

#[tokio::test]
async fn a_shuffle_waits_for_a_lane_that_spins() {
    let rig = Rig::new(SOURCE).await;
    let rows: Vec<[u32; 1]> = rig.rows("shuffle_after_a_spin", 128, &[0]).await;
    assert_rows(&rows, |i| [if i < rig.warp_size() { 7 } else { 0 }]);
}

#[tokio::test]
async fn a_block_may_wait_for_later_ones() {
    const BLOCKS: usize = 24;
    let rig = Rig::new(SOURCE).await;
    for name in ["blocks_by_add", "blocks_by_volatile"] {
        let output: Vec<u32> = rig
            .run(name, Shape::new(BLOCKS, 64), &[0], BLOCKS + 1)
            .await;
        assert_eq!(output, [BLOCKS as u32; BLOCKS + 1], "{name}");
    }
}

#[tokio::test]
async fn many_blocks_may_wait_for_one_that_is_late() {
    const BLOCKS: usize = 200;
    let rig = Rig::new(SOURCE).await;
    let shape = Shape::new(BLOCKS, 256);
    let output: Vec<u32> = rig
        .run("blocks_with_one_late", shape, &[0], BLOCKS + 1)
        .await;
    assert_eq!(output, [BLOCKS as u32; BLOCKS + 1]);
}

#[tokio::test]
async fn a_lane_may_wait_for_its_own_warp_except_on_amd() {
    let rig = Rig::new(SOURCE).await;
    // AMD's lanes cannot go on apart, so there each has a wavefront to itself.
    let lanes = if rig.gpu.id().backend() == Backend::Hip {
        1
    } else {
        32
    };
    let rows = rig.rows("lanes_in_reverse", lanes, &[0]).await;
    assert_rows(&rows, |i| [(lanes - i) as u32]);
}
