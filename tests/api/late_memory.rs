//! Work on a buffer that is queued before the pool has found its memory.

use std::sync::Arc;
use std::time::Duration;

use async_hip::{Arguments, Buffer, Device, DevicePtr, Enqueue, Out, Result, Routine, Uses};
use futures::FutureExt;

use crate::assertions::assert_same;
use crate::rig::Rig;
use crate::routes::{ROUTES, Route, Shifts};
use crate::support::{self, Gate};

const LIMIT: usize = 8 << 20;

async fn small_rig() -> Rig {
    Rig::on(support::device_with(Device::builder().memory_limit(LIMIT)).await).await
}

/// Until the gate opens, a dropped buffer takes all the room, so every allocation waits.
async fn shortage(rig: &Rig) -> Gate {
    let room = LIMIT - rig.gpu.memory_usage().device.in_use;
    let mut dropped = rig.stream.zeros::<u8>(room).await.unwrap();
    let (stream, gate) = rig.gated_stream().await;
    stream.fill(&mut dropped, 1).detach().unwrap();
    gate
}

/// The numbers from 0, and as much scratch memory.
fn late_pair(rig: &Rig, len: u32) -> Result<(Buffer<u32>, Buffer<u32>)> {
    let from = rig.gpu.stream().enqueue_upload(Vec::from_iter(0..len))?;
    let into = rig.gpu.scratch(len as usize)?;
    assert!(into.device_ptr().now_or_never().is_none());
    Ok((from, into))
}

#[tokio::test]
async fn every_route_gets_the_addresses_later() -> Result<()> {
    let rig = small_rig().await;
    let shifts = Shifts::new(&rig).await;
    for route in ROUTES {
        let gate = shortage(&rig).await;
        let (from, mut into) = late_pair(&rig, 40)?;
        let (stream, mut tail) = (rig.gpu.stream(), into.slice_mut(7..37)?);
        let mut shift = shifts.run(route, &stream, 4, &from.slice(10..)?, &mut tail, 100);
        drop(from);
        assert!((&mut shift).now_or_never().is_none(), "{route:?}");
        gate.open().await;
        shift.await?;
        assert_eq!(rig.read(&tail).await, Vec::from_iter(110..140), "{route:?}");
    }
    rig.gpu.synchronize().await
}

#[tokio::test]
async fn long_runs_of_launches_and_tasks_get_them_too() -> Result<()> {
    let rig = small_rig().await;
    let shifts = Shifts::new(&rig).await;
    for route in [Route::Launch, Route::Batched, Route::Task, Route::TaskQueue] {
        let gate = shortage(&rig).await;
        let ((mut one, mut other), stream) = (late_pair(&rig, 3)?, rig.gpu.stream());
        for _ in 0..150 {
            drop(shifts.run(route, &stream, 1, &one, &mut other, 1));
            std::mem::swap(&mut one, &mut other);
        }
        gate.open().await;
        assert_eq!(rig.read(&one).await, [150, 151, 152], "{route:?}");
    }

    // Tasks in order whose thread counts alternate take a launch each, so a host step sends them.
    let gate = shortage(&rig).await;
    let (from, mut into) = late_pair(&rig, 1500)?;
    let pairs = from.chunks(1)?.zip(into.chunks_mut(1)?).enumerate();
    let tasks = pairs.map(|(index, (x, y))| (1 + index % 2, (x, y, 1)));
    rig.stream.submit_all(&shifts.task, tasks).detach()?;
    gate.open().await;
    assert_same(&rig.read(&into).await, &Vec::from_iter(1..=1500));
    rig.gpu.synchronize().await
}

#[tokio::test]
async fn a_scope_binds_them_whether_or_not_its_child_waits_for_the_host() -> Result<()> {
    let rig = small_rig().await;
    let shifts = Shifts::new(&rig).await;
    for is_held in [false, true] {
        let gate = shortage(&rig).await;
        let scope = rig.gpu.scope(async |s| {
            let latch = s.latch();
            let first = if is_held { s.after(&latch) } else { s.clone() };
            let (mut one, mut other) = (first.enqueue_upload([1, 2])?, s.device().scratch(2)?);
            first.launch(&shifts.kernel, 2, (&one, &mut other, 10));
            first.submit(&shifts.task, 2, (&other, &mut one, 100));
            first.submit_all(&shifts.task, [(2, (&one, &mut other, 1000))]);
            first.launch_parent(&shifts.parent, 1, (&other, &mut one, 10_000));
            let download = first.download(&one);
            latch.release();
            gate.open().await;
            download.await
        });
        assert_eq!(scope.await?, [11_111, 11_112]);
    }
    Ok(())
}

#[tokio::test]
async fn a_graph_can_be_given_such_a_buffer() -> Result<()> {
    let rig = small_rig().await;
    let shifts = Shifts::new(&rig).await;
    let (from, mut old) = (rig.upload(&[1, 2]).await, rig.upload(&[0, 0]).await);
    let mut recording = rig.gpu.record();
    let node = recording.launch(&shifts.kernel, 2, (&from, &mut old, 1))?;
    let mut graph = recording.build().await?;

    let gate = shortage(&rig).await;
    let mut new = rig.gpu.scratch(2)?;
    graph.set_launch(&node, &shifts.kernel, 2, (&from, &mut new, 5))?;
    rig.stream.replay(&graph).detach()?;
    gate.open().await;
    assert_eq!(
        [rig.read(&new).await, rig.read(&old).await],
        [[6, 7], [0, 0]]
    );
    Ok(())
}

#[tokio::test]
async fn copies_and_fills_of_every_kind_wait_for_the_memory() -> Result<()> {
    let (rig, far) = (small_rig().await, support::named("cpu:172").await);
    for len in [5, 400_000] {
        let values = Vec::from_iter(0..len as u32);
        let mut pinned = rig.gpu.pinned(len).await?;
        pinned.copy_from_slice(&values);
        let (mut there, gate) = (far.scratch(len)?, shortage(&rig).await);
        let mut stream = rig.gpu.stream();
        let (first, mut second) = (stream.enqueue_upload(pinned)?, rig.gpu.scratch(len)?);
        let mut third = rig.gpu.scratch(len)?;
        far.stream().enqueue_copy(&mut there, &first)?;
        far.stream().enqueue_copy(&mut second, &there)?;
        stream.enqueue_copy(&mut third, &second)?;
        let mut tail = third.split_off(len - 3)?;
        stream.enqueue_fill(tail.cast_mut()?, [7, 8, 9_u32])?;
        third.unsplit(tail).unwrap();
        gate.open().await;
        let expected = [&values[..len - 3], &[7, 8, 9]].concat();
        assert_same(&rig.read(&third).await, &expected);
    }
    rig.gpu.synchronize().await
}

#[tokio::test]
async fn an_empty_part_waits_for_nothing() -> Result<()> {
    let rig = small_rig().await;
    let (shifts, mut into) = (Shifts::new(&rig).await, rig.upload(&[0]).await);
    let gate = shortage(&rig).await;
    let late = rig.gpu.scratch::<u32>(4)?;
    let empty = late.slice(2..2)?;
    (rig.stream.launch(&shifts.kernel, 1, (&empty, &mut into, 1))).await?;
    assert_eq!(rig.read(&into).await, [1001]);
    gate.open().await;
    Ok(())
}

#[tokio::test]
async fn an_address_that_was_taken_too_early_is_never_used() -> Result<()> {
    let rig = small_rig().await;
    let nothing = rig.module.untyped_kernel("nothing")?;
    let gate = shortage(&rig).await;
    let data = rig.stream.enqueue_zeros::<u32>(4)?;
    assert_eq!(data.slice(1..)?.as_device_ptr(), DevicePtr::default());
    gate.open().await;
    rig.stream.synchronize().await?;

    // SAFETY: neither the kernel nor the closure does anything.
    let both = || unsafe {
        let launch = (rig.stream).launch_untyped(&nothing, 1, &Arguments::new().reads(&data));
        [
            launch,
            rig.stream
                .call_foreign(Uses::new().reads(&data), |_| Ok(())),
        ]
    };
    for refused in both() {
        assert_fails!(refused.detach(), NoAddress, "device_ptr");
    }
    assert_ne!(data.device_ptr().await?, DevicePtr::default());
    for accepted in both() {
        accepted.await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_early_address_is_refused_beside_a_pointer_argument_too() -> Result<()> {
    let rig = small_rig().await;
    let shift = Shifts::new(&rig).await.module.untyped_kernel("shift")?;
    let gate = shortage(&rig).await;
    let mut data = rig.stream.enqueue_zeros::<u32>(4)?;
    let early = data.slice(2..)?.as_device_ptr();
    gate.open().await;

    let launch = |from: DevicePtr, into: &mut Buffer<u32>| {
        let arguments = Arguments::new().value(from).value(0_usize);
        let arguments = arguments.pointer_write_only(into);
        // SAFETY: the kernel reads no element of its input, and writes all four of `into`.
        unsafe { (rig.stream).launch_untyped(&shift, 4, &arguments.value(4_usize).value(1_u32)) }
    };
    assert_fails!(launch(early, &mut data).detach(), NoAddress, "device_ptr");
    launch(data.device_ptr().await?, &mut data).await?;
    // It would be 1001 after a null pointer.
    assert_eq!(rig.read(&data).await, [1; 4]);
    Ok(())
}

#[tokio::test]
async fn a_buffer_that_is_dropped_unused_holds_up_no_other() -> Result<()> {
    let rig = small_rig().await;
    let mut dropped = rig.stream.zeros::<u8>(LIMIT / 8 * 7).await?;
    let (stream, gate) = rig.gated_stream().await;
    stream.fill(&mut dropped, 1).detach()?;
    drop(dropped);
    let fits = async |len| {
        let zeros = tokio::time::timeout(Duration::from_secs(10), rig.stream.zeros::<u8>(len));
        zeros.await.expect("it waits behind a dropped buffer")
    };

    for _ in 0..1000 {
        drop(rig.gpu.scratch::<u8>(LIMIT / 2)?);
    }
    let _first = fits(3000).await?;

    // This time the pool is already waiting, and so is the request behind.
    let unused = rig.gpu.scratch::<u8>(LIMIT / 2)?;
    let behind = rig.gpu.scratch::<u8>(5000)?;
    tokio::time::sleep(Duration::from_millis(50)).await;
    drop(unused);
    let _second = fits(7000).await?;
    behind.device_ptr().await?;
    gate.open().await;
    rig.gpu.synchronize().await
}

#[tokio::test]
async fn memory_that_the_driver_refuses_fails_every_use_and_is_reported() -> Result<()> {
    let rig = Rig::simulated().await;
    let (shifts, from) = (Shifts::new(&rig).await, rig.upload(&[1]).await);
    let (stream, len) = (&rig.stream, 1 << 18);
    let mut output = rig.upload(&[0]).await;
    rig.gpu.controls().set_out_of_memory(true);
    for route in ROUTES {
        let mut refused = rig.gpu.scratch(len)?;
        let shift = shifts.run(route, stream, 1, &from, &mut refused.slice_mut(..1)?, 0);
        assert_fails!(shift.await, OutOfMemory, "device memory");
        assert_fails!(stream.fill(&mut refused, 0).await, OutOfMemory);
        assert_fails!(refused.device_ptr().await, OutOfMemory);
    }
    drop(rig.gpu.scratch::<u32>(len)?);
    stream.synchronize().await?;

    let zeros = stream.enqueue_zeros(len)?;
    (stream.launch(&shifts.kernel, 1, (&zeros, &mut output, 0))).detach()?;
    assert_fails!(stream.synchronize().await, OutOfMemory);
    let scope = rig.gpu.scope(async |s| s.enqueue_zeros::<u32>(len));
    assert_fails!(scope.await, OutOfMemory);

    rig.gpu.controls().set_out_of_memory(false);
    assert_fails!(
        stream.download(&output).await,
        Poisoned,
        "out of device memory"
    );
    assert_fails!(stream.download(&zeros).await, OutOfMemory);
    rig.assert_works().await;
    Ok(())
}

#[tokio::test]
async fn a_closure_never_waits_for_memory_that_its_own_call_holds() -> Result<()> {
    let rig = small_rig().await;
    let (sender, receiver) = std::sync::mpsc::channel();
    let (gpu, receiver) = (Device::clone(&rig.gpu), parking_lot::Mutex::new(receiver));
    let routine = Routine::<(Out<[u8]>,)>::new("holder").with_closure("rust", move |_| {
        let mut late: Buffer<u8> = receiver.lock().recv()?;
        Ok(futures::executor::block_on(
            gpu.stream().fill(&mut late, 1),
        )?)
    });
    let mut dropped = rig.stream.zeros::<u8>(LIMIT).await?;
    let call = rig.stream.call(&routine, 1, (&mut dropped,));
    drop(dropped);
    sender.send(rig.gpu.scratch(LIMIT)?).unwrap();
    assert_fails!(call.await, ClosureFailed, "cannot wait for dropped buffers");
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn many_requests_share_little_memory() -> Result<()> {
    let rig = small_rig().await;
    let kernel = Arc::new(Shifts::new(&rig).await.kernel);
    let request = |term: u32| {
        let (stream, kernel) = (rig.gpu.stream(), kernel.clone());
        tokio::spawn(async move {
            // Two threads own 3 MiB at most, and the dropped buffers in flight make the rest wait.
            let download = {
                let input = stream.enqueue_upload([term, 1])?;
                let mut scratch = stream.device().scratch((1 << 18) + 2000 * term as usize)?;
                let (mut part, mut output) =
                    (scratch.slice_mut(9..11)?, stream.device().scratch(2)?);
                stream
                    .launch(&kernel, 2, (&input, &mut part, 10))
                    .detach()?;
                stream
                    .launch(&kernel, 2, (&part, &mut output, 100))
                    .detach()?;
                stream.download(&output)
            };
            download.await
        })
    };
    for (term, request) in (0..).zip(Vec::from_iter((0..64).map(request))) {
        assert_eq!(request.await.unwrap()?, [term + 110, 111]);
    }
    rig.gpu.synchronize().await
}
