//! Each pool has a limit, stands still under steady work, and is given back when idle.

use std::time::Duration;

use async_hip::{Device, Error, MemoryUsage, PoolUsage, Stream};

use crate::rig::{MIB, MIB_OF_WORDS, Rig, assert_matches, pattern, refusal};
use crate::rig::{run, run_simulated, run_with, tick};
use crate::support::eventually;

fn each_pool(usage: MemoryUsage) -> [PoolUsage; 3] {
    [usage.device, usage.pinned, usage.staging]
}

fn held(gpu: &Device) -> [usize; 3] {
    each_pool(gpu.memory_usage()).map(|pool| pool.in_use + pool.cached)
}

/// Uses all three pools, and both sizes of staging block.
async fn serve_request(gpu: &Rig, stream: &Stream, seed: u32) {
    for len in [100, MIB_OF_WORDS / 8] {
        let input = stream.upload(pattern(len, seed)).await.unwrap();
        let mut output = stream.zeros(len).await.unwrap();
        gpu.mirror(stream, &input, &mut output).detach().unwrap();
        let host = gpu.pinned(len).await.unwrap();
        assert!(*stream.download_into(&output, host).await.unwrap() == pattern(len, seed));
    }
}

/// Pools are stocked in the background, so warming up takes no fixed number of requests.
async fn assert_levels_off<T: PartialEq + std::fmt::Debug>(gpu: &Rig, measure: impl Fn() -> T) {
    let (stream, mut readings) = (gpu.stream(), vec![measure()]);
    for _ in 0..5 {
        for seed in 0..50 {
            serve_request(gpu, &stream, seed).await;
        }
        if readings.last() == Some(&measure()) {
            return;
        }
        readings.push(measure());
    }
    panic!("it never levelled off: {readings:?}");
}

#[test]
fn steady_requests_make_no_allocating_driver_call() {
    run_simulated(async |gpu| {
        assert_levels_off(gpu, || gpu.controls().driver_allocations()).await;
        assert!(gpu.controls().driver_allocations() >= 6);
    });
}

#[test]
fn steady_requests_keep_memory_flat() {
    run(async |gpu| {
        assert_levels_off(gpu, || held(gpu)).await;
        assert_eq!(
            each_pool(gpu.memory_usage()).map(|pool| pool.in_use),
            [0; 3]
        );
    });
}

#[test]
fn idle_pools_are_given_back_and_grow_again() {
    let settings = Device::builder().trim_after(Duration::from_millis(20));
    run_with(settings, async |gpu| {
        for seed in 0..2 {
            serve_request(gpu, &gpu.stream(), seed).await;
            eventually("every pool was empty", || held(gpu) == [0; 3]).await;
        }
    });
}

#[test]
fn a_cache_stays_until_it_has_been_idle_for_long_enough() {
    run_with(Device::builder().trim_after(Duration::MAX), async |gpu| {
        serve_request(gpu, &gpu.stream(), 0).await;
        tick().await;
        for pool in each_pool(gpu.memory_usage()) {
            assert!(pool.cached >= MIB / 8, "{pool:?}");
        }
    });
}

#[test]
fn each_pool_reports_its_limit() {
    let settings = Device::builder().memory_limit(MIB).pinned_limit(2 * MIB);
    run_with(settings.staging_limit(8 * MIB), async |gpu| {
        let limits = each_pool(gpu.memory_usage()).map(|pool| pool.limit);
        assert_eq!(limits, [MIB, 2 * MIB, 8 * MIB]);
    });
}

#[test]
fn pinned_memory_is_refused_while_owned_and_awaited_once_dropped() {
    run_with(Device::builder().pinned_limit(3 * MIB), async |gpu| {
        let stream = gpu.stream();
        let mut first = gpu.pinned::<u8>(2 * MIB).await.unwrap();
        first.fill(1);
        let refused = refusal(gpu.pinned::<u8>(2 * MIB));
        assert_matches!(
            refused,
            Error::OutOfMemory {
                memory: "pinned",
                ..
            }
        );

        let gate = gpu.gate(&stream).await;
        let upload = stream.upload(first);
        let second = gpu.pinned::<u8>(2 * MIB);
        tick().await;
        assert!(!second.is_finished());
        gate.open().await;
        assert!(*second.await.unwrap() == vec![0; 2 * MIB]);
        assert!(stream.download(&upload.await.unwrap()).await.unwrap() == vec![1; 2 * MIB]);
    });
}
