//! A device with the suite's kernels loaded.

use async_hip::{Atomic, Buffer, Device, DeviceSlice, In, Kernel, Module, Op, Out, Shape, Stream};
use bytemuck::Pod;

use crate::support::{self, Fixture, Gate};

pub const SOURCE: &str = include_str!("../kernels/api.hip");

pub type Add = (In<[u32]>, In<[u32]>, Out<[u32]>);
pub type Append = (Out<[u32]>, u32);

pub struct Rig {
    pub stream: Stream,
    pub module: Module,
    pub add: Kernel<Add>,
    pub append: Kernel<Append>,
    pub count: Kernel<(Atomic<[u32]>,)>,
    /// Last, so that the next test gets a GPU only after the rest is dropped.
    pub gpu: Fixture,
}

impl Rig {
    pub async fn new() -> Self {
        Self::on(support::device().await).await
    }

    pub async fn simulated() -> Self {
        Self::on(support::simulated(Device::builder()).await).await
    }

    pub async fn on(gpu: Fixture) -> Self {
        let module = gpu.module(SOURCE).await;
        // SAFETY: these three stay within their slices, and use them as declared.
        let rig = unsafe {
            Self {
                add: module.kernel("add").unwrap(),
                append: module.kernel("append").unwrap(),
                count: module.kernel("count").unwrap(),
                stream: gpu.stream(),
                module,
                gpu,
            }
        };
        // A kernel's first launch may wait for the whole device, and so for a test's gate.
        rig.assert_works().await;
        rig
    }

    /// Runs an upload, each kernel and a download.
    pub async fn assert_works(&self) {
        let stream = &self.stream;
        let (terms, mut sum) = (self.upload(&[2]).await, self.upload(&[0]).await);
        stream
            .launch(&self.add, 1, (&terms, &terms, &mut sum))
            .await
            .unwrap();
        self.append_on(stream, &mut sum, 1).await.unwrap();
        let one_thread = Shape::new(1, 1);
        stream
            .launch(&self.count, one_thread, (&sum,))
            .await
            .unwrap();
        assert_eq!(self.read(&sum).await, [42]);
    }

    pub async fn upload(&self, values: &[u32]) -> Buffer<u32> {
        self.stream.upload(values.to_vec()).await.unwrap()
    }

    pub async fn read<T: Pod + Send + Sync>(&self, slice: &DeviceSlice<T>) -> Vec<T> {
        self.stream.download(slice).await.unwrap()
    }

    pub fn append_on(&self, stream: &Stream, data: &mut DeviceSlice<u32>, digit: u32) -> Op<()> {
        stream.launch(&self.append, data.len(), (data, digit))
    }

    /// A new stream that is held up.
    pub async fn gated_stream(&self) -> (Stream, Gate) {
        let stream = self.gpu.stream();
        let gate = self.gpu.gate(&stream).await;
        gate.reached().await;
        (stream, gate)
    }

    /// A new stream whose operations stay in the backlog, where they can be aborted, until the
    /// gate opens: a large copy of ordinary memory waits on the host for what is before it.
    pub async fn backlogged_stream(&self) -> (Stream, Gate) {
        let large = self.stream.zeros::<u8>(1 << 20).await.unwrap();
        let (stream, gate) = self.gated_stream().await;
        stream.download(&large).detach().unwrap();
        (stream, gate)
    }

    /// Poisons `slice` with a fill that is withdrawn.
    pub async fn poison(&self, slice: &mut DeviceSlice<u32>) {
        let (stream, gate) = self.backlogged_stream().await;
        let fill = stream.fill(slice, 999);
        assert!(fill.abort());
        gate.open().await;
        assert_fails!(fill.await, Cancelled, "cancelled");
    }
}
