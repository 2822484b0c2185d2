//! What may cross threads and tasks. These fail by not compiling.

use std::fmt::Debug;

use async_hip::*;

use crate::rig::{Add, Rig};
use crate::support;

type BoxedError = Box<dyn std::error::Error + Send + Sync>;

macro_rules! assert_each {
    ($check:ident: $($type:ty),+ $(,)?) => {
        $($check::<$type>();)+
    };
}

fn is_portable<T: Send + Sync + Unpin + Debug + 'static>() {}
fn is_shareable<T: Send + Sync + Unpin + Debug + Clone + 'static>() {}
fn is_future<T: Future + Send + Sync + Unpin + Debug + 'static>() {}
fn is_error<T: std::error::Error + Send + Sync + 'static>() {}
fn is_send(_: impl Future + Send) {}
fn can_be_spawned(_: impl Future + Send + 'static) {}

#[test]
fn handles_and_descriptions_are_cloned_across_threads() {
    assert_each!(is_shareable: Device, DeviceBuilder, Selector, Stream, Admission, Permit);
    assert_each!(is_shareable: Backend, DeviceId, DeviceInfo, Limits, MemoryUsage, PoolUsage);
    assert_each!(is_shareable: Polling, Priority, Timing, Error, ClosureError, Metrics);
    assert_each!(is_shareable: DevicePtr, RawStream, RawEvent);
    assert_each!(is_shareable: Source, Precompiled, Module, UntypedKernel, Shape, Dim3);
    assert_each!(is_shareable: Kernel<Add>, Routine<Add>, Task<Add>, Parent<Add>, TaskQueue);
    assert_each!(is_shareable: Scope<'static>, Scope<'static, BoxedError>, ScopeOptions);
    assert_each!(is_shareable: LaunchNode, CopyNode, FillNode, UploadNode, DownloadNode<f32>);
    assert_each!(is_shareable: Event, Token, View<'static, f32>, HostRange<Vec<f32>>);
    assert_each!(is_shareable: testing::SimulatedDevice, testing::Call);
}

#[test]
fn owners_move_across_threads() {
    assert_each!(is_portable: Buffer<f32>, PinnedBuffer<f32>, Global<f32>, Downloads);
    assert_each!(is_portable: &DeviceSlice<f32>, ViewMut<'static, f32>, Arguments<'static>);
    assert_each!(is_portable: Graph, GraphBuilder, Latch, testing::Gate, Timeline, Uses<'static>);
    assert_each!(is_portable: In<[f32]>, Out<[f32]>, Atomic<[f32]>, TransferError<Vec<f32>>);
    assert_each!(is_portable: WriteOnly<[f32]>, Optional<In<[f32]>>);
}

#[test]
fn named_futures_borrow_nothing() {
    assert_each!(is_future: Op<()>, Op<Device>, Op<Vec<DeviceInfo>>, Op<Module>, Op<Precompiled>);
    assert_each!(is_future: Op<Buffer<f32>>, Op<PinnedBuffer<f32>>, Op<Graph>, Op<Downloads>);
    assert_each!(is_future: Op<RawStream>);
    assert_each!(is_future: Transfer<Vec<f32>>, Transfer<PinnedBuffer<f32>>, Event, Token);
    assert_each!(is_future: Child<()>, Child<Vec<f32>, TransferError<Vec<f32>>>);
}

#[tokio::test]
async fn unnamed_futures_are_send() {
    let gpu = support::device().await;
    let (stream, admission) = (gpu.stream(), gpu.admission(1, 1));
    let mut buffer = stream.zeros::<u8>(1).await.unwrap();
    is_send(gpu.probe());
    is_send(stream.ready());
    is_send(gpu.task_queue().ready());
    is_send(admission.acquire(1, 1));
    is_send(stream.upload_borrowed(&mut buffer, &[1]));
    is_send(stream.download_borrowed(&buffer, &mut [1]));
    can_be_spawned(gpu.failed());
    can_be_spawned(testing::SimulatedDevice::open(Device::builder()));

    let options = ScopeOptions::new;
    let own_error = async |_| Ok::<_, BoxedError>(());
    can_be_spawned(gpu.scope(async |s| s.ready().await));
    can_be_spawned(gpu.scope_with(options(), async |s| s.ready().await));
    can_be_spawned(gpu.try_scope(own_error));
    can_be_spawned(gpu.try_scope_with(options(), own_error));
    let scope = gpu.scope(async |s| {
        is_send(s.ready());
        can_be_spawned(s.cancelled());
        Ok(())
    });
    scope.await.unwrap();
}

#[test]
fn iterators_can_be_held_across_an_await() {
    fn is_send_and_sync<T: Send + Sync>(_: T) {}
    let _ = |slice: &mut DeviceSlice<f32>| is_send_and_sync(slice.chunks_mut(1));
    is_send_and_sync(Routine::<Add>::new("add").labels());
}

#[test]
fn errors_can_be_boxed() {
    is_error::<Error>();
    is_error::<TransferError<PinnedBuffer<f32>>>();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_task_that_holds_views_and_borrowed_copies_can_be_spawned() {
    let rig = Rig::new().await;
    let (stream, append) = (rig.gpu.stream(), rig.append.clone());
    let task = tokio::spawn(async move {
        let (mut data, mut host) = (stream.zeros(3).await?, [1, 2]);
        let mut tail = data.slice_mut(1..)?;
        stream.ready().await?;
        stream.upload_borrowed(&mut tail, &host).await?;
        stream.launch(&append, 2, (&mut tail, 5)).await?;
        stream.download_borrowed(&tail, &mut host).await?;
        Ok::<_, Error>(host)
    });
    assert_eq!(task.await.unwrap().unwrap(), [15, 25]);
}
