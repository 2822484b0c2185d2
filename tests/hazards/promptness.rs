//! An operation does not wait for what comes after it on its stream.

use async_hip::Device;

use crate::rig::{Rig, assert_all, filled, run, run_with};

/// The first gate keeps the short kernel from ending before the second is queued.
async fn short_kernel_between_gates(gpu: &Rig) {
    let stream = gpu.stream();
    let mut buffer = filled(&stream, 64, 1).await;
    let before = gpu.gate(&stream).await;
    let short = gpu.paint(&stream, &mut buffer, 2);
    let download = stream.download(&buffer);
    let after = gpu.gate(&stream).await;
    before.open().await;
    short.await.unwrap();
    assert_eq!(download.await.unwrap(), [2; 64]);
    after.reached().await;
    after.open().await;
}

#[test]
fn a_short_kernel_resolves_while_a_gate_behind_it_is_shut() {
    run(short_kernel_between_gates);
}

#[test]
fn operations_from_the_backlog_resolve_one_by_one_too() {
    let settings = Device::builder().submit_from_callers(false);
    run_with(settings, short_kernel_between_gates);
}

#[test]
fn a_reader_on_another_stream_waits_for_the_writer_and_not_for_the_gate_behind_it() {
    run(async |gpu| {
        let (writer, reader) = (gpu.stream(), gpu.stream());
        let mut written = filled(&writer, 64, 1).await;
        let mut seen = filled(&reader, 64, 0).await;
        let before = gpu.gate(&writer).await;
        gpu.paint(&writer, &mut written, 2).detach().unwrap();
        let after = gpu.gate(&writer).await;
        let read = gpu.mirror(&reader, &written, &mut seen);
        before.open().await;
        read.await.unwrap();
        assert_all(&reader, &seen, 2).await;
        after.open().await;
    });
}
