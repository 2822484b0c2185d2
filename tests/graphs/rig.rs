//! A device with the suite's kernels loaded.

use async_hip::{
    Atomic, Buffer, Device, DeviceSlice, Graph, In, Kernel, LaunchNode, Out, PinnedBuffer, Result,
    Stream,
};
use bytemuck::Pod;

use crate::support::{self, Fixture, Gate};

pub const SOURCE: &str = include_str!("../kernels/graphs.hip");
pub const MIB: usize = 1 << 20;

pub type Mix = (In<[u32]>, Out<[u32]>, u32);

pub struct Rig {
    pub stream: Stream,
    pub mix: Kernel<Mix>,
    pub append: Kernel<(Out<[u32]>, u32)>,
    pub count: Kernel<(Atomic<[u32]>, u32)>,
    /// Last, so that the next test gets a GPU only after the rest is dropped.
    pub gpu: Fixture,
}

impl Rig {
    pub async fn new() -> Result<Self> {
        Self::on(support::device().await).await
    }

    pub async fn simulated() -> Result<Self> {
        Self::on(support::simulated(Device::builder()).await).await
    }

    pub async fn on(gpu: Fixture) -> Result<Self> {
        let module = gpu.module(SOURCE).await;
        // SAFETY: these stay within their slices, and use them as declared.
        let rig = unsafe {
            Self {
                mix: module.kernel("mix")?,
                append: module.kernel("append")?,
                count: module.kernel("count")?,
                stream: gpu.stream(),
                gpu,
            }
        };
        // A kernel's first launch may wait for the whole device, and so for a test's gate.
        let (a, mut b) = (rig.zeros(1).await?, rig.zeros(1).await?);
        rig.stream.launch(&rig.mix, 1, (&a, &mut b, 0)).await?;
        rig.stream.launch(&rig.append, 1, (&mut b, 0)).await?;
        rig.stream.launch(&rig.count, 1, (&b, 0)).await?;
        Ok(rig)
    }

    pub async fn zeros(&self, len: usize) -> Result<Buffer<u32>> {
        self.stream.zeros(len).await
    }

    pub async fn read<T: Pod + Send + Sync>(&self, slice: &DeviceSlice<T>) -> Vec<T> {
        self.stream.download(slice).await.unwrap()
    }

    pub async fn pinned(&self, values: &[u32]) -> Result<PinnedBuffer<u32>> {
        let mut pinned = self.gpu.pinned(values.len()).await?;
        pinned.copy_from_slice(values);
        Ok(pinned)
    }

    /// A graph that appends `digit` to each element. It has run once, with a zero.
    pub async fn appender(
        &self,
        data: &mut DeviceSlice<u32>,
        digit: u32,
    ) -> Result<(Graph, LaunchNode)> {
        let mut recording = self.gpu.record();
        let node = recording.launch(&self.append, data.len(), (data, 0))?;
        let mut graph = recording.build().await?;
        self.stream.replay(&graph).await?;
        graph.set_launch(&node, &self.append, data.len(), (data, digit))?;
        Ok((graph, node))
    }

    /// A new stream that is held up.
    pub async fn gated_stream(&self) -> (Stream, Gate) {
        let stream = self.gpu.stream();
        let gate = self.gpu.gate(&stream).await;
        gate.reached().await;
        (stream, gate)
    }

    /// A new stream whose operations stay in the backlog until the gate opens: a large copy of
    /// ordinary memory waits on the host for what is before it.
    pub async fn backlogged_stream(&self) -> Result<(Stream, Gate)> {
        let large = self.stream.zeros::<u8>(MIB).await?;
        let (stream, gate) = self.gated_stream().await;
        stream.download(&large).detach()?;
        Ok((stream, gate))
    }

    /// Poisons `slice` with a fill that is withdrawn.
    pub async fn poison(&self, slice: &mut DeviceSlice<u32>) -> Result<()> {
        let (stream, gate) = self.backlogged_stream().await?;
        let fill = stream.fill(slice, 999);
        assert!(fill.abort());
        gate.open().await;
        assert_fails!(fill.await, Cancelled);
        Ok(())
    }
}
