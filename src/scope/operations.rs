//! A scope's methods that add device children.

use bytemuck::Pod;

use super::child::Child;
use super::device_child::DeviceChild;
use super::handle::Scope;
use crate::completion::Op;
use crate::graph::{Downloads, Graph};
use crate::kernel::{Arguments, AsArgs, Kernel, LaunchShape, Signature, UntypedKernel};
use crate::memory::{Buffer, DeviceSlice, HostBuffer, HostBufferMut, Use};
use crate::routine::Routine;
use crate::runtime::Mode;
use crate::stream::{Discarded, Stream, TransferError, Upload};
use crate::sys;
use crate::task::{Order, Parent, PreparedGroup, PreparedParent, PreparedTask, Task};
use crate::trace::Kind;

impl<E> Scope<'_, E> {
    /// Adds [`Stream::launch`] as a [device child](Self#device-children), with the errors and
    /// cancelling of one.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// use async_hip::{Arguments, Atomic, Routine, Shape};
    ///
    /// let module = gpu.compile(r#"
    ///     #include <async_hip/tasks.h>
    ///     __global__ void kernel(int* runs, size_t len) { if (len) atomicAdd(runs, 1); }
    ///     ASYNC_HIP_TASK(task, 1, int* runs, size_t len) { if (len) atomicAdd(runs, 1); }
    ///     __global__ void parent(async_hip::Spawner spawner, int* runs, size_t len) {
    ///         spawner.spawn(task, 1, runs, len);
    ///     }"#).await?;
    /// type Count = (Atomic<[i32]>,);
    /// // SAFETY: all three only add to `runs`, within its bounds.
    /// let (kernel, task, parent) = unsafe {
    ///     (module.kernel::<Count>("kernel")?, module.task::<Count>("task")?, module.parent::<Count>("parent")?)
    /// };
    /// let routine = Routine::new("count").with_kernel("hip", kernel.clone());
    /// let (untyped, one) = (module.untyped_kernel("kernel")?, Shape::new(1, 1));
    ///
    /// let runs = gpu.stream().zeros(1).await?;
    /// gpu.scope(async |s| {
    ///     s.batched().launch(&kernel, one, (&runs,));
    ///     s.call(&routine, one, (&runs,));
    ///     s.submit(&task, 1, (&runs,));
    ///     s.submit_all(&task, [(1, (&runs,)); 10]);
    ///     s.launch_parent(&parent, one, (&runs,));
    ///     let arguments = Arguments::new().pointer_atomic(&runs).value(runs.len());
    ///     // SAFETY: as above.
    ///     unsafe { s.launch_untyped(&untyped, one, &arguments) };
    ///     Ok(())
    /// }).await?;
    /// assert_eq!(gpu.stream().download(&runs).await?, [15]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn launch<'a, S: Signature>(
        &self,
        kernel: &'a Kernel<S>,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
    ) -> Child<()> {
        self.add_launch(&kernel.untyped, |packer| {
            kernel.prepare(shape, arguments, packer)
        })
    }

    /// Adds [`Stream::launch_untyped`] as a [device child](Self#device-children), with the errors
    /// and cancelling of one. See [`launch`](Self::launch) for an example.
    ///
    /// # Safety
    ///
    /// As there. The kernel may start late, and may outlast a scope that is dropped.
    #[track_caller]
    pub unsafe fn launch_untyped<'a>(
        &self,
        kernel: &'a UntypedKernel,
        shape: impl LaunchShape,
        arguments: &Arguments<'a>,
    ) -> Child<()> {
        self.add_launch(kernel, |packer| kernel.prepare(shape, arguments, packer))
    }

    /// Adds [`TaskQueue::submit`](crate::TaskQueue::submit) as a [device
    /// child](Self#device-children), with the errors and cancelling of one. A scope's tasks are
    /// fused with each other, also in an ordered scope. See [`launch`](Self::launch) for an
    /// example.
    #[track_caller]
    pub fn submit<'a, S: Signature>(
        &self,
        task: &'a Task<S>,
        threads: usize,
        arguments: S::Args<'a>,
    ) -> Child<()> {
        self.add_operation(PreparedTask::new(task, threads, arguments))
    }

    /// Adds [`TaskQueue::submit_all`](crate::TaskQueue::submit_all) as a [device
    /// child](Self#device-children), with the errors and cancelling of one. That costs far less
    /// than a child for each task. See [`launch`](Self::launch) for an example.
    #[track_caller]
    pub fn submit_all<S: Signature>(
        &self,
        task: &Task<S>,
        all: impl IntoIterator<Item = (usize, impl AsArgs<S>)>,
    ) -> Child<()> {
        self.add_operation(PreparedGroup::new(task, all, Order::SideBySide))
    }

    /// Adds [`Stream::launch_parent`] as a [device child](Self#device-children), with the errors
    /// and cancelling of one. Cancelling the scope, or another child's error, stops it as
    /// [`Op::abort`] does. See [`launch`](Self::launch) for an example.
    #[track_caller]
    pub fn launch_parent<'a, S: Signature>(
        &self,
        parent: &'a Parent<S>,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
    ) -> Child<()> {
        self.add_operation(PreparedParent::new(parent, shape, arguments))
    }

    /// Adds [`Stream::call`] as a [device child](Self#device-children), with the errors and
    /// cancelling of one. The choice follows this handle's device. See [`launch`](Self::launch) for
    /// an example.
    #[track_caller]
    pub fn call<'a, S: Signature>(
        &self,
        routine: &'a Routine<S>,
        shape: impl LaunchShape,
        arguments: S::Args<'a>,
    ) -> Child<()> {
        self.add_operation(routine.prepare(self.device(), shape, arguments))
    }

    /// Adds [`Stream::replay`] as a [device child](Self#device-children), with the errors and
    /// cancelling of one. It has the arguments that the graph has now, even if it must wait. See
    /// [`Scope`] for an example.
    #[track_caller]
    pub fn replay(&self, graph: &Graph) -> Child<Downloads> {
        self.add_operation(sys::check_not_forked().map(|()| graph.prepare()))
    }

    /// Adds [`Stream::zeros`] as a [device child](Self#device-children), with the errors and
    /// cancelling of one. See [`Scope`] for an example.
    #[track_caller]
    pub fn zeros<T: Pod + Send>(&self, len: usize) -> Child<Buffer<T>> {
        self.add_call(Kind::Fill, [], move |stream, []| stream.zeros(len))
    }

    /// Adds [`Stream::fill`] as a [device child](Self#device-children), with the errors and
    /// cancelling of one. See [`Scope`] for an example.
    #[track_caller]
    pub fn fill<T: Pod + Send>(&self, slice: &mut DeviceSlice<T>, value: T) -> Child<()> {
        self.add_call(
            Kind::Fill,
            [keep(slice, Mode::Overwrite)],
            move |stream, [slice]| stream.fill(slice.slice(), value),
        )
    }

    /// Adds [`Stream::copy`] as a [device child](Self#device-children), with the errors and
    /// cancelling of one. See [`Scope`] for an example.
    #[track_caller]
    pub fn copy<T: Pod>(&self, into: &mut DeviceSlice<T>, from: &DeviceSlice<T>) -> Child<()> {
        let uses = [keep(into, Mode::Overwrite), keep(from, Mode::Read)];
        self.add_call(Kind::Copy, uses, |stream, [into, from]| {
            stream.copy::<T>(into.slice(), from.slice())
        })
    }

    /// Adds [`Stream::upload`] as a [device child](Self#device-children), with the errors and
    /// cancelling of one. See [`Scope`] for an example.
    #[track_caller]
    pub fn upload<T: Pod + Send, H: HostBuffer<T>>(&self, host: H) -> Child<Buffer<T>> {
        let child: Child<_> = self.add_operation(Ok(Upload::new(host)));
        child.settle(Upload::settle)
    }

    /// Adds [`Stream::upload_into`] as a [device child](Self#device-children), with the errors and
    /// cancelling of one. See [`Scope`] for an example.
    #[track_caller]
    pub fn upload_into<T: Pod, H: HostBuffer<T>>(
        &self,
        slice: &mut DeviceSlice<T>,
        host: H,
    ) -> Child<H, TransferError<H>> {
        self.add_host_copy(HostCopy {
            slice: [keep(slice, Mode::Overwrite)],
            host: Discarded::new(host),
            copy: |stream, slice, host| stream.upload_into::<T, _>(slice.slice(), host).0,
        })
    }

    /// Adds [`Stream::download`] as a [device child](Self#device-children), with the errors and
    /// cancelling of one. See [`Scope`] for an example.
    #[track_caller]
    pub fn download<T: Pod + Send + Sync>(&self, slice: &DeviceSlice<T>) -> Child<Vec<T>> {
        let child = self.add_call(
            Kind::Download,
            [keep(slice, Mode::Read)],
            |stream, [slice]| stream.download::<T>(slice.slice()).map(Discarded::new),
        );
        child.map(Discarded::reclaim)
    }

    /// Adds [`Stream::download_into`] as a [device child](Self#device-children), with the errors
    /// and cancelling of one. See [`Scope`] for an example.
    #[track_caller]
    pub fn download_into<T: Pod, H: HostBufferMut<T>>(
        &self,
        slice: &DeviceSlice<T>,
        host: H,
    ) -> Child<H, TransferError<H>> {
        self.add_host_copy(HostCopy {
            slice: [keep(slice, Mode::Read)],
            host: Discarded::new(host),
            copy: |stream, slice, host| stream.download_into::<T, _>(slice.slice(), host).0,
        })
    }

    #[track_caller]
    fn add_host_copy<H: Send + 'static>(
        &self,
        copy: HostCopy<Discarded<H>>,
    ) -> Child<H, TransferError<H>> {
        let child: Child<_> = self.add_operation(Ok(copy));
        child.map(Discarded::reclaim)
    }

    #[track_caller]
    fn add_call<T: Send + 'static, const N: usize>(
        &self,
        kind: Kind,
        uses: [Use; N],
        call: impl FnOnce(&Stream, &mut [Use; N]) -> Op<T> + Send + 'static,
    ) -> Child<T> {
        self.add_operation(Ok(Call { kind, uses, call }))
    }
}

fn keep<T>(slice: &DeviceSlice<T>, mode: Mode) -> Use {
    Use::new(slice.region(), mode)
}

struct Call<F, const N: usize> {
    kind: Kind,
    uses: [Use; N],
    call: F,
}

impl<T, F, const N: usize> DeviceChild for Call<F, N>
where
    T: Send + 'static,
    F: FnOnce(&Stream, &mut [Use; N]) -> Op<T> + Send + 'static,
{
    type Output = T;

    fn name(&self) -> String {
        self.kind.name().to_owned()
    }

    fn uses(&self) -> &[Use] {
        &self.uses
    }

    fn queue(mut self, stream: &Stream) -> Op<T> {
        (self.call)(stream, &mut self.uses)
    }
}

struct HostCopy<H> {
    slice: [Use; 1],
    host: H,
    copy: fn(&Stream, &mut Use, H) -> Op<H>,
}

impl<H: Send + 'static> DeviceChild for HostCopy<H> {
    type Output = H;

    fn name(&self) -> String {
        let is_upload = self.slice[0].may_change();
        let kind = if is_upload {
            Kind::Upload
        } else {
            Kind::Download
        };
        kind.name().to_owned()
    }

    fn uses(&self) -> &[Use] {
        &self.slice
    }

    fn queue(mut self, stream: &Stream) -> Op<H> {
        (self.copy)(stream, &mut self.slice[0], self.host)
    }

    fn salvage(self) -> Option<H> {
        Some(self.host)
    }
}
