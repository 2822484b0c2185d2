//! Driver calls that wait for a running kernel are never made on the caller's thread.

use std::time::Duration;

use async_hip::{Buffer, Device, Op, Out, Shape, Stream};
use futures::future::try_join_all;

use crate::child::isolated;
use crate::rig::{MIB, Rig, SOURCE, assert_all, block_on, in_time, run, run_with, tick};
use crate::support::{self, Gate, eventually};

/// A gated stream, and another that needs nothing more from the driver to launch.
struct Scene<'a> {
    gpu: &'a Rig,
    gate: Gate,
    free: Stream,
    counter: Buffer<u32>,
    turns: u32,
}

impl<'a> Scene<'a> {
    async fn new(gpu: &'a Rig) -> Self {
        let free = gpu.stream();
        let counter = free.zeros(1).await.unwrap();
        let gate = gpu.gate(&gpu.stream()).await;
        gate.reached().await;
        Self {
            gpu,
            gate,
            free,
            counter,
            turns: 0,
        }
    }

    /// Launches over some time, so that some launches meet the slow call.
    async fn launch_some(&mut self) -> Vec<Op<()>> {
        let mut launches = Vec::new();
        for turn in self.turns..self.turns + 5 {
            tick().await;
            launches.push(self.gpu.count(&self.free, &mut self.counter, turn));
        }
        self.turns += 5;
        launches
    }

    async fn assert_the_other_stream_runs(&mut self) {
        try_join_all(self.launch_some().await).await.unwrap();
    }

    async fn finish(self) {
        self.gate.open().await;
        assert_all(&self.free, &self.counter, self.turns).await;
    }
}

#[test]
fn drops_hold_up_neither_the_caller_nor_another_stream() {
    // With no time in the cache, each drop leads to a free as soon as the library sees fit.
    run_with(Device::builder().trim_after(Duration::ZERO), async |gpu| {
        let stream = gpu.stream();
        let buffer = stream.zeros::<u8>(4 * MIB).await.unwrap();
        let pinned = gpu.pinned::<u8>(4 * MIB).await.unwrap();
        let module = gpu.module(SOURCE).await;
        let mut scene = Scene::new(gpu).await;

        drop(buffer);
        eventually("it was freed", || gpu.memory_usage().device.cached == 0).await;
        scene.assert_the_other_stream_runs().await;
        drop(pinned);
        scene.assert_the_other_stream_runs().await;
        drop(stream);
        scene.assert_the_other_stream_runs().await;
        drop(module);
        scene.assert_the_other_stream_runs().await;
        scene.finish().await;
        eventually("it was unpinned", || gpu.memory_usage().pinned.cached == 0).await;
    });
}

#[test]
fn the_pools_grow_beside_a_gate() {
    run(async |gpu| {
        let mut scene = Scene::new(gpu).await;
        let pinned = gpu.pinned::<u8>(32 * MIB);
        let buffer = scene.free.zeros::<u8>(32 * MIB);
        scene.assert_the_other_stream_runs().await;
        assert_eq!(pinned.await.unwrap().len(), 32 * MIB);
        assert_eq!(buffer.await.unwrap().len(), 32 * MIB);
        scene.finish().await;
    });
}

#[test]
fn calls_return_while_pinned_memory_is_freed_to_make_room() {
    run_with(Device::builder().pinned_limit(4 * MIB), async |gpu| {
        let mut scene = Scene::new(gpu).await;
        drop(gpu.pinned::<u8>(3 * MIB).await.unwrap());
        let other_size = gpu.pinned::<u8>(2 * MIB);
        scene.launch_some().await;
        scene.finish().await;
        assert_eq!(other_size.await.unwrap().len(), 2 * MIB);
    });
}

#[test]
fn calls_return_while_a_load_waits_for_a_gate() {
    run(async |gpu| {
        let image = support::image(gpu, SOURCE).await;
        let mut scene = Scene::new(gpu).await;
        // SAFETY: the image is our own source, compiled.
        let load = unsafe { gpu.load(image) };
        scene.launch_some().await;
        let upload = gpu.stream().upload(vec![6; 100]);
        let pinned = gpu.pinned::<u8>(MIB);
        scene.finish().await;

        load.await.unwrap().untyped_kernel("paint").unwrap();
        assert_all(&gpu.stream(), &upload.await.unwrap(), 6).await;
        assert_eq!(pinned.await.unwrap().len(), MIB);
    });
}

#[test]
fn calls_return_during_the_first_launch_of_a_kernel_with_a_large_stack() {
    run(async |gpu| {
        let module = gpu.module(SOURCE).await;
        // SAFETY: it checks its index against the length.
        let kernel = unsafe { module.kernel::<(Out<[u32]>,)>("sum_on_stack") }.unwrap();
        let stream = gpu.stream();
        let mut sum = stream.zeros(1).await.unwrap();
        let mut scene = Scene::new(gpu).await;
        let first = stream.launch(&kernel, Shape::new(1, 1), (&mut sum,));
        scene.launch_some().await;
        scene.finish().await;
        first.await.unwrap();
        assert_all(&stream, &sum, (0..2048).sum()).await;
    });
}

/// A driver fills and copies with kernels of its own, which it may load at their first use.
async fn fill_and_copy_for_the_first_time() {
    let gpu = support::device().await;
    let stream = gpu.stream();
    let mut from = stream.upload(vec![0_u32; 4099]).await.unwrap();
    let mut into = stream.upload(vec![0_u32; 4099]).await.unwrap();
    let gate = gpu.gate(&gpu.stream()).await;
    gate.reached().await;
    // These repeat every one, two and four bytes. The pauses let the caller submit each itself.
    for value in [0x0101_0101, 0x0102_0102, 0x0102_0304] {
        stream.fill(&mut from, value).detach().unwrap();
        tick().await;
    }
    stream.copy(&mut into, &from).detach().unwrap();
    tick().await;
    gate.open().await;
    assert_all(&stream, &into, 0x0102_0304).await;
}

#[test]
fn the_first_fills_and_device_copy_of_a_process_return_beside_a_gate() {
    isolated(|| block_on(in_time(fill_and_copy_for_the_first_time())));
}
