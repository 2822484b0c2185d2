//! Another library's work, as an operation of ours.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::work::{Calls, ForeignWork};
use super::{RawStream, Uses};
use crate::backend::Bound;
use crate::completion::Op;
use crate::error::{AnyError, ClosureError, Error, Result};
use crate::memory::Use;
use crate::routine::message_of;
use crate::scope::{Child, DeviceChild, Scope, StreamClass};
use crate::stream::Stream;
use crate::sys;

impl Stream {
    /// Queues another library's work, such as a BLAS call or a collective. `queue` gets the raw
    /// stream and puts that work on it. The future gives what `queue` returned, once the device
    /// has finished the work.
    ///
    /// `queue` is called once, in this stream's order, on a thread of the library's that has the
    /// device current. It may block: only this stream waits for it. Earlier operations may still
    /// be running then, so it must not touch their memory from the host.
    ///
    /// It is an `FnMut` so that **what it captures lives until the device is done**, even if it
    /// fails or panics halfway. Move the owners of handles and workspaces into it. They, and a
    /// result that nobody takes, are dropped on a thread of the library's soon after. If the device
    /// fails once `queue` has been called, they are leaked. Keep them out of the error: a driver's
    /// free in its destructor can hold up other threads' launches.
    ///
    /// # Safety
    ///
    /// - The work uses the library's buffers only within the slices, and in the ways, that `uses`
    ///   declares. Whatever else it uses stays valid until it has finished, even if the future is
    ///   dropped.
    /// - When `queue` returns, with a value or an error, or panics, all the work that it has
    ///   started is on the stream, or the stream waits for it.
    /// - Nothing queues work on the raw stream after that. A handle that was set to it, such as
    ///   cuBLAS's, is set back before any other use: the stream later goes to another [`Stream`].
    /// - `queue` does not destroy the stream, or leave it capturing.
    ///
    /// # Errors
    ///
    /// [`ForeignFailed`](Error::ForeignFailed) and [`ForeignPanicked`](Error::ForeignPanicked),
    /// which poison what the work writes; [`Overlap`](Error::Overlap); [`NoAddress`](Error::NoAddress); and
    /// [those of every operation](Self#errors). With a poisoned input, `queue` is not called.
    ///
    /// # Cancelling
    ///
    /// Dropping the future detaches the work. [`Op::abort`] withdraws it until its stream has reached it.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// # use std::ffi::c_void;
    /// # unsafe fn vendor_scale(_: *mut c_void, _: usize, _: f32, _: *mut c_void) -> i32 { 0 }
    /// use async_hip::Uses;
    ///
    /// let mut data = stream.upload(vec![1.0_f32, 2.0]).await?;
    /// let (pointer, len) = (data.as_device_ptr(), data.len());
    /// // SAFETY: the call changes `len` elements of `data`, on the stream that it is given.
    /// let scaled = unsafe {
    ///     stream.call_foreign(Uses::new().writes(&mut data), move |raw| {
    ///         match vendor_scale(pointer.as_raw(), len, 10.0, raw.as_raw()) {
    ///             0 => Ok(()),
    ///             status => Err(format!("status {status}").into()),
    ///         }
    ///     })
    /// };
    /// scaled.await?;
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub unsafe fn call_foreign<T: Send + 'static>(
        &self,
        uses: Uses<'_>,
        queue: impl FnMut(RawStream) -> Result<T, AnyError> + Send + 'static,
    ) -> Op<T> {
        let (work, value) = ForeignWork::new(self.device().engine(), catching(queue));
        self.op(
            uses.keep().and_then(|uses| work.enqueue(self, &uses)),
            value,
        )
    }
}

impl<E> Scope<'_, E> {
    /// Adds [`Stream::call_foreign`] as a child, with the same errors.
    ///
    /// # Safety
    ///
    /// As there. The work may start late, and may outlast a scope that is dropped.
    ///
    /// # Cancelling
    ///
    /// Others may be counting on foreign work, so once it is on a stream, neither cancelling nor
    /// another child's error withdraws it. It gets there in this call, unless it comes after
    /// something that the host must wait for. It is still skipped if its input is poisoned, or a
    /// child that it comes after fails or is withdrawn. A [`Parent`](crate::Parent) that fails or
    /// is stopped does withdraw the foreign work of its CPU tasks, until its stream has reached it.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// use async_hip::Uses;
    ///
    /// let backend = gpu.scope(async |s| {
    ///     let mut data = s.zeros::<f32>(16).await?;
    ///     // SAFETY: the closure queues nothing.
    ///     unsafe { s.call_foreign(Uses::new().writes(&mut data), |raw| Ok(raw.backend())) }.await
    /// }).await?;
    /// assert_eq!(backend, gpu.id().backend());
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub unsafe fn call_foreign<T: Send + 'static>(
        &self,
        uses: Uses<'_>,
        queue: impl FnMut(RawStream) -> Result<T, AnyError> + Send + 'static,
    ) -> Child<T> {
        let (work, value) = ForeignWork::new(self.device().engine(), catching(queue));
        // The value bypasses the scope, which would drop it on any thread.
        let child = uses.keep().map(|uses| ForeignChild { work, uses });
        self.add_operation(child).with_value(value)
    }
}

fn catching<T>(
    mut queue: impl FnMut(RawStream) -> Result<T, AnyError> + Send + 'static,
) -> impl Calls<T> {
    move |driver: &Bound<'_>, stream| {
        // It is never called again, and whatever it leaves half written is poisoned.
        match catch_unwind(AssertUnwindSafe(|| queue(RawStream::of(driver, stream)))) {
            Ok(outcome) => outcome.map_err(|cause| Error::ForeignFailed {
                cause: ClosureError::new(cause, sys::drop_elsewhere),
            }),
            Err(payload) => Err(Error::ForeignPanicked {
                message: message_of(&*payload).to_owned(),
            }),
        }
    }
}

struct ForeignChild<T, F: Calls<T>> {
    work: ForeignWork<T, F>,
    uses: Vec<Use>,
}

impl<T: Send + 'static, F: Calls<T>> DeviceChild for ForeignChild<T, F> {
    type Output = ();

    fn uses(&self) -> &[Use] {
        &self.uses
    }

    fn name(&self) -> String {
        "foreign work".to_owned()
    }

    fn queue(self, stream: &Stream) -> Op<()> {
        stream.op(self.work.commit(stream, &self.uses), ())
    }

    fn class(&self) -> StreamClass {
        StreamClass::Host
    }
}
