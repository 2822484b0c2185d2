//! The trait that streams, scopes and recordings share.

use bytemuck::Pod;

use super::Stream;
use crate::error::Result;
use crate::kernel::{Arguments, Kernel, LaunchShape, Signature, UntypedKernel};
use crate::memory::DeviceSlice;

/// Something that takes launches, copies and fills: a [`Stream`], a [`Scope`](crate::Scope) or a
/// [`GraphBuilder`](crate::GraphBuilder).
///
/// Write a function such as a model's forward pass once, generic over this trait. The caller can
/// then run it on a stream, add it to a scope or record it as a graph, with the same result. In a scope or a
/// graph, steps that share no buffer may run in any order.
///
/// The methods return no future and no node. If you need one, call the type's own `launch`, `copy`
/// or `fill`. The names differ so that importing this trait never hides those methods. If you hold
/// only a `&Stream` or a `&Scope`, pass `&mut stream.clone()`: clones are cheap.
///
/// The trait is sealed, and may gain methods.
///
/// # Errors
///
/// A method returns an error if the call is refused, for example because two lengths differ.
/// Nothing is queued or recorded then. In a scope, a refusal also fails the scope. There you may
/// also get the error of a child that this one comes [`after`](crate::Scope::after), if that has
/// failed already.
///
/// Work that fails later poisons what it should have written, so whatever reads that memory fails
/// with [`Poisoned`](crate::Error::Poisoned). The failure itself is returned too:
///
/// | Type | A later failure is returned by |
/// |---|---|
/// | [`Stream`] | the next [`synchronize`](Stream::synchronize) |
/// | [`Scope`](crate::Scope) | the scope's future |
/// | [`GraphBuilder`](crate::GraphBuilder) | the future of the [`replay`](Stream::replay) |
///
/// # Examples
///
/// ```
/// use async_hip::{Buffer, Device, Enqueue, Kernel, Out, Result};
///
/// type Scale = Kernel<(Out<[f32]>, f32)>;
///
/// fn forward(
///     queue: &mut impl Enqueue,
///     scale: &Scale,
///     input: &Buffer<f32>,
///     output: &mut Buffer<f32>,
/// ) -> Result<()> {
///     queue.enqueue_copy(output, input)?;
///     queue.enqueue_launch(scale, output.len(), (output, 10.0))
/// }
///
/// # futures::executor::block_on(async {
/// let gpu = Device::best().await?;
/// let module = gpu.compile(r#"
///     __global__ void scale(float* data, size_t len, float factor) {
///         size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
///         if (i < len) data[i] *= factor;
///     }"#).await?;
/// // SAFETY: `scale` stays within `data`, for any shape.
/// let scale: Scale = unsafe { module.kernel("scale")? };
/// let mut stream = gpu.stream();
/// let input = stream.upload([1.0, 2.0]).await?;
///
/// let mut streamed = stream.zeros(2).await?;
/// forward(&mut stream, &scale, &input, &mut streamed)?;
///
/// let mut scoped = stream.zeros(2).await?;
/// gpu.scope(async |mut s| forward(&mut s, &scale, &input, &mut scoped)).await?;
///
/// let mut replayed = stream.zeros(2).await?;
/// let mut recording = gpu.record();
/// forward(&mut recording, &scale, &input, &mut replayed)?;
/// stream.replay(&recording.build().await?).await?;
///
/// for output in [streamed, scoped, replayed] {
///     assert_eq!(stream.download(&output).await?, [10.0, 20.0]);
/// }
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[expect(private_bounds, reason = "it seals the trait")]
pub trait Enqueue: Sealed {
    /// Adds a kernel launch, as [`Stream::launch`] does. See [`Enqueue`] for an example.
    ///
    /// # Errors
    ///
    /// [`LaunchShape`](crate::Error::LaunchShape), [`CheckFailed`](crate::Error::CheckFailed),
    /// [`Overlap`](crate::Error::Overlap), and any other [refusal](Enqueue#errors).
    fn enqueue_launch<'a, S: Signature>(
        &mut self,
        kernel: &'a Kernel<S>,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
    ) -> Result<()>;

    /// Adds a launch of a kernel that has no signature, as [`Stream::launch_untyped`] does. See
    /// [`Arguments`] for an example of the arguments.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch_untyped`], each time that the kernel runs. In a scope it may start
    /// late and outlast the scope. In a recording it runs at every replay.
    ///
    /// # Errors
    ///
    /// [`Signature`](crate::Error::Signature), and those of
    /// [`enqueue_launch`](Self::enqueue_launch).
    unsafe fn enqueue_launch_untyped<'a>(
        &mut self,
        kernel: &'a UntypedKernel,
        shape: impl LaunchShape,
        arguments: &Arguments<'a>,
    ) -> Result<()>;

    /// Adds a copy of `from` into `into`, as [`Stream::copy`] does. A recording takes only copies
    /// within its own device. See [`Enqueue`] for an example.
    ///
    /// # Errors
    ///
    /// [`LengthMismatch`](crate::Error::LengthMismatch), [`Overlap`](crate::Error::Overlap), and
    /// any other [refusal](Enqueue#errors).
    fn enqueue_copy<T: Pod>(
        &mut self,
        into: &mut DeviceSlice<T>,
        from: &DeviceSlice<T>,
    ) -> Result<()>;

    /// Adds a fill that sets every element of `slice` to `value`, as [`Stream::fill`] does.
    ///
    /// # Errors
    ///
    /// [`WrongDevice`](crate::Error::WrongDevice), and any other [refusal](Enqueue#errors).
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let mut stream = async_hip::Device::best().await?.stream();
    /// use async_hip::Enqueue;
    ///
    /// let mut buffer = stream.zeros(2).await?;
    /// stream.enqueue_fill(&mut buffer, 7)?;
    /// assert_eq!(stream.download(&buffer).await?, [7, 7]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    fn enqueue_fill<T: Pod + Send>(&mut self, slice: &mut DeviceSlice<T>, value: T) -> Result<()>;
}

pub(crate) trait Sealed {}

impl Sealed for Stream {}

impl Enqueue for Stream {
    #[inline]
    fn enqueue_launch<'a, S: Signature>(
        &mut self,
        kernel: &'a Kernel<S>,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
    ) -> Result<()> {
        self.launch(kernel, shape, arguments).detach()
    }

    unsafe fn enqueue_launch_untyped<'a>(
        &mut self,
        kernel: &'a UntypedKernel,
        shape: impl LaunchShape,
        arguments: &Arguments<'a>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_untyped(kernel, shape, arguments) }.detach()
    }

    fn enqueue_copy<T: Pod>(
        &mut self,
        into: &mut DeviceSlice<T>,
        from: &DeviceSlice<T>,
    ) -> Result<()> {
        self.copy(into, from).detach()
    }

    fn enqueue_fill<T: Pod + Send>(&mut self, slice: &mut DeviceSlice<T>, value: T) -> Result<()> {
        self.fill(slice, value).detach()
    }
}
