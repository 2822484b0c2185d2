//! Copies of any size, of any kind of host memory, neither block nor outlive their borrows.

use std::pin::Pin;
use std::time::Duration;

use async_hip::{Device, DeviceBuilder, Error, Stream};
use futures::future::try_join_all;
use futures::poll;

use crate::rig::{MIB, MIB_OF_WORDS, Rig, assert_all, assert_matches, filled};
use crate::rig::{pattern, poison, run_with, tick};

const STAGING: usize = 8 * MIB;
/// More than the staging pool, and no whole number of chunks.
const HUGE: usize = 9 * MIB_OF_WORDS + 3;
const LENS: [usize; 4] = [0, 1, MIB_OF_WORDS, HUGE];

fn settings() -> DeviceBuilder {
    Device::builder().staging_limit(STAGING)
}

/// Awaits `work`, and checks the staging pool whenever either is polled.
async fn within_the_cap<T>(gpu: &Device, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        let staging = gpu.memory_usage().staging;
        assert!(staging.in_use + staging.cached <= STAGING, "{staging:?}");
        if let Ok(value) = tokio::time::timeout(Duration::from_millis(1), &mut work).await {
            return value;
        }
    }
}

/// Copies every size both ways, owned and borrowed.
async fn round_trips(stream: &Stream) {
    for len in LENS {
        let mut buffer = stream.upload(pattern(len, 8)).await.unwrap();
        let mut host = vec![0; len];
        stream.download_borrowed(&buffer, &mut host).await.unwrap();
        assert!(host == pattern(len, 8), "{len} words differ");

        host.reverse();
        stream.upload_borrowed(&mut buffer, &host).await.unwrap();
        let expected = host.clone();
        host.fill(0);
        assert!(
            stream.download(&buffer).await.unwrap() == expected,
            "{len} words differ"
        );
    }
}

/// Polls a borrowed copy until it has staging memory, and is therefore under way.
async fn poll_until_midway(gpu: &Rig, mut copy: Pin<&mut impl Future>) {
    while gpu.memory_usage().staging.in_use == 0 {
        assert!(poll!(&mut copy).is_pending());
        tick().await;
    }
    for _ in 0..2 {
        assert!(poll!(&mut copy).is_pending());
        tick().await;
    }
}

#[test]
fn owned_copies_behind_a_gate_return_at_once_and_other_streams_copy_on() {
    run_with(settings(), async |gpu| {
        let (gated, free) = (gpu.stream(), gpu.stream());
        let mut buffers = try_join_all(LENS.map(|len| gated.zeros(len)))
            .await
            .unwrap();
        let gate = gpu.gate(&gated).await;
        let downloads = Vec::from_iter(buffers.iter_mut().map(|buffer| {
            let source = pattern(buffer.len(), 1);
            gated.upload_into(buffer, source).detach().unwrap();
            gated.download(buffer)
        }));
        within_the_cap(gpu, round_trips(&free)).await;
        assert!(downloads.iter().all(|download| !download.is_finished()));
        gate.open().await;

        let words = within_the_cap(gpu, try_join_all(downloads)).await.unwrap();
        assert!(words == LENS.map(|len| pattern(len, 1)));
    });
}

#[test]
fn pinned_copies_behind_a_gate_return_at_once() {
    run_with(settings(), async |gpu| {
        let stream = gpu.stream();
        for len in LENS {
            let mut buffer = stream.zeros::<u32>(len).await.unwrap();
            let (mut source, target) = tokio::try_join!(gpu.pinned(len), gpu.pinned(len)).unwrap();
            source.copy_from_slice(&pattern(len, 2));
            let gate = gpu.gate(&stream).await;
            let upload = stream.upload_into(&mut buffer, source);
            let download = stream.download_into(&buffer, target);
            gate.open().await;
            upload.await.unwrap().fill(0);
            assert!(
                *download.await.unwrap() == pattern(len, 2),
                "{len} words differ"
            );
        }
    });
}

#[test]
fn borrowed_copies_behind_a_gate_leave_the_staging_pool_to_other_streams() {
    run_with(settings(), async |gpu| {
        let (gated, free) = (gpu.stream(), gpu.stream());
        let mut buffers = try_join_all(LENS.map(|len| gated.zeros(len)))
            .await
            .unwrap();
        let readable = filled(&gated, HUGE, 4).await;
        let (sources, mut target) = (LENS.map(|len| pattern(len, 3)), vec![0; HUGE]);
        let gate = gpu.gate(&gated).await;
        let uploads = buffers.iter_mut().zip(&sources);
        let uploads = try_join_all(uploads.map(|(into, from)| gated.upload_borrowed(into, from)));
        let download = gated.download_borrowed(&readable, &mut target);
        let others = async {
            round_trips(&free).await;
            gate.open().await;
            Ok(())
        };
        let all = async { tokio::try_join!(uploads, download, others) };
        within_the_cap(gpu, all).await.unwrap();

        assert!(target == vec![4; HUGE]);
        for (buffer, source) in buffers.iter().zip(sources) {
            assert!(free.download(buffer).await.unwrap() == source);
        }
    });
}

#[test]
fn a_gated_stream_cannot_take_all_staging_memory_with_small_copies() {
    run_with(settings(), async |gpu| {
        let (gated, free) = (gpu.stream(), gpu.stream());
        let mut buffer = filled(&gated, 1, 0).await;
        let gate = gpu.gate(&gated).await;
        let downloads = Vec::from_iter((0..300).map(|value| {
            gated.upload_into(&mut buffer, [value]).detach().unwrap();
            gated.download(&buffer)
        }));
        within_the_cap(gpu, round_trips(&free)).await;
        gate.open().await;
        let values = try_join_all(downloads).await.unwrap().concat();
        assert_eq!(values, Vec::from_iter(0..300));
    });
}

#[test]
fn a_borrowed_source_may_change_as_soon_as_its_gated_upload_is_dropped() {
    run_with(settings(), async |gpu| {
        let stream = gpu.stream();
        for len in [1, HUGE] {
            let mut buffer = filled(&stream, len, 1).await;
            let mut source = vec![2; len];
            let gate = gpu.gate(&stream).await;
            assert!(poll!(Box::pin(stream.upload_borrowed(&mut buffer, &source))).is_pending());
            source.fill(3);
            gate.open().await;
            // All of the old bytes or all of the new will do, but none written since.
            let words = stream.download(&buffer).await.unwrap();
            assert!(words == vec![1; len] || words == vec![2; len]);
        }
    });
}

#[test]
fn a_borrowed_upload_dropped_midway_poisons_its_buffer() {
    run_with(settings(), async |gpu| {
        let stream = gpu.stream();
        let (mut buffer, source) = (filled(&stream, HUGE, 1).await, vec![2; HUGE]);
        let mut upload = Box::pin(stream.upload_borrowed(&mut buffer, &source));
        poll_until_midway(gpu, upload.as_mut()).await;
        drop(upload);
        assert_matches!(poison(stream.download(&buffer).await), Error::Cancelled);
        assert_eq!(gpu.memory_usage().staging.in_use, 0);
        stream.upload_borrowed(&mut buffer, &source).await.unwrap();
        assert_all(&stream, &buffer, 2).await;
    });
}

#[test]
fn a_borrowed_upload_dropped_midway_poisons_its_buffer_under_overload_too() {
    run_with(settings().backlog_limit(8), async |gpu| {
        let stream = gpu.stream();
        let (mut buffer, source) = (filled(&stream, HUGE, 1).await, vec![2; HUGE]);
        let mut upload = Box::pin(stream.upload_borrowed(&mut buffer, &source));
        poll_until_midway(gpu, upload.as_mut()).await;
        let dam = gpu.flooded_dam(&stream).await;
        drop(upload);
        dam.open().await;
        gpu.synchronize().await.unwrap();
        assert_matches!(poison(stream.download(&buffer).await), Error::Cancelled);
    });
}

#[test]
fn a_borrowed_download_forgotten_midway_writes_no_more() {
    run_with(settings(), async |gpu| {
        let stream = gpu.stream();
        let (buffer, mut target) = (filled(&stream, HUGE, 1).await, vec![0; HUGE]);
        let mut download = Box::pin(stream.download_borrowed(&buffer, &mut target));
        poll_until_midway(gpu, download.as_mut()).await;
        std::mem::forget(download);
        target.fill(5);
        stream.synchronize().await.unwrap();
        tick().await;
        assert!(target == vec![5; HUGE]);
        round_trips(&gpu.stream()).await;
    });
}
