//! Dropping, cancelling and shutting down, and the driver's lesser failures.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use async_hip::testing::Call;
use async_hip::{Device, Result, Shape};
use tokio::sync::Notify;

use crate::rig::{Digits, PATIENCE, Rig, Tally, one_thread, soon};
use crate::support::{self, eventually};

fn endless(rig: &Rig) -> async_hip::Parent<Tally> {
    rig.parent("ping").with_depth_limit(usize::MAX)
}

async fn has_begun(rig: &Rig) {
    let has_queue = || rig.gpu.memory_usage().tasks.in_use > 0;
    eventually("the parent has begun", has_queue).await;
}

#[tokio::test]
async fn nothing_blocks_behind_a_gate_and_forgotten_launches_finish() -> Result<()> {
    let rig = Rig::new().await;
    let (parent, tally) = (rig.parent::<Tally>("binary"), rig.zeros(1).await);
    let dropped = rig.zeros(1).await;
    let gate = rig.gpu.gate(&rig.stream).await;
    let launch = |tally| rig.stream.launch_parent(&parent, 1, (tally, 50));
    drop(launch(&tally));
    std::mem::forget(launch(&tally));
    let last = launch(&dropped);
    drop((parent, dropped));
    let canary = rig.gpu.stream().upload(vec![7_u32]);
    assert!(!last.is_finished());
    gate.open().await;

    last.await?;
    assert_eq!(rig.stream.download(&tally).await?, [100]);
    assert_eq!(rig.stream.download(&canary.await?).await?, [7]);
    assert_eq!(rig.gpu.memory_usage().tasks.in_use, 0);
    Ok(())
}

#[tokio::test]
async fn a_waiting_parent_holds_up_only_its_stream_and_its_buffers() -> Result<()> {
    let rig = Rig::new().await;
    let ((parent, reached), data) = (rig.stuck(), rig.shared(1).await);
    let launch = rig.start(&parent, &data, 2);
    soon(reached.notified()).await;
    let (behind, reader) = (
        rig.stream.synchronize(),
        rig.gpu.stream().download(&data.lock()),
    );

    let side = rig.gpu.stream();
    let tally = side.zeros(1).await?;
    soon(side.launch_parent(&rig.parent::<Tally>("binary"), 1, (&tally, 9))).await?;
    assert_eq!(side.download(&tally).await?, [9]);
    assert!(!behind.is_finished() && !reader.is_finished());

    assert!(!launch.abort());
    assert_fails!(soon(launch).await, Cancelled);
    assert_fails!(reader.await, Poisoned);
    behind.await
}

#[tokio::test]
async fn an_abort_withdraws_it_or_stops_it_between_waves() -> Result<()> {
    let rig = Rig::new().await;
    let (parent, early, late) = (endless(&rig), rig.zeros(1).await, rig.zeros(1).await);
    let running = rig.stream.launch_parent(&parent, 1, (&late, u32::MAX));
    let waiting = rig.stream.launch_parent(&parent, 1, (&early, u32::MAX));
    has_begun(&rig).await;
    assert!(waiting.abort() && !running.abort());
    for (launch, tally) in [(running, late), (waiting, early)] {
        assert_fails!(soon(launch).await, Cancelled);
        assert_fails!(rig.stream.download(&tally).await, Poisoned);
    }
    Ok(())
}

#[tokio::test]
async fn an_abort_waits_for_the_closure_that_is_running() -> Result<()> {
    let rig = Rig::new().await;
    let (data, reached) = (rig.shared(1).await, Arc::new(Notify::new()));
    let (release, released) = mpsc::channel::<()>();
    let (bell, released) = (reached.clone(), parking_lot::Mutex::new(released));
    let parent = rig
        .parent::<Digits>("alternate")
        .with_closure("visit", move |_: (u32,)| {
            bell.notify_one();
            Ok(released.lock().recv_timeout(PATIENCE)?)
        })?;
    let launch = rig.start(&parent, &data, 2);
    soon(reached.notified()).await;
    launch.abort();
    tokio::time::sleep(Duration::from_millis(50)).await;
    assert!(!launch.is_finished());
    release.send(()).unwrap();
    assert_fails!(soon(launch).await, Cancelled);
    Ok(())
}

#[tokio::test]
async fn cancelling_a_scope_stops_its_parent_and_one_that_a_cpu_task_launched() {
    let rig = Rig::new().await;
    let (data, tally, inner) = (rig.shared(1).await, rig.zeros(1).await, endless(&rig));
    let (side, reached) = (rig.gpu.stream(), Arc::new(Notify::new()));
    let bell = reached.clone();
    let outer = rig.alternate(move |_| {
        let launch = side.launch_parent(&inner, 1, (&tally, u32::MAX));
        bell.notify_one();
        async { Ok(launch.detach()?) }
    });
    let scope = rig.gpu.scope(async |s| {
        s.launch_parent(&outer, 1, (&mut data.lock(), 2));
        reached.notified().await;
        s.cancel();
        Ok(())
    });
    assert_fails!(soon(scope).await, Cancelled);
    soon(rig.gpu.synchronize()).await.unwrap();
    assert_eq!(rig.gpu.memory_usage().tasks.in_use, 0);
}

#[tokio::test]
async fn a_shutdown_lets_it_finish_until_the_deadline() -> Result<()> {
    let rig = Rig::new().await;
    let (parent, tally) = (endless(&rig), rig.zeros(1).await);
    let launch = rig.stream.launch_parent(&parent, 1, (&tally, 200));
    rig.gpu.shutdown(PATIENCE).await?;
    launch.await?;
    drop((rig, parent, tally));

    let rig = Rig::new().await;
    let (parent, tally) = (endless(&rig), rig.zeros(1).await);
    let launch = rig.stream.launch_parent(&parent, 1, (&tally, u32::MAX));
    has_begun(&rig).await;
    // It may have stopped by the time that the shutdown counts what is pending.
    drop(rig.gpu.shutdown(Duration::ZERO).await);
    assert_fails!(soon(launch).await, ShutDown);
    Ok(())
}

#[tokio::test]
async fn a_failed_driver_call_fails_only_that_launch() -> Result<()> {
    let rig = Rig::on(support::simulated(Device::builder()).await).await;
    let parent = rig.parent::<Tally>("binary");
    for call in [Call::Launch, Call::Copy, Call::Fill] {
        let tally = rig.zeros(1).await;
        rig.gpu.controls().fail_next(call);
        assert_fails!(
            rig.stream.launch_parent(&parent, 1, (&tally, 9)).await,
            Driver
        );
        assert_eq!(rig.tally(&parent, one_thread(), 9).await?, 9);
    }
    let too_large = parent.with_queue_bytes(3 << 20);
    let tally = rig.zeros(1).await;
    rig.gpu.controls().set_out_of_memory(true);
    assert_fails!(
        rig.stream.launch_parent(&too_large, 1, (&tally, 9)).await,
        OutOfMemory
    );
    Ok(())
}

#[tokio::test]
async fn steady_launches_allocate_nothing_from_the_driver() -> Result<()> {
    let rig = Rig::on(support::simulated(Device::builder()).await).await;
    let (parent, tally) = (rig.parent::<Tally>("loop"), rig.zeros(1).await);
    let launch = |n| {
        rig.stream
            .launch_parent(&parent, Shape::new(1, 64), (&tally, n))
    };
    launch(100).await?;
    let allocations = rig.gpu.controls().driver_allocations();
    for n in 90..100 {
        launch(n).await?;
    }
    assert_eq!(rig.gpu.controls().driver_allocations(), allocations);
    Ok(())
}
