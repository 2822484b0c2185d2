//! Recording a graph.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use parking_lot::Mutex;

use super::Graph;
use super::action::Recorded;
use super::blueprint::ReplayBlueprint;
use super::draft::{Draft, Snapshot};
use super::handle::{
    CopyNode, DownloadNode, FillNode, GraphId, LaunchNode, Node, NodeId, UploadNode,
};
use super::wiring::Stated;
use crate::completion::{self, Completion, Op, Promise};
use crate::device::{Device, Owner};
use crate::error::{Error, Result};
use crate::kernel::{Arguments, Kernel, LaunchShape, PreparedLaunch, Signature, UntypedKernel};
use crate::memory::{DeviceSlice, PinnedBuffer};
use crate::runtime::{Arrival, GraphCache};
use crate::stream::{Enqueue, Sealed};

/// How many graphs the driver has for one recording: one runs, one is queued behind it, and one is
/// being updated.
const MOST_INSTANCES: usize = 3;

/// A [`Graph`] that is being recorded. It comes from [`Device::record`], and runs nothing.
///
/// A node follows the earlier ones whose use of memory conflicts with its own, by the rules that
/// order streams. Others may run side by side. A refused call records nothing.
///
/// See [`Graph`] for an example.
#[must_use = "nothing runs until the graph is built and replayed"]
pub struct GraphBuilder {
    id: GraphId,
    device: Device,
    nodes: Vec<Recorded>,
    stated: Stated,
}

impl Device {
    /// Starts to record a graph. See [`Graph`] for an example.
    pub fn record(&self) -> GraphBuilder {
        GraphBuilder {
            id: GraphId::new(),
            device: self.clone(),
            nodes: Vec::new(),
            stated: Stated::default(),
        }
    }
}

impl GraphBuilder {
    /// Makes every node follow the one before it, as on a stream.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let stream = gpu.stream();
    /// let (mut a, mut b) = (stream.zeros(2).await?, stream.zeros(2).await?);
    /// let mut recording = gpu.record().ordered();
    /// recording.fill(&mut a, 1)?;
    /// recording.fill(&mut b, 2)?; // Starts when the first fill has ended.
    /// stream.replay(&recording.build().await?).await?;
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn ordered(mut self) -> Self {
        self.stated.is_sequence = true;
        self
    }

    /// Records a launch. See [`Graph::set_launch`] for an example.
    ///
    /// # Errors
    ///
    /// [`LaunchShape`](Error::LaunchShape), [`CheckFailed`](Error::CheckFailed),
    /// [`Overlap`](Error::Overlap) and [`WrongDevice`](Error::WrongDevice).
    pub fn launch<'a, S: Signature>(
        &mut self,
        kernel: &'a Kernel<S>,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
    ) -> Result<LaunchNode> {
        let launch = PreparedLaunch::typed(kernel, shape, arguments)?;
        Ok(LaunchNode(
            self.push(Recorded::launch(self.device.engine(), launch)?),
        ))
    }

    /// Records a launch of a kernel with no signature. See [`Graph::set_launch_untyped`] for an
    /// example.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch_untyped`](crate::Stream::launch_untyped), at every replay.
    ///
    /// # Errors
    ///
    /// [`Signature`](Error::Signature), and those of [`launch`](Self::launch).
    pub unsafe fn launch_untyped<'a>(
        &mut self,
        kernel: &'a UntypedKernel,
        shape: impl LaunchShape,
        arguments: &Arguments<'a>,
    ) -> Result<LaunchNode> {
        // SAFETY: the caller's promise.
        let launch = unsafe { PreparedLaunch::untyped(kernel, shape, arguments) }?;
        Ok(LaunchNode(
            self.push(Recorded::launch(self.device.engine(), launch)?),
        ))
    }

    /// Records a copy within the device. See [`Graph::set_copy`] for an example.
    ///
    /// # Errors
    ///
    /// [`LengthMismatch`](Error::LengthMismatch), [`Overlap`](Error::Overlap) and
    /// [`WrongDevice`](Error::WrongDevice).
    pub fn copy<T: Pod>(
        &mut self,
        into: &mut DeviceSlice<T>,
        from: &DeviceSlice<T>,
    ) -> Result<CopyNode> {
        Ok(CopyNode(self.push(Recorded::copy(
            self.device.engine(),
            into,
            from,
        )?)))
    }

    /// Records setting every element of `slice` to `value`. See [`Graph::set_copy`] for an example.
    ///
    /// # Errors
    ///
    /// [`WrongDevice`](Error::WrongDevice).
    pub fn fill<T: Pod>(&mut self, slice: &mut DeviceSlice<T>, value: T) -> Result<FillNode> {
        Ok(FillNode(self.push(Recorded::fill(
            self.device.engine(),
            slice,
            value,
        )?)))
    }

    /// Records a copy from the host. See [`download`](Self::download) for an example.
    ///
    /// `from` is a [`PinnedBuffer`] or an `Arc` of one. The graph and its replays share it, so it
    /// can be written again once it has been [replaced](Graph::set_upload) and those have finished.
    ///
    /// # Errors
    ///
    /// [`LengthMismatch`](Error::LengthMismatch), and [`WrongDevice`](Error::WrongDevice), also
    /// for memory that is pinned for another backend.
    pub fn upload_into<T: Pod + Send + Sync>(
        &mut self,
        into: &mut DeviceSlice<T>,
        from: impl Into<Arc<PinnedBuffer<T>>>,
    ) -> Result<UploadNode> {
        Ok(UploadNode(self.push(Recorded::upload(
            self.device.engine(),
            into,
            from.into(),
        )?)))
    }

    /// Records a copy to the host. Each replay delivers it in a new [`PinnedBuffer`].
    ///
    /// # Errors
    ///
    /// [`WrongDevice`](Error::WrongDevice).
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let stream = gpu.stream();
    /// let mut buffer = stream.zeros::<u8>(3).await?;
    /// let mut recording = gpu.record();
    /// let input = recording.upload_into(&mut buffer, gpu.pinned(3).await?)?;
    /// let output = recording.download(&buffer)?;
    /// let mut graph = recording.build().await?;
    ///
    /// let mut request = gpu.pinned(3).await?;
    /// request.copy_from_slice(b"abc");
    /// graph.set_upload(&input, &mut buffer, request)?;
    /// assert_eq!(*stream.replay(&graph).await?.take(&output)?, *b"abc");
    ///
    /// graph.set_download(&output, &buffer.slice(1..)?)?;
    /// assert_eq!(*stream.replay(&graph).await?.take(&output)?, *b"bc");
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn download<T: Pod>(&mut self, from: &DeviceSlice<T>) -> Result<DownloadNode<T>> {
        let id = self.push(Recorded::download(self.device.engine(), from)?);
        Ok(DownloadNode(id, PhantomData))
    }

    /// Makes `later` follow `earlier`. This is needed only for an order that buffers do not show.
    ///
    /// # Errors
    ///
    /// [`InvalidNode`](Error::InvalidNode), unless both were recorded here, and in that order.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let stream = gpu.stream();
    /// let (mut a, mut b) = (stream.zeros(2).await?, stream.zeros(2).await?);
    /// let mut recording = gpu.record();
    /// let (first, second) = (recording.fill(&mut a, 1)?, recording.fill(&mut b, 2)?);
    /// recording.order(&first, &second)?;
    /// assert!(recording.order(&second, &first).is_err());
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn order(&mut self, earlier: &impl Node, later: &impl Node) -> Result<()> {
        let (earlier, later) = (self.id.index_of(earlier)?, self.id.index_of(later)?);
        if earlier >= later {
            let reason = "a node can follow only one that was recorded before it".to_owned();
            return Err(Error::InvalidNode { reason });
        }
        self.stated.after.entry(later).or_default().push(earlier);
        Ok(())
    }

    /// Makes the graph. That can hold up other work as [loading a module](crate::Module) does, so
    /// build graphs ahead of time. See [`Graph`] for an example.
    ///
    /// # Errors
    ///
    /// [`Driver`](Error::Driver), [`OutOfMemory`](Error::OutOfMemory), or the device's error.
    ///
    /// # Cancelling
    ///
    /// If the future is dropped, so is the graph, once it is made.
    pub fn build(self) -> Op<Graph> {
        Op::attempt(|| {
            self.device.0.group.check_open()?;
            let (promise, op) = Promise::new();
            let engine = self.device.engine().clone();
            let build = op.completion().clone();
            (engine.loader).run(move || self.build_on_loader(promise, &build));
            Ok(op)
        })
    }

    fn push(&mut self, node: Recorded) -> NodeId {
        self.nodes.push(node);
        self.id.node(self.nodes.len() - 1)
    }

    fn build_on_loader(self, promise: Promise<Graph>, build: &Arc<Completion>) {
        let mut draft = Draft::new(self.nodes, self.stated);
        let snapshot = draft.snapshot();
        let graph = Graph {
            id: self.id,
            instances: Arc::new(GraphCache::new(self.device.engine(), MOST_INSTANCES)),
            device: self.device,
            draft: Mutex::new(draft),
        };
        let landing = match snapshot.plan.summary.downloads.allocate(&graph.device) {
            Ok(landing) => landing,
            Err(error) => {
                return promise.keep(move || {
                    drop((graph, snapshot));
                    Err(error)
                });
            }
        };
        // The loader goes on with other work until the memory has come.
        let buffers = snapshot.owners.uses.all.iter();
        let buffers =
            buffers.filter_map(|used| Some(used.region.pending_arrival()?.wait().clone()));
        let landings = landing
            .iter()
            .filter_map(|o| o.allocation().arrival().cloned());
        let arrivals = Vec::from_iter(buffers.chain(landings));
        for arrival in &arrivals {
            Arrival::note_dependent(arrival, build);
        }
        let engine = graph.device.engine().clone();
        completion::when_all_done(arrivals.clone(), move || {
            engine.loader.run(move || {
                promise.keep(move || {
                    arrivals.iter().try_for_each(|arrival| arrival.result())?;
                    instantiate(graph, snapshot, landing)
                });
            });
        });
    }
}

/// This may stall in the driver. Call it once the buffers and the downloads have their memory.
fn instantiate(graph: Graph, snapshot: Snapshot, landing: Option<Owner>) -> Result<Graph> {
    if snapshot.plan.wiring.steps > 0 {
        let blueprint = ReplayBlueprint {
            plan: snapshot.plan,
            landing: landing.map(|owner| owner.allocation().clone()),
        };
        let engine = graph.device.engine();
        // SAFETY: every node was checked to be this device's.
        engine.stalling_call(|driver| unsafe { graph.instances.add(driver, &blueprint) })?;
    }
    Ok(graph)
}

impl Sealed for GraphBuilder {}

impl Enqueue for GraphBuilder {
    fn enqueue_launch<'a, S: Signature>(
        &mut self,
        kernel: &'a Kernel<S>,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
    ) -> Result<()> {
        self.launch(kernel, shape, arguments).map(drop)
    }

    unsafe fn enqueue_launch_untyped<'a>(
        &mut self,
        kernel: &'a UntypedKernel,
        shape: impl LaunchShape,
        arguments: &Arguments<'a>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_untyped(kernel, shape, arguments) }.map(drop)
    }

    fn enqueue_copy<T: Pod>(
        &mut self,
        into: &mut DeviceSlice<T>,
        from: &DeviceSlice<T>,
    ) -> Result<()> {
        self.copy(into, from).map(drop)
    }

    fn enqueue_fill<T: Pod + Send>(&mut self, slice: &mut DeviceSlice<T>, value: T) -> Result<()> {
        self.fill(slice, value).map(drop)
    }
}

impl fmt::Debug for GraphBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphBuilder")
            .field("device", &self.device.id())
            .field("nodes", &self.nodes.len())
            .finish()
    }
}
