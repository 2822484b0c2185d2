//! Operations that are still gathering when their stream or their device ends all run.

use std::time::Duration;

use async_hip::Stream;

use crate::latch::Latch;
use crate::rig::{Rig, run, settings};
use crate::support::runner::{block_on, in_time};
use crate::support::{self, eventually};
use crate::words::Words;

/// The last of them leaves its run open for more.
const LAUNCHES: u32 = 5;

fn queue(gpu: &Rig, stream: &Stream, words: &mut Words, latch: &'static Latch) {
    for _ in 0..LAUNCHES {
        words.mix_latched(gpu, stream, latch).detach().unwrap();
    }
}

/// Teaches the run, queues it once more, and returns how many launches the latch must then see.
async fn leave_gathering(gpu: &Rig, latch: &'static Latch) -> u32 {
    let stream = gpu.stream();
    let (mut words, mut launches) = (Words::new(&stream, 8).await, 0);
    let request = async |_| {
        queue(gpu, &stream, &mut words, latch);
        launches += LAUNCHES;
        eventually("all have run", || latch.arrivals() == launches).await;
        words.check(&stream).await;
    };
    gpu.until(|last, _| last.hits > 0, request).await;
    queue(gpu, &stream, &mut words, latch);
    launches + LAUNCHES
}

#[test]
fn a_future_that_outlives_its_stream_resolves_whenever_it_is_first_polled() {
    run(async |gpu| {
        let mut words = Words::new(&gpu.stream(), 8).await;
        let mut random = fastrand::Rng::with_seed(17);
        for value in 0..1000 {
            let stream = gpu.stream();
            words.mix_each(gpu, &stream, &[0, 1, 2], value);
            let check = words.check(&stream);
            drop(stream);
            // Around the time at which a submitter lets go of the stream.
            let longest = if cfg!(debug_assertions) { 1500 } else { 150 };
            std::thread::sleep(Duration::from_micros(random.u64(..longest)));
            check.await;
        }
    });
}

#[test]
fn a_synchronize_of_the_device_covers_them() {
    run(async |gpu| {
        for _ in 0..5 {
            let latch = Latch::new(gpu).await;
            let launches = leave_gathering(gpu, latch).await;
            gpu.synchronize().await.unwrap();
            assert_eq!(latch.arrivals(), launches);
        }
    });
}

#[test]
fn a_shutdown_drains_them() {
    run(async |gpu| {
        let latch = Latch::new(gpu).await;
        let launches = leave_gathering(gpu, latch).await;
        gpu.shutdown(Duration::MAX).await.unwrap();
        assert_eq!(latch.arrivals(), launches);
    });
}

#[test]
fn a_shutdown_that_times_out_withdraws_a_taught_run_that_has_not_left() {
    run(async |gpu| {
        let (stream, latch) = (&gpu.stream(), Latch::new(gpu).await);
        let mut words = Words::new(stream, 8).await;
        let mut request = || {
            queue(gpu, stream, &mut words, latch);
            words.mix(gpu, stream, 0, 1)
        };
        gpu.until_hit(async |_| gpu.gates.at_once(stream, &mut request).await.unwrap())
            .await;
        let (gate, before) = (gpu.gates.hold(stream), latch.arrivals());
        let last = request();
        let shutdown = gpu.shutdown(Duration::from_millis(1)).await;
        assert_fails!(shutdown, ShutdownTimedOut);
        gate.open();
        assert_fails!(last.await, ShutDown);
        assert_eq!(latch.arrivals(), before);
    });
}

#[test]
fn they_run_though_every_handle_is_dropped() {
    block_on(async {
        let gpu = Rig::new(support::device_with(settings()).await).await;
        let latch = Latch::new(&gpu).await;
        let launches = in_time(leave_gathering(&gpu, latch)).await;
        drop(gpu);
        eventually("all have run", || latch.arrivals() == launches).await;
    });
}
