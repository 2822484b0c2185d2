//! A write-only parameter needs no clean input, and clears poison.

use std::sync::{Arc, mpsc};

use async_hip::{Arguments, Buffer, Device, Enqueue, Result, Shape, bytemuck};
use parking_lot::Mutex;

use crate::rig::Rig;
use crate::routes::{ROUTES, Route, SECRET, Shifts, dirty_scratch};
use crate::support;

#[tokio::test]
async fn it_clears_poison_by_every_route() -> Result<()> {
    let rig = Rig::new().await;
    let (shifts, from) = (Shifts::new(&rig).await, rig.upload(&[1, 2, 3]).await);
    for route in ROUTES {
        let mut into = dirty_scratch(&rig, 3).await;
        (shifts.run(route, &rig.stream, 2, &from, &mut into, 10)).await?;
        assert_eq!(rig.read(&into).await, [11, 12, 13], "{route:?}");

        rig.poison(&mut into).await;
        (shifts.run(route, &rig.stream, 2, &from, &mut into, 20)).await?;
        assert_eq!(rig.read(&into).await, [21, 22, 23], "{route:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_launch_that_is_skipped_poisons_it() -> Result<()> {
    let rig = Rig::new().await;
    let (shifts, mut bad) = (Shifts::new(&rig).await, rig.upload(&[1]).await);
    rig.poison(&mut bad).await;
    for route in ROUTES {
        for mut into in [dirty_scratch(&rig, 1).await, rig.upload(&[SECRET]).await] {
            let skipped = shifts.run(route, &rig.stream, 1, &bad, &mut into, 0);
            assert_fails!(skipped.await, Poisoned, "cancelled");
            assert_fails!(rig.stream.download(&into).await, Poisoned, "cancelled");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_grid_with_no_blocks_is_refused_unless_there_is_nothing_to_write() -> Result<()> {
    let rig = Rig::new().await;
    let (shifts, from) = (Shifts::new(&rig).await, rig.upload(&[1]).await);
    for route in ROUTES {
        let mut into = dirty_scratch(&rig, 1).await;
        let refused = shifts.run(route, &rig.stream, 0, &from, &mut into, 0);
        assert_fails!(refused.await, LaunchShape, "no blocks", "write-only");
        (shifts.run(route, &rig.stream, 0, &from, &mut into.slice_mut(..0)?, 0)).await?;
        assert_fails!(rig.stream.download(&into).await, Poisoned, "never written");
    }

    let (mut into, flat) = (rig.gpu.scratch(1)?, Shape::new((4, 0), 1));
    let scope =
        (rig.gpu).scope(async |s| s.launch(&shifts.kernel, flat, (&from, &mut into, 0)).await);
    assert_fails!(scope.await, LaunchShape, "no blocks");
    Ok(())
}

fn request(
    queue: &mut impl Enqueue,
    shifts: &Shifts,
    [input, scratch, output]: &mut [Buffer<u32>; 3],
) -> Result<()> {
    queue.enqueue_launch(&shifts.kernel, 2, (input, scratch, 10))?;
    queue.enqueue_launch(&shifts.kernel, 2, (scratch, output, 100))
}

async fn buffers(rig: &Rig) -> Result<[Buffer<u32>; 3]> {
    let input = rig.upload(&[1, 2]).await;
    Ok([input, rig.gpu.scratch(2)?, rig.gpu.scratch(2)?])
}

#[tokio::test]
async fn an_aborted_request_does_not_spoil_reused_scratch() -> Result<()> {
    let rig = Rig::new().await;
    let (shifts, mut buffers) = (Shifts::new(&rig).await, buffers(&rig).await?);
    let (mut stream, gate) = rig.backlogged_stream().await;
    let [input, scratch, output] = &mut buffers;
    assert!(
        stream
            .launch(&shifts.kernel, 2, (input, scratch, 0))
            .abort()
    );
    stream.enqueue_launch(&shifts.kernel, 2, (scratch, output, 0))?;
    let first = stream.download(output);
    request(&mut rig.gpu.stream(), &shifts, &mut buffers)?;
    let second = stream.download(&buffers[2]);
    gate.open().await;

    assert_fails!(first.await, Poisoned, "shift", "cancelled");
    assert_eq!(second.await?, [111, 112]);
    rig.gpu.synchronize().await
}

#[tokio::test]
async fn an_aborted_replay_does_not_spoil_the_next() -> Result<()> {
    let rig = Rig::new().await;
    let (shifts, mut buffers) = (Shifts::new(&rig).await, buffers(&rig).await?);
    let mut recording = rig.gpu.record();
    request(&mut recording, &shifts, &mut buffers)?;
    let graph = recording.build().await?;
    assert_fails!(rig.stream.download(&buffers[2]).await, Poisoned, "never");

    let (stream, gate) = rig.backlogged_stream().await;
    assert!(stream.replay(&graph).abort());
    gate.open().await;
    assert_fails!(stream.download(&buffers[1]).await, Poisoned, "cancelled");
    stream.replay(&graph).await?;
    assert_eq!(rig.read(&buffers[2]).await, [111, 112]);
    Ok(())
}

#[tokio::test]
async fn a_cancelled_scope_does_not_spoil_the_next() -> Result<()> {
    let rig = Rig::new().await;
    let (shifts, mut buffers) = (Shifts::new(&rig).await, buffers(&rig).await?);
    let unreleased = rig.gpu.scope(async |s| {
        let latch = s.latch();
        request(&mut s.after(&latch), &shifts, &mut buffers)
    });
    assert_fails!(unreleased.await, Unreleased);
    assert_fails!(rig.stream.download(&buffers[2]).await, Poisoned);

    let scope = (rig.gpu).scope(async |mut s| request(&mut s, &shifts, &mut buffers));
    scope.await?;
    assert_eq!(rig.read(&buffers[2]).await, [111, 112]);
    Ok(())
}

#[tokio::test]
async fn it_waits_for_earlier_readers() -> Result<()> {
    let rig = Rig::new().await;
    let shifts = Shifts::new(&rig).await;
    let (from, mut into) = (rig.upload(&[1]).await, rig.upload(&[7]).await);
    let (gated, gate) = rig.gated_stream().await;
    let before = gated.download(&into);
    let shift = (rig.stream).launch(&shifts.kernel, 1, (&from, &mut into, 1));
    gate.open().await;
    shift.await?;
    assert_eq!([before.await?, rig.read(&into).await], [[7], [2]]);
    Ok(())
}

#[tokio::test]
async fn packed_arguments_can_declare_it() -> Result<()> {
    let rig = Rig::new().await;
    let kernel = Shifts::new(&rig).await.module.untyped_kernel("shift")?;
    let mut into = rig.gpu.scratch::<u32>(2)?;
    let words = [0, 0, into.device_ptr().await?.address(), 2, 5];
    let arguments = Arguments::packed(bytemuck::bytes_of(&words)).overwrites(&mut into);
    // SAFETY: it is given no input, and writes the two elements of `into`.
    unsafe { rig.stream.launch_untyped(&kernel, 1, &arguments) }.await?;
    assert_eq!(rig.read(&into).await, [1005, 1005]);
    Ok(())
}

#[tokio::test]
async fn a_closure_that_is_lent_the_memory_itself_gets_zeros() -> Result<()> {
    let rig = Rig::on(support::named("cpu:170").await).await;
    let (shifts, from) = (Shifts::new(&rig).await, rig.upload(&[1]).await);
    let mut into = dirty_scratch(&rig, 3).await;
    (shifts.run(Route::RoutineClosure, &rig.stream, 1, &from, &mut into, 1)).await?;
    assert_eq!(rig.read(&into).await, [2, 0, 0]);
    Ok(())
}

#[tokio::test]
async fn a_cpu_task_sees_zeros_until_the_device_has_written() -> Result<()> {
    let rig = Rig::new().await;
    let (shifts, from) = (Shifts::new(&rig).await, rig.upload(&[1, 2]).await);
    let into = Arc::new(Mutex::new(dirty_scratch(&rig, 2).await));
    let (gpu, shared, (sender, seen)) = (Device::clone(&rig.gpu), into.clone(), mpsc::channel());
    let parent = shifts.parent.with_async("peek", move |()| {
        let (download, sender) = (gpu.stream().download(&shared.lock()), sender.clone());
        async move { Ok(sender.send(download.await?)?) }
    })?;
    let launch = (rig.stream).launch_parent(&parent, 1, (&from, &mut into.lock(), 1));
    launch.await?;
    assert_eq!(seen.try_recv(), Ok(vec![0, 0]));
    let download = rig.stream.download(&into.lock());
    assert_eq!(download.await?, [2, 3]);
    Ok(())
}
