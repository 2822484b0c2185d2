//! However a future ends, its work keeps its memory and its permit until the device is done.

use std::time::Duration;

use async_hip::Op;
use futures::poll;

use crate::rig::{assert_all, filled, run, tick};
use crate::support::eventually;

const LEN: usize = 4096;
const CANARY: u32 = 0x00c0_ffee;

fn canary_survives(end: impl AsyncFnOnce(Op<()>)) {
    run(async |gpu| {
        let (gated, free) = (gpu.stream(), gpu.stream());
        let mut victim = filled(&gated, LEN, 1).await;
        let admission = gpu.admission(1, 100);
        let permit = admission.try_acquire(1, 100).unwrap();
        let gate = gpu.gate(&gated).await;
        gate.reached().await;

        end(gpu.paint(&gated.with_permit(permit), &mut victim, 2)).await;
        drop((victim, gated));
        let canary = filled(&free, LEN, CANARY).await;
        assert_eq!(gpu.memory_usage().device.in_use, 2 * 4 * LEN);
        assert_eq!(admission.available_operations(), 0);

        gate.open().await;
        // Nobody awaits the writer, so the library must notice its end by itself.
        eventually("the memory and the permit came back", || {
            gpu.memory_usage().device.in_use == 4 * LEN && admission.available_bytes() == 100
        })
        .await;
        assert_all(&free, &canary, CANARY).await;
    });
}

#[test]
fn a_dropped_writer_spares_the_next_buffer() {
    canary_survives(async |op| drop(op));
}

#[test]
fn a_timed_out_writer_spares_the_next_buffer() {
    canary_survives(async |op| {
        let timeout = tokio::time::timeout(Duration::from_millis(2), op);
        timeout.await.unwrap_err();
    });
}

#[test]
fn a_writer_whose_task_is_aborted_spares_the_next_buffer() {
    canary_survives(async |op| {
        let task = tokio::spawn(op);
        tick().await;
        task.abort();
        assert!(task.await.unwrap_err().is_cancelled());
    });
}

#[test]
fn a_writer_whose_task_panics_spares_the_next_buffer() {
    canary_survives(async |mut op| {
        let task = tokio::spawn(async move {
            let poll = poll!(&mut op);
            panic!("a planted panic, with the writer {poll:?}");
        });
        assert!(task.await.unwrap_err().is_panic());
    });
}

#[test]
fn a_forgotten_writer_spares_the_next_buffer() {
    canary_survives(async |mut op| {
        assert!(poll!(&mut op).is_pending());
        std::mem::forget(op);
    });
}

#[test]
fn a_dropped_download_spares_the_next_pinned_buffer() {
    run(async |gpu| {
        let stream = gpu.stream();
        let buffer = filled(&stream, LEN, 1).await;
        let victim = gpu.pinned::<u32>(LEN).await.unwrap();
        let gate = gpu.gate(&stream).await;
        drop(stream.download_into(&buffer, victim));
        let mut canary = gpu.pinned::<u32>(LEN).await.unwrap();
        canary.fill(CANARY);
        gate.open().await;
        stream.synchronize().await.unwrap();
        assert!(*canary == [CANARY; LEN]);
        assert_eq!(gpu.memory_usage().pinned.in_use, 4 * LEN);
    });
}
