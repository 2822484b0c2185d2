//! The drivers' own handles for streams, events and kernels.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use crate::backend::{self, Backend, Bound};
use crate::completion::{Op, Slot, Value};
use crate::error::{Error, Result};
use crate::kernel::UntypedKernel;
use crate::runtime::{Command, Request};
use crate::stream::Stream;

/// `hipStreamPerThread` and `CU_STREAM_PER_THREAD`. The handles below it name the default stream.
const PER_THREAD_STREAM: usize = 2;

/// A driver's own handle for a stream: a `hipStream_t` or `CUstream`. It keeps nothing alive.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// use async_hip::RawStream;
///
/// let stream = gpu.stream();
/// let raw = stream.raw_stream().await?;
/// assert_eq!(raw.backend(), gpu.id().backend());
/// assert_eq!(RawStream::from_raw(raw.backend(), raw.as_raw()), raw);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RawStream {
    backend: Backend,
    handle: usize,
}

impl RawStream {
    /// Wraps a stream of `backend`'s. On a GPU, null is the legacy default stream.
    pub fn from_raw(backend: Backend, handle: *mut c_void) -> Self {
        let handle = handle.expose_provenance();
        Self { backend, handle }
    }

    /// The backend whose handle it is. The CPU's means nothing to other code.
    pub fn backend(self) -> Backend {
        self.backend
    }

    /// The handle.
    pub fn as_raw(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.handle)
    }

    pub(super) fn of(driver: &Bound<'_>, stream: backend::RawStream) -> Self {
        Self {
            backend: driver.info().id.backend(),
            handle: stream.0,
        }
    }

    /// The handle, if it can name a stream of `backend` on one of the library's threads.
    pub(super) fn for_driver(self, backend: Backend) -> Result<backend::RawStream> {
        check_backend("stream", self.backend, backend)?;
        let reason = match (self.handle, backend) {
            (PER_THREAD_STREAM, _) => {
                "it names another stream on each thread; record an event, and wait for that"
            }
            (..PER_THREAD_STREAM, Backend::Cpu) => "the CPU backend has no default stream",
            _ => return Ok(backend::RawStream(self.handle)),
        };
        Err(Error::InvalidHandle {
            what: "stream",
            value: self.handle,
            reason,
        })
    }
}

/// A driver's own handle for an event: a `hipEvent_t` or `CUevent`. It keeps nothing alive.
///
/// ```
/// use async_hip::{Backend, RawEvent};
/// # let cu_event = std::ptr::dangling_mut();
///
/// let event = RawEvent::from_raw(Backend::Cuda, cu_event);
/// assert_eq!((event.backend(), event.as_raw()), (Backend::Cuda, cu_event));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RawEvent {
    backend: Backend,
    handle: usize,
}

impl RawEvent {
    /// Wraps an event of `backend`'s.
    pub fn from_raw(backend: Backend, handle: *mut c_void) -> Self {
        let handle = handle.expose_provenance();
        Self { backend, handle }
    }

    /// The backend whose handle it is.
    pub fn backend(self) -> Backend {
        self.backend
    }

    /// The handle.
    pub fn as_raw(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.handle)
    }

    /// The handle, if it can name an event of `backend`.
    pub(super) fn for_driver(self, backend: Backend) -> Result<backend::RawEvent> {
        check_backend("event", self.backend, backend)?;
        if self.handle == 0 {
            return Err(Error::InvalidHandle {
                what: "event",
                value: self.handle,
                reason: "it is null",
            });
        }
        Ok(backend::RawEvent(self.handle))
    }
}

pub(super) fn check_backend(what: &'static str, found: Backend, expected: Backend) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    Err(Error::WrongDevice {
        what,
        found: found.to_string(),
        expected: expected.to_string(),
    })
}

impl UntypedKernel {
    /// The `hipFunction_t` or `CUfunction`, which is valid while this handle or a clone lives. The
    /// CPU's means nothing to other code.
    ///
    /// A launch through it is not ordered against the uses of the module's globals. If the module
    /// includes `async_hip/tasks.h`, give the launch an even number of bytes of shared memory (on
    /// AMD, counting the static part): some odd sizes mark a launch of tasks.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let module = gpu.compile("__global__ void idle() {}").await?;
    /// assert!(!module.untyped_kernel("idle")?.as_raw().is_null());
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn as_raw(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.function.raw().0)
    }
}

impl Stream {
    /// Resolves to the driver's handle, once everything that is now queued has finished. See
    /// [`RawStream`] for an example.
    ///
    /// A `Stream` otherwise has a driver's stream only while it has unfinished work. From this call
    /// on it keeps one while it lives, and afterwards that goes to another. Queue
    /// work on it with [`call_foreign`](Self::call_foreign). Work that is put on it in any other
    /// way overtakes operations in the backlog, has no buffers tracked, and must have finished
    /// before the stream is dropped.
    ///
    /// # Errors
    ///
    /// [Those of every operation](Self#errors).
    ///
    /// # Cancelling
    ///
    /// Dropping the future has no effect on the stream.
    pub fn raw_stream(&self) -> Op<RawStream> {
        self.queue.keep_driver_stream();
        let slot: Arc<Slot<RawStream>> = Arc::default();
        let value = Value::Shared(slot.clone());
        // A stream has a driver handle only for an operation, so asking for it is one.
        let reveal = Command::call(None, move |driver, stream| {
            *slot.lock() = Some(RawStream::of(driver, stream));
            Ok(())
        });
        self.op(self.enqueue(Request::default(), reveal), value)
    }
}
