//! Work that is recorded once and replayed as one operation.
//!
//! A [`Graph`] edits a `Draft`. A replay takes a `Plan` from it, which never changes, and declares the
//! plan's `Footprint` as a launch does its buffers. When its stream reaches the replay, the graph
//! cache brings one of the driver's graphs up to that plan.

mod action;
mod blueprint;
mod builder;
mod downloads;
mod draft;
mod edges;
mod footprint;
mod handle;
mod inputs;
mod plan;
mod replay;
mod wiring;

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use parking_lot::Mutex;

use action::Recorded;
use blueprint::Contents;
pub use builder::GraphBuilder;
pub use downloads::Downloads;
use draft::Draft;
use handle::GraphId;
pub use handle::{CopyNode, DownloadNode, FillNode, LaunchNode, Node, UploadNode};
pub(crate) use replay::PreparedReplay;

use crate::device::Device;
use crate::error::Result;
use crate::kernel::{Arguments, Kernel, LaunchShape, PreparedLaunch, Signature, UntypedKernel};
use crate::memory::{DeviceSlice, PinnedBuffer};
use crate::runtime::GraphCache;

/// Launches and copies that were [recorded](Device::record) once, and are
/// [replayed](crate::Stream::replay) as one operation.
///
/// It owns its buffers and kernels, so the user's own handles may be dropped. Any number of streams
/// and threads may replay it at once. Dropping it never waits, and lets its replays finish.
///
/// # Changing arguments
///
/// A change affects only later replays, and a refused one leaves the graph as it was. What a node
/// had before is let go soon after the replays that use it have finished.
///
/// New values, shapes and kernels are cheap, and so is one buffer in another's place. A change that
/// makes independent nodes conflict, or a node empty or no longer empty, makes the next replay
/// go over all nodes. If need be, the driver's graph is then built anew, off the caller's thread.
///
/// # Examples
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// # let stream = gpu.stream();
/// let (mut a, mut b) = (stream.zeros(2).await?, stream.zeros(2).await?);
/// let mut recording = gpu.record();
/// recording.fill(&mut a, 7)?;
/// recording.copy(&mut b, &a)?;
/// let graph = recording.build().await?;
/// assert_eq!(graph.device().id(), gpu.id());
///
/// stream.replay(&graph).await?;
/// assert_eq!(stream.download(&b).await?, [7, 7]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
pub struct Graph {
    id: GraphId,
    device: Device,
    draft: Mutex<Draft>,
    instances: Arc<GraphCache<Contents>>,
}

impl Graph {
    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Replaces a launch. The kernel may be another.
    ///
    /// # Errors
    ///
    /// [`InvalidNode`](crate::Error::InvalidNode), and those of [`GraphBuilder::launch`].
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let stream = gpu.stream();
    /// # use async_hip::{Out, Shape};
    /// let module = gpu.compile(r#"
    ///     __global__ void add(int* sum, size_t len, int amount) {
    ///         if (len > 0) atomicAdd(sum, amount);
    ///     }"#).await?;
    /// // SAFETY: `add` stays within `sum`, for any shape.
    /// let add = unsafe { module.kernel::<(Out<[i32]>, i32)>("add")? };
    /// let mut sum = stream.zeros(1).await?;
    ///
    /// let mut recording = gpu.record();
    /// let node = recording.launch(&add, Shape::new(1, 1), (&mut sum, 1))?;
    /// let mut graph = recording.build().await?;
    /// stream.replay(&graph).detach()?;
    /// graph.set_launch(&node, &add, Shape::new(1, 1), (&mut sum, 10))?;
    /// stream.replay(&graph).detach()?;
    /// assert_eq!(stream.download(&sum).await?, [11]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn set_launch<'a, S: Signature>(
        &mut self,
        node: &LaunchNode,
        kernel: &'a Kernel<S>,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
    ) -> Result<()> {
        let launch = PreparedLaunch::typed(kernel, shape, arguments)?;
        self.set(node, Recorded::launch(self.device.engine(), launch)?)
    }

    /// Replaces a launch with one of a kernel that has no signature.
    ///
    /// # Safety
    ///
    /// As for [`GraphBuilder::launch_untyped`].
    ///
    /// # Errors
    ///
    /// [`InvalidNode`](crate::Error::InvalidNode), and those of [`GraphBuilder::launch_untyped`].
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let stream = gpu.stream();
    /// use async_hip::{Arguments, Shape};
    ///
    /// let module = gpu.compile("__global__ void set(int* out, int value) { *out = value; }").await?;
    /// let (set, one) = (module.untyped_kernel("set")?, Shape::new(1, 1));
    /// let mut out = stream.zeros::<i32>(1).await?;
    ///
    /// let mut recording = gpu.record();
    /// let arguments = Arguments::new().pointer_mut(&mut out).value(7_i32);
    /// // SAFETY: one thread writes one `int`, and `out` has one.
    /// let node = unsafe { recording.launch_untyped(&set, one, &arguments) }?;
    /// let mut graph = recording.build().await?;
    ///
    /// let arguments = Arguments::new().pointer_mut(&mut out).value(8_i32);
    /// // SAFETY: as above.
    /// unsafe { graph.set_launch_untyped(&node, &set, one, &arguments) }?;
    /// stream.replay(&graph).await?;
    /// assert_eq!(stream.download(&out).await?, [8]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub unsafe fn set_launch_untyped<'a>(
        &mut self,
        node: &LaunchNode,
        kernel: &'a UntypedKernel,
        shape: impl LaunchShape,
        arguments: &Arguments<'a>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        let launch = unsafe { PreparedLaunch::untyped(kernel, shape, arguments) }?;
        self.set(node, Recorded::launch(self.device.engine(), launch)?)
    }

    /// Replaces a copy.
    ///
    /// # Errors
    ///
    /// [`InvalidNode`](crate::Error::InvalidNode), and those of [`GraphBuilder::copy`].
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let stream = gpu.stream();
    /// let (mut a, mut b) = (stream.zeros(2).await?, stream.zeros(2).await?);
    /// let mut recording = gpu.record();
    /// let fill = recording.fill(&mut a, 1)?;
    /// let copy = recording.copy(&mut b, &a)?;
    /// let mut graph = recording.build().await?;
    ///
    /// graph.set_fill(&fill, &mut b, 2)?;
    /// graph.set_copy(&copy, &mut a, &b)?;
    /// stream.replay(&graph).await?;
    /// assert_eq!(stream.download(&a).await?, [2, 2]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn set_copy<T: Pod>(
        &mut self,
        node: &CopyNode,
        into: &mut DeviceSlice<T>,
        from: &DeviceSlice<T>,
    ) -> Result<()> {
        self.set(node, Recorded::copy(self.device.engine(), into, from)?)
    }

    /// Replaces a fill. See [`set_copy`](Self::set_copy) for an example.
    ///
    /// A value that is not one 4-byte pattern repeated takes several of the driver's nodes. The graph
    /// is built anew if their number changes.
    ///
    /// # Errors
    ///
    /// [`InvalidNode`](crate::Error::InvalidNode), and those of [`GraphBuilder::fill`].
    pub fn set_fill<T: Pod>(
        &mut self,
        node: &FillNode,
        slice: &mut DeviceSlice<T>,
        value: T,
    ) -> Result<()> {
        self.set(node, Recorded::fill(self.device.engine(), slice, value)?)
    }

    /// Replaces an upload. See [`GraphBuilder::download`] for an example.
    ///
    /// # Errors
    ///
    /// [`InvalidNode`](crate::Error::InvalidNode), and those of [`GraphBuilder::upload_into`].
    pub fn set_upload<T: Pod + Send + Sync>(
        &mut self,
        node: &UploadNode,
        into: &mut DeviceSlice<T>,
        from: impl Into<Arc<PinnedBuffer<T>>>,
    ) -> Result<()> {
        self.set(
            node,
            Recorded::upload(self.device.engine(), into, from.into())?,
        )
    }

    /// Replaces a download. See [`GraphBuilder::download`] for an example.
    ///
    /// # Errors
    ///
    /// [`InvalidNode`](crate::Error::InvalidNode), and those of [`GraphBuilder::download`].
    pub fn set_download<T: Pod>(
        &mut self,
        node: &DownloadNode<T>,
        from: &DeviceSlice<T>,
    ) -> Result<()> {
        self.set(node, Recorded::download(self.device.engine(), from)?)
    }

    fn set(&mut self, node: &impl Node, recorded: Recorded) -> Result<()> {
        crate::sys::check_not_forked()?;
        self.draft.get_mut().set(self.id.index_of(node)?, recorded);
        Ok(())
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("device", &self.device.id())
            .field("nodes", &self.draft.lock().len())
            .finish()
    }
}
