//! A shutdown refuses new work, and drains the rest up to a deadline.

use std::time::Duration;

use async_hip::{Device, Error};
use futures::poll;

use crate::rig::{assert_matches, filled, refusal, run, run_with, tick};

#[test]
fn a_shutdown_refuses_new_work_and_drains_the_backlog() {
    run(async |gpu| {
        let stream = gpu.stream();
        let mut counter = stream.zeros(1).await.unwrap();
        let dam = gpu.dam(&stream).await;
        for turn in 0..1000 {
            gpu.count(&stream, &mut counter, turn).detach().unwrap();
        }
        let download = stream.download(&counter);
        let shutdown = gpu.shutdown(Duration::MAX);
        assert_matches!(
            refusal(gpu.count(&stream, &mut counter, 0)),
            Error::ShutDown
        );
        assert_matches!(refusal(gpu.stream().zeros::<u8>(1)), Error::ShutDown);
        assert_matches!(refusal(gpu.pinned::<u8>(1)), Error::ShutDown);
        assert_matches!(refusal(gpu.probe()), Error::ShutDown);
        tick().await;
        assert!(!shutdown.is_finished());

        dam.open().await;
        shutdown.await.unwrap();
        assert!(download.is_finished());
        assert_eq!(download.await.unwrap(), [1000]);
    });
}

#[test]
fn a_shutdown_gives_up_at_its_deadline_and_a_running_kernel_keeps_its_memory() {
    run(async |gpu| {
        let stream = gpu.stream();
        let mut buffer = filled(&stream, 1024, 1).await;
        let before = gpu.gate(&stream).await;
        gpu.paint(&stream, &mut buffer, 2).detach().unwrap();
        before.reached().await;
        drop(buffer);
        let shutdown = gpu.shutdown(Duration::from_millis(5)).await;
        assert_matches!(shutdown, Err(Error::ShutdownTimedOut { pending: 2, .. }));
        assert_eq!(gpu.memory_usage().device.in_use, 4096);

        before.open().await;
        gpu.shutdown(Duration::MAX).await.unwrap();
        assert_eq!(gpu.memory_usage().device.in_use, 0);
    });
}

#[test]
fn a_shutdown_ends_the_wait_for_a_permit() {
    run(async |gpu| {
        let admission = gpu.admission(1, 0);
        let _never_returned = admission.try_acquire(1, 0).unwrap();
        let waiting = tokio::spawn(async move { admission.acquire(1, 0).await });
        tick().await;
        gpu.shutdown(Duration::MAX).await.unwrap();
        assert_matches!(waiting.await.unwrap(), Err(Error::ShutDown));
    });
}

#[test]
fn a_shutdown_ends_the_wait_for_room_on_a_stuck_stream() {
    run_with(Device::builder().backlog_limit(8), async |gpu| {
        let stream = gpu.stream();
        let dam = gpu.flooded_dam(&stream).await;
        let mut ready = Box::pin(stream.ready());
        assert!(poll!(&mut ready).is_pending());
        gpu.shutdown(Duration::ZERO).await.unwrap_err();
        assert_matches!(refusal(ready), Error::ShutDown);
        dam.open().await;
    });
}
