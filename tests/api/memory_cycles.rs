//! Closures and CPU tasks that wait for memory which is itself waiting for them.

use std::sync::Arc;
use std::time::Duration;

use async_hip::{Buffer, Device, Graph, GraphBuilder, Op, Out, Result, Routine};
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::BoxFuture;
use tokio::sync::{Mutex, oneshot};

use crate::rig::Rig;
use crate::routes::Shifts;
use crate::support;

const LIMIT: usize = 8 << 20;
/// Two allocations of this size do not fit.
const LARGE: usize = 5 << 20;
const REFUSAL: &str = "cannot wait for dropped buffers";

type Work = BoxFuture<'static, Result<()>>;

#[derive(Clone, Copy, Debug)]
enum Code {
    Closure,
    BlockingTask,
    AsyncTask,
}

const CODES: [Code; 3] = [Code::Closure, Code::BlockingTask, Code::AsyncTask];

async fn small_rig() -> (Rig, Shifts) {
    let settings = Device::builder().memory_limit(LIMIT);
    let rig = Rig::on(support::device_with(settings).await).await;
    let shifts = Shifts::new(&rig).await;
    (rig, shifts)
}

/// Queues `code` on the rig's stream, with `output`. It awaits the work that it is then sent.
fn start(
    (rig, shifts): &(Rig, Shifts),
    code: Code,
    output: &mut Buffer<u32>,
) -> (Op<()>, oneshot::Sender<Work>) {
    let (sender, receiver) = oneshot::channel::<Work>();
    let receiver = Arc::new(Mutex::new(receiver));
    let run = move || {
        let receiver = receiver.clone();
        async move { Ok((&mut *receiver.lock().await).await?.await?) }
    };
    let parent = shifts.parent.clone();
    let parent = match code {
        Code::Closure => {
            let routine = Routine::<(Out<[u32]>,)>::new("holder");
            let routine = routine.with_closure("rust", move |_| block_on(run()));
            return (rig.stream.call(&routine, 1, (output,)), sender);
        }
        Code::BlockingTask => parent.with_closure("peek", move |()| block_on(run())),
        Code::AsyncTask => parent.with_async("peek", move |()| run()),
    };
    let nothing = rig.gpu.scratch(0).unwrap();
    let call = (rig.stream).launch_parent(&parent.unwrap(), 1, (&nothing, output, 0));
    (call, sender)
}

/// Like [`start`], and leaves a large dropped buffer that is in use until the code has ended.
async fn start_before_drop(
    both: &(Rig, Shifts),
    code: Code,
) -> Result<(Op<()>, oneshot::Sender<Work>)> {
    let rig = &both.0;
    let mut dropped = rig.stream.zeros(LARGE / 4).await?;
    if matches!(code, Code::Closure) {
        return Ok(start(both, code, &mut dropped));
    }
    // A parent's own buffers count as live, so the use is queued behind it.
    let started = start(both, code, &mut rig.upload(&[0]).await);
    rig.stream.fill(&mut dropped, 1).detach()?;
    Ok(started)
}

/// Runs each kind of code ahead of a dropped buffer's last use. `prepare` runs outside that
/// code, with a small buffer that has its memory, and returns what the code awaits.
async fn assert_refused(prepare: impl Fn(&Rig, Buffer<u32>) -> Result<Work>) -> Result<()> {
    let both = small_rig().await;
    let rig = &both.0;
    for code in CODES {
        let small = rig.upload(&[0]).await;
        let (call, sender) = start_before_drop(&both, code).await?;
        assert!(sender.send(prepare(rig, small)?).is_ok());
        let outcome = tokio::time::timeout(Duration::from_secs(30), call).await;
        let outcome = outcome.unwrap_or_else(|_| panic!("{code:?} hangs"));
        assert_fails!(outcome, ClosureFailed, REFUSAL);
    }
    rig.assert_works().await;
    Ok(())
}

/// Queues a copy into `small` from a buffer that has to wait for its memory.
fn copy_from_late(rig: &Rig, small: &mut Buffer<u32>) -> Result<Op<()>> {
    let stream = rig.gpu.stream();
    let late = stream.enqueue_zeros(LARGE / 4)?;
    Ok(stream.copy(small, &late.slice(..1)?))
}

#[tokio::test]
async fn building_a_graph_on_such_memory() -> Result<()> {
    assert_refused(|rig, _| {
        let mut recording = rig.gpu.record();
        recording.fill(&mut rig.gpu.scratch::<u8>(LARGE)?, 1)?;
        Ok(async { recording.build().await.map(drop) }.boxed())
    })
    .await
}

#[tokio::test]
async fn awaiting_a_build_that_other_code_began() -> Result<()> {
    assert_refused(|rig, _| {
        let mut recording = rig.gpu.record();
        recording.fill(&mut rig.gpu.scratch::<u8>(LARGE)?, 1)?;
        Ok(recording.build().event().boxed())
    })
    .await
}

#[tokio::test]
async fn reading_data_that_comes_from_it() -> Result<()> {
    assert_refused(|rig, mut small| {
        copy_from_late(rig, &mut small)?.detach()?;
        let stream = rig.gpu.stream();
        Ok(async move { stream.download(&small).await.map(drop) }.boxed())
    })
    .await
}

#[tokio::test]
async fn reading_such_data_in_a_scope() -> Result<()> {
    assert_refused(|rig, mut small| {
        copy_from_late(rig, &mut small)?.detach()?;
        let gpu = Device::clone(&rig.gpu);
        let read = async move {
            let scope = gpu.scope(async |s| s.download(&small).await.map(drop));
            scope.await
        };
        Ok(read.boxed())
    })
    .await
}

#[tokio::test]
async fn leaving_the_read_for_the_scope_to_await() -> Result<()> {
    assert_refused(|rig, mut small| {
        copy_from_late(rig, &mut small)?.detach()?;
        let gpu = Device::clone(&rig.gpu);
        let read = async move {
            let scope = gpu.scope(async |s| {
                drop(s.download(&small));
                Ok(())
            });
            scope.await
        };
        Ok(read.boxed())
    })
    .await
}

#[tokio::test]
async fn awaiting_a_child_that_another_scope_has_held_back() -> Result<()> {
    assert_refused(|rig, mut small| {
        copy_from_late(rig, &mut small)?.detach()?;
        let (gpu, (sender, receiver)) = (Device::clone(&rig.gpu), oneshot::channel());
        tokio::spawn(async move {
            let scope = gpu.scope(async move |s| -> Result<()> {
                let latch = s.latch();
                let child = s.after(&latch).download(&small);
                latch.release();
                assert!(sender.send(child).is_ok());
                Ok(())
            });
            scope.await
        });
        Ok(async { receiver.await.unwrap().await.map(drop) }.boxed())
    })
    .await
}

#[tokio::test]
async fn awaiting_the_end_of_a_chain_of_streams() -> Result<()> {
    assert_refused(|rig, mut small| {
        let mut last = copy_from_late(rig, &mut small)?.event();
        for _ in 0..5 {
            last = rig.gpu.stream().wait_for(&last).event();
        }
        Ok(last.boxed())
    })
    .await
}

#[tokio::test]
async fn queueing_behind_a_pending_zeros() -> Result<()> {
    assert_refused(|rig, mut small| {
        let stream = rig.gpu.stream();
        let zeros = stream.zeros::<u8>(LARGE);
        let work = async move {
            // The fill needs only its place on the stream, so it succeeds.
            stream.fill(&mut small, 1).await.unwrap();
            zeros.await.map(drop)
        };
        Ok(work.boxed())
    })
    .await
}

#[tokio::test]
async fn a_cpu_task_that_queues_such_work_without_awaiting_it() -> Result<()> {
    let both = small_rig().await;
    let (rig, stream) = (&both.0, both.0.gpu.stream());
    let mut small = rig.upload(&[0]).await;
    let (call, sender) = start_before_drop(&both, Code::AsyncTask).await?;
    let zeros = stream.zeros::<u8>(LARGE);
    let work = async move { stream.fill(&mut small, 1).detach() };
    assert!(sender.send(work.boxed()).is_ok());
    let outcome = tokio::time::timeout(Duration::from_secs(30), call).await;
    outcome.expect("the parent hangs")?;
    assert_fails!(zeros.await, OutOfMemory, REFUSAL);
    Ok(())
}

#[tokio::test]
async fn an_allocation_that_the_code_does_not_need_goes_on_waiting() -> Result<()> {
    let both = small_rig().await;
    let rig = &both.0;
    for code in CODES {
        let mut small = rig.upload(&[0]).await;
        let (stream, gate) = rig.backlogged_stream().await;
        let fill = stream.fill(&mut small, 1);
        let (call, sender) = start_before_drop(&both, code).await?;
        // It is behind what the code awaits, on the same stream.
        let zeros = stream.zeros::<u8>(LARGE);
        assert!(sender.send(fill.boxed()).is_ok());
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert!(!zeros.is_finished(), "{code:?}");
        gate.open().await;
        call.await?;
        zeros.await?;
    }
    Ok(())
}

/// Like [`assert_refused`], for pinned memory that an upload behind the code has. `prepare` gets a
/// recording of a large download, and a graph of the same.
async fn assert_pinned_refused(prepare: impl Fn(&Rig, GraphBuilder, &Graph) -> Work) -> Result<()> {
    let settings = Device::builder().pinned_limit(LIMIT);
    let rig = Rig::on(support::device_with(settings).await).await;
    let shifts = Shifts::new(&rig).await;
    let both = (rig, shifts);
    let rig = &both.0;
    let source = rig.stream.zeros::<u8>(LARGE).await?;
    let mut target = rig.stream.zeros::<u8>(LARGE).await?;
    let record = || {
        let mut recording = rig.gpu.record();
        recording.download(&source).map(|_| recording)
    };
    let graph = record()?.build().await?;
    for code in CODES {
        let (mut small, dropped) = (rig.upload(&[0]).await, rig.gpu.pinned(LARGE).await?);
        let (call, sender) = start(&both, code, &mut small);
        rig.stream.upload_into(&mut target, dropped).detach()?;
        assert!(sender.send(prepare(rig, record()?, &graph)).is_ok());
        let outcome = tokio::time::timeout(Duration::from_secs(30), call).await;
        let outcome = outcome.unwrap_or_else(|_| panic!("{code:?} hangs"));
        assert_fails!(outcome, ClosureFailed, REFUSAL);
    }
    Ok(())
}

#[tokio::test]
async fn awaiting_pinned_memory_that_other_code_asked_for() -> Result<()> {
    assert_pinned_refused(|rig, _, _| rig.gpu.pinned::<u8>(LARGE).event().boxed()).await
}

#[tokio::test]
async fn building_a_graph_whose_download_needs_pinned_memory() -> Result<()> {
    assert_pinned_refused(|_, recording, _| async { recording.build().await.map(drop) }.boxed())
        .await
}

#[tokio::test]
async fn awaiting_a_replay_whose_download_needs_pinned_memory() -> Result<()> {
    assert_pinned_refused(|rig, _, graph| rig.gpu.stream().replay(graph).event().boxed()).await
}
