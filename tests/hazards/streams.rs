//! A later use of a buffer waits for every earlier reader, not only for the last.

use async_hip::{Buffer, Stream};

use crate::rig::{MIB_OF_WORDS, Rig, assert_all, filled, run, tick};

const LEN: usize = MIB_OF_WORDS;
const OLD: u32 = 1;
const NEW: u32 = 2;

/// `replace` gives up or overwrites the shared buffer, and returns one that will hold [`NEW`].
fn both_readers_see_old_data(replace: impl AsyncFnOnce(&Rig, &Stream, Buffer<u32>) -> Buffer<u32>) {
    run(async |gpu| {
        let (a, b, c) = (gpu.stream(), gpu.stream(), gpu.stream());
        let shared = filled(&c, LEN, OLD).await;
        let (mut slow, mut fast) = (filled(&a, LEN, 0).await, filled(&b, LEN, 0).await);
        let gate = gpu.gate(&a).await;
        gpu.mirror(&a, &shared, &mut slow).detach().unwrap();
        let fast_read = gpu.mirror(&b, &shared, &mut fast);
        let replacement = replace(gpu, &c, shared).await;
        fast_read.await.unwrap();
        tick().await;
        gate.open().await;

        assert_all(&a, &slow, OLD).await;
        assert_all(&b, &fast, OLD).await;
        assert_all(&b, &replacement, NEW).await;
    });
}

#[test]
fn a_kernel_overwrites_only_after_both_readers() {
    both_readers_see_old_data(async |gpu, stream, mut shared| {
        gpu.paint(stream, &mut shared, NEW).detach().unwrap();
        shared
    });
}

#[test]
fn a_pageable_upload_overwrites_only_after_both_readers() {
    both_readers_see_old_data(async |_, stream, mut shared| {
        let upload = stream.upload_into(&mut shared, vec![NEW; LEN]);
        upload.detach().unwrap();
        shared
    });
}

#[test]
fn a_dropped_buffer_is_reused_only_after_both_readers() {
    both_readers_see_old_data(async |_, stream, shared| {
        drop(shared);
        tick().await;
        filled(stream, LEN, NEW).await
    });
}

#[test]
fn a_write_to_another_range_does_not_wait_for_a_gated_reader() {
    run(async |gpu| {
        let (a, b) = (gpu.stream(), gpu.stream());
        let (mut shared, mut seen) = (filled(&b, 8, OLD).await, filled(&a, 4, 0).await);
        let gate = gpu.gate(&a).await;
        let (front, mut back) = shared.split_at_mut(4).unwrap();
        gpu.mirror(&a, &front, &mut seen).detach().unwrap();
        gpu.paint(&b, &mut back, NEW).await.unwrap();
        gate.open().await;
        assert_all(&a, &seen, OLD).await;
        assert_all(&a, &back, NEW).await;
    });
}
