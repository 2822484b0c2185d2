//! One function, written against `Enqueue`, on a stream, in a scope and in a recording.

use async_hip::testing::Call;
use async_hip::{
    Arguments, Buffer, Child, Device, Enqueue, FillNode, GraphBuilder, Op, Result, Scope, Stream,
};

use crate::rig::Rig;
use crate::support;

/// Turns `[1, 2]` into `[4178, 4278]`. Every step needs the one before it.
fn forward(
    queue: &mut impl Enqueue,
    rig: &Rig,
    [input, scratch, output]: &mut [Buffer<u32>; 3],
) -> Result<()> {
    queue.enqueue_fill(output, 40)?;
    queue.enqueue_launch(&rig.add, 2, (input, output, scratch))?;
    queue.enqueue_copy(output, scratch)?;
    queue.enqueue_launch(&rig.append, 2, (output, 7))?;
    let append = rig.module.untyped_kernel("append")?;
    let arguments = Arguments::new().pointer_mut(output).value(2_usize);
    // SAFETY: `append` stays within the two elements of `output`.
    unsafe { queue.enqueue_launch_untyped(&append, 2, &arguments.value(8_u32)) }
}

async fn buffers(rig: &Rig) -> [Buffer<u32>; 3] {
    let zeros = || rig.upload(&[0, 0]);
    [rig.upload(&[1, 2]).await, zeros().await, zeros().await]
}

#[tokio::test]
async fn all_three_give_the_same_result() -> Result<()> {
    let rig = Rig::new().await;
    let mut streamed = buffers(&rig).await;
    forward(&mut rig.gpu.stream(), &rig, &mut streamed)?;

    let mut scoped = buffers(&rig).await;
    (rig.gpu
        .scope(async |mut s| forward(&mut s, &rig, &mut scoped)))
    .await?;

    let mut held = buffers(&rig).await;
    let after_the_host = rig.gpu.scope(async |s| {
        let approval = s.spawn(async { Ok(()) });
        forward(&mut s.after(&approval), &rig, &mut held)
    });
    after_the_host.await?;

    let (mut replayed, mut recording) = (buffers(&rig).await, rig.gpu.record());
    forward(&mut recording, &rig, &mut replayed)?;
    assert_eq!(rig.read(&replayed[2]).await, [0, 0]);
    rig.stream.replay(&recording.build().await?).await?;

    for [_, _, output] in [streamed, scoped, held, replayed] {
        assert_eq!(rig.read(&output).await, [4178, 4278]);
    }
    Ok(())
}

/// `other` is a rig on another device.
async fn assert_refusals(queue: &mut impl Enqueue, rig: &Rig, other: &Rig, data: &mut Buffer<u32>) {
    let (long, mut foreign) = (rig.upload(&[0, 0]).await, other.upload(&[0]).await);
    let also_foreign = other.upload(&[0]).await;
    assert_fails!(queue.enqueue_copy(data, &long), LengthMismatch);
    assert_fails!(queue.enqueue_copy(&mut foreign, &also_foreign), WrongDevice);
    assert_fails!(queue.enqueue_fill(&mut foreign, 1), WrongDevice);
    let launch = queue.enqueue_launch(&other.append, 1, (&mut foreign, 1));
    assert_fails!(launch, WrongDevice);
    let launch = queue.enqueue_launch(&rig.append, 1, (&mut foreign, 1));
    assert_fails!(launch, WrongDevice);
}

#[tokio::test]
async fn a_refusal_comes_at_once_and_touches_nothing() -> Result<()> {
    let (rig, other) = (Rig::new().await, Rig::simulated().await);
    let mut data = rig.upload(&[5]).await;

    let mut stream = rig.gpu.stream();
    assert_refusals(&mut stream, &rig, &other, &mut data).await;
    stream.synchronize().await?;

    let mut recording = rig.gpu.record();
    assert_refusals(&mut recording, &rig, &other, &mut data).await;
    stream.replay(&recording.build().await?).await?;

    for is_held in [false, true] {
        let mut has_checked = false;
        let scope = rig.gpu.scope(async |s| {
            // Keeps the body from being dropped at the first refusal.
            assert!(!s.is_cancelled());
            let latch = s.latch();
            let mut s = s.after_all(is_held.then_some(&latch));
            assert_refusals(&mut s, &rig, &other, &mut data).await;
            assert_fails!(s.enqueue_fill(&mut data, 1), Cancelled);
            has_checked = true;
            Ok(())
        });
        assert_fails!(scope.await, LengthMismatch);
        assert!(has_checked);
    }
    assert_eq!(rig.read(&data).await, [5]);
    rig.gpu.synchronize().await
}

#[tokio::test]
async fn a_scope_that_has_ended_refuses_once() -> Result<()> {
    let rig = Rig::new().await;
    let mut data = rig.upload(&[5]).await;
    let mut ended = rig.gpu.scope(async |s| Ok(s.to_static())).await?;
    assert_fails!(ended.enqueue_fill(&mut data, 1), ScopeEnded);
    rig.gpu.synchronize().await
}

#[tokio::test]
async fn a_device_that_is_shut_down_refuses_a_scopes_call_at_once() -> Result<()> {
    let gpu = support::simulated(Device::builder()).await;
    let mut data = gpu.stream().zeros(1).await?;
    gpu.shutdown(std::time::Duration::from_secs(100)).await?;
    let scope = gpu.scope(async |mut s| {
        assert_fails!(s.enqueue_fill(&mut data, 1), ShutDown);
        Ok(())
    });
    assert_fails!(scope.await, ShutDown);
    Ok(())
}

#[tokio::test]
async fn a_later_failure_poisons_the_output_and_is_returned() -> Result<()> {
    let rig = Rig::simulated().await;
    let fail_next = |call| rig.gpu.controls().fail_next(call);

    let (mut streamed, mut stream) = (buffers(&rig).await, rig.gpu.stream());
    fail_next(Call::Launch);
    forward(&mut stream, &rig, &mut streamed)?;
    assert_fails!(stream.synchronize().await, Driver, "Launch");

    let mut scoped = buffers(&rig).await;
    fail_next(Call::Launch);
    let scope = rig.gpu.scope(async |s| {
        let latch = s.latch();
        forward(&mut s.after(&latch), &rig, &mut scoped).unwrap();
        latch.release();
        Ok(())
    });
    assert!(scope.await.unwrap_err().to_string().contains("Launch"));

    let (mut replayed, mut recording) = (buffers(&rig).await, rig.gpu.record());
    forward(&mut recording, &rig, &mut replayed)?;
    let graph = recording.build().await?;
    fail_next(Call::LaunchGraph);
    assert_fails!(stream.replay(&graph).await, Driver, "LaunchGraph");

    for [_, _, output] in [streamed, scoped, replayed] {
        assert_fails!(stream.download(&output).await, Poisoned, "Launch");
    }
    Ok(())
}

/// The type annotations are the test: with the trait imported, each call is still the type's own.
#[tokio::test]
async fn the_trait_hides_no_method_of_the_three_types() -> Result<()> {
    let rig = Rig::new().await;
    let mut data = rig.upload(&[0]).await;

    let stream: &mut Stream = &mut rig.gpu.stream();
    let fill: Op<()> = stream.fill(&mut data, 1);
    let launch: Op<()> = stream.launch(&rig.append, 1, (&mut data, 2));
    fill.await.and(launch.await)?;

    let scope = rig.gpu.scope(async |mut s| {
        let s: &mut Scope<'_> = &mut s;
        let launch: Child<()> = s.launch(&rig.append, 1, (&mut data, 3));
        let shared: &Scope<'_> = s;
        let next: Child<()> = shared.launch(&rig.append, 1, (&mut data, 4));
        launch.await.and(next.await)
    });
    scope.await?;

    let recording: &mut GraphBuilder = &mut rig.gpu.record();
    let _: FillNode = recording.fill(&mut data, 0)?;
    assert_eq!(rig.read(&data).await, [1234]);
    Ok(())
}
