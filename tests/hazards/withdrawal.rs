//! Work that is withdrawn leaves an error behind, never stale bytes.

use std::time::Duration;

use async_hip::{Backend, Device, Error};

use crate::rig::{assert_all, assert_matches, filled, poison, run, run_on};
use crate::support::{self, Fixture};

#[test]
fn an_aborted_write_poisons_its_buffer_until_it_is_filled() {
    run(async |gpu| {
        let (stream, outside) = (gpu.stream(), gpu.stream());
        let mut buffer = filled(&stream, 64, 1).await;
        let mut derived = filled(&stream, 64, 1).await;
        let dam = gpu.dam(&stream).await;
        let write = gpu.paint(&stream, &mut buffer, 2);
        let early_read = outside.download(&buffer);
        gpu.mirror(&outside, &buffer, &mut derived)
            .detach()
            .unwrap();
        assert!(write.abort());
        dam.open().await;

        assert_matches!(write.await, Err(Error::Cancelled));
        for read in [
            early_read,
            outside.download(&buffer),
            stream.download(&derived),
        ] {
            assert_matches!(poison(read.await), Error::Cancelled);
        }
        outside.fill(&mut buffer, 3).await.unwrap();
        assert_all(&stream, &buffer, 3).await;
    });
}

#[test]
fn an_aborted_upload_gives_its_source_back_and_poisons_only_its_range() {
    run(async |gpu| {
        let stream = gpu.stream();
        let mut buffer = filled(&stream, 8, 1).await;
        let dam = gpu.dam(&stream).await;
        let upload = stream.upload_into(&mut buffer.slice_mut(4..).unwrap(), vec![2; 4]);
        assert!(upload.abort());
        dam.open().await;

        let (error, source) = upload.await.unwrap_err().into_parts();
        assert_matches!(error, Error::Cancelled);
        assert_all(&stream, &buffer.slice(..4).unwrap(), 1).await;
        assert_matches!(poison(stream.download(&buffer).await), Error::Cancelled);
        let mut back = buffer.slice_mut(4..).unwrap();
        stream.upload_into(&mut back, source).await.unwrap();
        assert_eq!(
            stream.download(&buffer).await.unwrap(),
            [1, 1, 1, 1, 2, 2, 2, 2]
        );
    });
}

#[test]
fn an_aborted_allocation_never_shows_another_requests_bytes() {
    run(async |gpu| {
        let stream = gpu.stream();
        let secret = filled(&stream, 4096, 0x5ec2e7).await;
        let address = secret.as_device_ptr();
        drop(secret);
        let dam = gpu.dam(&stream).await;
        let allocation = stream.zeros::<u32>(4096);
        assert!(allocation.abort());
        dam.open().await;

        assert_matches!(allocation.await, Err(Error::Cancelled));
        let next = stream.zeros(4096).await.unwrap();
        assert_eq!(next.as_device_ptr(), address);
        assert_all(&stream, &next, 0).await;
    });
}

#[test]
fn an_abort_that_comes_too_late_changes_nothing() {
    run(async |gpu| {
        let stream = gpu.stream();
        let mut buffer = filled(&stream, 64, 1).await;
        let write = gpu.paint(&stream, &mut buffer, 2);
        write.event().await.unwrap();
        assert!(!write.abort());
        write.await.unwrap();
        assert_all(&stream, &buffer, 2).await;
    });
}

/// A simulated device cannot be opened twice.
async fn reopenable_device() -> Fixture {
    match support::backend().await {
        Backend::Cpu => support::named("cpu:40").await,
        _ => support::device().await,
    }
}

#[test]
fn a_write_withdrawn_at_a_shutdown_deadline_poisons_its_buffer_for_other_handles() {
    run_on(reopenable_device(), async |gpu| {
        let stream = gpu.stream();
        let outside = Device::open(gpu.id()).await.unwrap().stream();
        let mut buffer = filled(&stream, 64, 1).await;
        let dam = gpu.dam(&stream).await;
        let write = gpu.paint(&stream, &mut buffer, 2);
        let shutdown = gpu.shutdown(Duration::ZERO).await;
        assert_matches!(shutdown, Err(Error::ShutdownTimedOut { pending: 3, .. }));
        dam.open().await;

        assert_matches!(write.await, Err(Error::ShutDown));
        assert_matches!(poison(outside.download(&buffer).await), Error::ShutDown);
        outside.fill(&mut buffer, 3).await.unwrap();
        assert_all(&outside, &buffer, 3).await;
    });
}
