//! Kernel launches.

use std::sync::Arc;

use super::Stream;
use crate::backend::Geometry;
use crate::completion::{Completion, Op};
use crate::error::Result;
use crate::kernel::{
    Arguments, Function, Kernel, LaunchShape, Packer, PreparedLaunch, Shape, Signature,
    UntypedKernel,
};
use crate::runtime::{Command, Launch, PackedArguments, Request};

impl Stream {
    /// Queues a kernel. `shape` is a [`Shape`], or a thread count, which is rounded up to whole blocks.
    ///
    /// The buffers are borrowed for this call only. They may be used again, or dropped, at once.
    ///
    /// # Errors
    ///
    /// [`LaunchShape`](crate::Error::LaunchShape), [`CheckFailed`](crate::Error::CheckFailed),
    /// [`Overlap`](crate::Error::Overlap), and [those of every operation](Self#errors).
    ///
    /// # Cancelling
    ///
    /// As for [every operation](Self#cancelling).
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let stream = gpu.stream();
    /// use async_hip::Out;
    ///
    /// let module = gpu.compile(r#"
    ///     __global__ void scale(float* data, size_t len, float factor) {
    ///         size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    ///         if (i < len) data[i] *= factor;
    ///     }"#).await?;
    /// // SAFETY: `scale` stays within `data`, for any shape.
    /// let scale = unsafe { module.kernel::<(Out<[f32]>, f32)>("scale")? };
    ///
    /// let mut data = stream.upload(vec![1.0, 2.0]).await?;
    /// stream.launch(&scale, data.len(), (&mut data, 10.0)).await?;
    /// assert_eq!(stream.download(&data).await?, [10.0, 20.0]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn launch<'a, S: Signature>(
        &self,
        kernel: &'a Kernel<S>,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
    ) -> Op<()> {
        let prepare = |packer: &mut Packer<'a>| kernel.prepare(shape, arguments, packer);
        self.op(self.pack_and_enqueue(&kernel.untyped.function, prepare), ())
    }

    /// Queues a kernel that takes bare pointers, or whose arguments are known only at run time.
    /// Their number and sizes are checked against the module. See [`Arguments`] for an example.
    ///
    /// # Safety
    ///
    /// With this shape and these arguments, and whatever the module's variables hold when it runs,
    /// the kernel must use the library's buffers only within the slices, and in the ways, that
    /// `arguments` declares. Any other memory that it uses must stay valid until it has finished,
    /// even if the future is dropped. A [`Global`](crate::Global) whose address the host has given
    /// it counts as a buffer.
    ///
    /// # Errors
    ///
    /// [`Signature`](crate::Error::Signature), [`NoAddress`](crate::Error::NoAddress), and those of
    /// [`launch`](Self::launch).
    ///
    /// # Cancelling
    ///
    /// As for [every operation](Self#cancelling).
    pub unsafe fn launch_untyped<'a>(
        &self,
        kernel: &'a UntypedKernel,
        shape: impl LaunchShape,
        arguments: &Arguments<'a>,
    ) -> Op<()> {
        let prepare = |packer: &mut Packer<'a>| kernel.prepare(shape, arguments, packer);
        self.op(self.pack_and_enqueue(&kernel.function, prepare), ())
    }

    pub(crate) fn launch_prepared(&self, launch: &PreparedLaunch) -> Op<()> {
        let function = &launch.kernel.function;
        let mut request = Request::default();
        launch.uses.iter().for_each(|u| u.declare(&mut request));
        let queued = self.check_owns(function).and_then(|()| {
            self.enqueue_packed(
                &mut request,
                function,
                launch.geometry,
                &mut launch.arguments.clone(),
            )
        });
        self.op(queued, ())
    }

    fn pack_and_enqueue<'a>(
        &self,
        function: &'a Arc<Function>,
        prepare: impl FnOnce(&mut Packer<'a>) -> Result<Shape>,
    ) -> Result<Arc<Completion>> {
        self.check_owns(function)?;
        let mut packer = Packer::new(function);
        let geometry = function.geometry(&prepare(&mut packer)?);
        function.declare_globals(&mut packer.request);
        self.enqueue_packed(&mut packer.request, function, geometry, &mut packer.bytes)
    }

    #[inline(always)]
    fn check_owns(&self, function: &Function) -> Result<()> {
        self.queue.engine().check_owns("kernel", function.engine())
    }

    /// Uses up `request` and `arguments`.
    pub(crate) fn enqueue_packed(
        &self,
        request: &mut Request<'_>,
        function: &Arc<Function>,
        geometry: Option<Geometry>,
        arguments: &mut PackedArguments,
    ) -> Result<Arc<Completion>> {
        let Some(geometry) = geometry else {
            return self.enqueue(Request::default(), Command::Marker);
        };
        let may_batch = self.modifiers.as_ref().is_some_and(|it| it.is_batched);
        self.enqueue_in_place(
            request,
            #[inline(always)]
            || {
                Command::Launch(Launch {
                    kernel: function.code.clone(),
                    geometry,
                    arguments: std::mem::take(arguments),
                    may_batch,
                })
            },
        )
    }
}
