//! Any thread can do anything, with no call to bind a device.

use std::sync::Arc;

use async_hip::Device;
use futures::executor::block_on;

use crate::child::isolated;
use crate::cuda::Context;
use crate::rig::{self, Rig, in_time, on_new_thread, pattern};
use crate::support;

/// Runs `work` on a new thread, with `foreign` current before and after.
async fn step<T: Send + 'static>(
    foreign: Option<Context>,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    on_new_thread(move || {
        foreign.inspect(|context| context.make_current());
        let value = work();
        foreign.inspect(|&context| assert_eq!(Context::current(), context));
        value
    })
    .await
}

/// Each thread does its step on both devices in turn.
async fn relay(first: Rig, foreign: Option<Context>) {
    let second = Rig::new(support::simulated(Device::builder()).await).await;
    let rigs = [first, second].map(Arc::new);
    for seed in 0..2 {
        let rigs = rigs.clone();
        let allocated = step(foreign, move || {
            rigs.map(|gpu| {
                let stream = gpu.stream();
                let from = block_on(stream.upload(pattern(1000, seed))).unwrap();
                let into = block_on(stream.zeros(1000)).unwrap();
                (gpu, stream, from, into)
            })
        });
        let allocated = allocated.await;
        let launched = step(foreign, move || {
            allocated.map(|(gpu, stream, from, mut into)| {
                let launch = gpu.mirror(&stream, &from, &mut into);
                ((launch, stream.download(&into)), (stream, from, into))
            })
        });
        let launched = launched.await;
        let polled = step(foreign, move || {
            launched.map(|((launch, download), handles)| {
                block_on(launch).unwrap();
                assert_eq!(block_on(download).unwrap(), pattern(1000, seed));
                handles
            })
        });
        let handles = polled.await;
        step(foreign, move || drop(handles)).await;
    }
    for gpu in rigs {
        assert_eq!(gpu.memory_usage().device.in_use, 0);
    }
}

#[test]
fn four_threads_allocate_launch_poll_and_drop_on_two_devices() {
    rig::block_on(async {
        let gpu = Rig::new(support::device().await).await;
        in_time(relay(gpu, None)).await;
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_foreign_nvidia_context_stays_current_on_every_thread() {
    isolated(|| {
        rig::block_on(async {
            let gpu = Rig::new(support::device().await).await;
            let foreign = Context::foreign(&gpu);
            in_time(relay(gpu, Some(foreign))).await;
            assert_eq!(Context::current(), foreign);
        });
    });
}
