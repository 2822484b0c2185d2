//! What may cross threads and tasks. These fail by not compiling.

use async_hip::*;

use crate::rig::{Add, Rig};

fn is_portable<T: Send + Sync + Unpin + 'static>() {}
fn is_shareable<T: Send + Sync + Unpin + Clone + 'static>() {}
fn is_error<T: std::error::Error + Send + Sync + 'static>() {}

#[test]
fn handles_and_descriptions_are_cloned_across_threads() {
    is_shareable::<(Device, DeviceBuilder, Selector, Stream, Event, Admission)>();
    is_shareable::<(Module, Kernel<Add>, UntypedKernel, Source, Shape, Dim3)>();
    is_shareable::<(
        Backend,
        DeviceId,
        DeviceInfo,
        Limits,
        MemoryUsage,
        PoolUsage,
    )>();
    is_shareable::<(Task<Add>, Parent<Add>)>();
    is_shareable::<(Polling, DevicePtr, RawStream, Error, View<'static, f32>)>();
}

#[test]
fn memory_and_futures_move_across_threads() {
    is_portable::<(Buffer<f32>, PinnedBuffer<f32>, Global<f32>, Permit)>();
    is_portable::<(&DeviceSlice<f32>, ViewMut<'static, f32>, Arguments<'static>)>();
    is_portable::<(Op<()>, Op<Buffer<f32>>, Op<Module>, Op<Device>)>();
    is_portable::<(Transfer<Vec<f32>>, Transfer<PinnedBuffer<f32>>)>();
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
