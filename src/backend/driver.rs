//! The contract between the library and a backend.
//!
//! A [`Driver`] is thin and synchronous, and shaped like HIP's module API. Its methods differ in
//! how long they may take, and the layers above depend on that:
//!
//! - *Quick* calls return within microseconds, provided that the stream's queue has room and no
//!   stalling call is under way. Queries are quick whatever else happens.
//! - *Slow* calls make their own thread wait, so they run only on the library's threads.
//! - *Stalling* calls are slow, and make other threads' quick calls wait too.
//!
//! A failure that ends the device is [`Error::DeviceFault`](crate::Error::DeviceFault). Once a
//! call has returned it, no copy touches host memory any more. With
//! `Quirk::CopiesOutliveFaults` they go on, even one whose own call failed: see
//! [`abandoned`](super::abandoned). Kernels may still be running (a CPU thread cannot be killed),
//! so that device's memory and modules are never freed.

use std::ptr::NonNull;

use super::{
    DeviceInfo, Geometry, GraphNode, LoadedModule, Pattern, PreviousBinding, Priority, Quirks,
    RawCopy, RawEvent, RawFunction, RawGraph, RawModule, RawStream, Signal, Step,
};
use crate::compile::{Compiled, TranslationUnit};
use crate::error::Result;

/// One device of one backend.
///
/// Every method but `info`, `quirks`, `bind` and `compile` needs the device bound to the calling thread.
/// The `unsafe` methods also need handles that this driver made and has not destroyed, and
/// memory that stays valid until the work has finished. Sizes and counts are never zero.
pub(crate) trait Driver: Send + Sync + 'static {
    fn info(&self) -> &DeviceInfo;
    fn quirks(&self) -> Quirks {
        Quirks::default()
    }
    /// Whether quick calls are quick at present. If not, only the library's threads make them.
    /// Needs no binding.
    fn admits_callers(&self) -> bool {
        true
    }

    /// Makes the device current, and lets this thread's calls leave foreign graph captures
    /// intact. Always quick. Bindings nest.
    fn bind(&self) -> Result<PreviousBinding>;
    /// Puts back what the matching `bind` replaced.
    fn unbind(&self, previous: PreviousBinding);

    /// Stalling. The stream has no implicit order with any other.
    fn create_stream(&self, priority: Priority) -> Result<RawStream>;
    /// Slow. The stream is idle, unless the device has failed.
    unsafe fn destroy_stream(&self, stream: RawStream);
    /// Whether all work on the stream has finished and its results are visible to this thread.
    unsafe fn query_stream(&self, stream: RawStream) -> Result<bool>;

    /// Quick. A signal at level 0, if the backend has one to spare. Where there is a `stand_in`, a graph's
    /// fill may raise it. Needs no binding.
    fn new_signal(&self) -> Option<Signal> {
        None
    }
    /// Quick. Has the stream raise one of this driver's signals to level 1. Returns whether it will.
    unsafe fn raise_signal(&self, _stream: RawStream, _signal: &Signal) -> bool {
        false
    }

    /// Slow while other threads submit. The event takes no time stamps.
    fn create_event(&self) -> Result<RawEvent>;
    /// Like `create_event`, but the event takes a time stamp when a stream reaches it.
    fn create_timing_event(&self) -> Result<RawEvent>;
    unsafe fn destroy_event(&self, event: RawEvent);
    /// Quick.
    unsafe fn record_event(&self, event: RawEvent, stream: RawStream) -> Result<()>;
    /// Whether the work before the event's last record has finished and its results are visible
    /// to this thread. **An event that was never recorded counts as finished.**
    unsafe fn query_event(&self, event: RawEvent) -> Result<bool>;
    /// Quick. Makes `stream` wait for the event's last record; the event may then be reused.
    unsafe fn wait_event(&self, stream: RawStream, event: RawEvent) -> Result<()>;
    /// Quick. Both are timing events that were recorded, on any of the device's streams, and have
    /// finished. Negative if `to` was reached first. A GPU gives about seven significant digits.
    unsafe fn seconds_between(&self, from: RawEvent, to: RawEvent) -> Result<f64>;

    /// Slow. The bytes that any process could still allocate.
    fn free_memory(&self) -> Result<usize>;
    /// Slow. The memory is usable on every stream at once, and holds arbitrary bytes.
    /// Exhaustion is [`Error::OutOfMemory`](crate::Error::OutOfMemory).
    fn allocate(&self, bytes: usize) -> Result<usize>;
    /// Slow. Gives an idle allocation back to the system. With `Quirk::FreesWaitForKernels` it
    /// waits for all work that the device has been given, but holds up no other thread.
    unsafe fn free(&self, address: usize, bytes: usize);
    /// Stalling. The memory is pinned for every device of the backend, and kernels can reach it
    /// at the same address. It holds arbitrary, but initialised, bytes.
    fn allocate_pinned(&self, bytes: usize) -> Result<NonNull<u8>>;
    /// Stalling, for as long as any kernel runs.
    unsafe fn free_pinned(&self, memory: NonNull<u8>, bytes: usize);
    /// Present where memory that is pinned in place is as good as `allocate_pinned`'s. Needs no
    /// binding.
    fn pin_in_place(&self) -> Option<&dyn PinInPlace> {
        None
    }
    /// Stalling. Lets another device of this backend reach this one's memory, present and
    /// future. Returns false where the hardware cannot.
    fn share_memory_with(&self, peer_index: usize) -> bool;

    /// Quick, but slow where the host side is not pinned for this backend.
    unsafe fn copy(&self, stream: RawStream, copy: RawCopy) -> Result<()>;
    /// Quick. Writes `pattern` `count` times.
    unsafe fn fill(
        &self,
        stream: RawStream,
        address: usize,
        pattern: Pattern,
        count: usize,
    ) -> Result<()>;

    /// Slow. Returns an image that `load` accepts, here or in another process.
    fn compile(&self, unit: &TranslationUnit) -> Result<Compiled>;
    /// Stalling, for as long as any kernel runs. Leaves nothing to be loaded lazily. Each load
    /// has globals of its own. A damaged or foreign image is an error, but code is trusted.
    unsafe fn load(&self, image: &[u8]) -> Result<LoadedModule>;
    /// Slow. None of the module's kernels is pending.
    unsafe fn unload(&self, module: RawModule);
    /// Quick, but a kernel's first launch can be stalling. `arguments` holds each parameter at
    /// its offset, ends with the last one, may be unaligned, and is copied before this returns.
    unsafe fn launch(
        &self,
        stream: RawStream,
        function: RawFunction,
        geometry: &Geometry,
        arguments: &[u8],
    ) -> Result<()>;

    /// Present where a graph of one kernel is cheaper to launch than the kernel. It is an empty
    /// kernel with one pointer parameter, which stays loaded. A one-node graph that is made of it may
    /// be updated in flight, which affects only later launches, and a refused update leaves it as it
    /// was. Needs no binding.
    fn stand_in(&self) -> Option<RawFunction> {
        None
    }

    /// Stalling. There is at least one node. Leaves nothing to the first launch that can be done
    /// here. Early CUDA 12 drivers refuse a fill of memory from `allocate`.
    unsafe fn create_graph(&self, nodes: &[GraphNode<'_>]) -> Result<RawGraph>;
    /// Like `create_graph`, for steps that run one after another, and that will be updated for most
    /// launches. No update may give a node another function.
    unsafe fn create_chain(&self, steps: &[Step<'_>]) -> Result<RawGraph> {
        // SAFETY: the caller's promise.
        GraphNode::with_chain(steps.iter().copied(), |nodes| unsafe {
            self.create_graph(nodes)
        })
    }
    /// Quick. The step is of the node's kind, and a copy keeps its direction; a launch may change
    /// its function, geometry and arguments. The graph is not in flight, and no other thread uses
    /// it. The kernels that it has had are loaded, but the memory of its former steps may have been
    /// freed. After an error it may only be destroyed.
    ///
    /// A driver may refuse a step that a new graph would accept: CUDA a fill of another size, or a
    /// function that has clusters or prints, and HIP a geometry beyond the limits of the function
    /// that is replaced.
    unsafe fn update_graph(&self, graph: RawGraph, index: usize, step: Step<'_>) -> Result<()>;
    /// Quick, but the first launch of a graph's kernels can be stalling. Launches of one graph
    /// never overlap, unless they are on one stream, and nor do these calls. HIP submits the nodes one by one, so each
    /// needs room in the stream's queue, and after an error some may be in flight.
    unsafe fn launch_graph(&self, stream: RawStream, graph: RawGraph) -> Result<()>;
    /// Stalling. The graph is not in flight. The memory and the modules of its steps may be gone.
    unsafe fn destroy_graph(&self, graph: RawGraph);
    /// How many `update_graph` calls one graph may take before it should be replaced, if that is
    /// limited. Needs no binding.
    fn graph_update_limit(&self) -> Option<usize>;
}

impl Step<'_> {
    /// Makes the plain call of the step's kind.
    ///
    /// # Safety
    ///
    /// As for that call.
    #[inline]
    pub(crate) unsafe fn submit(self, driver: &dyn Driver, stream: RawStream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Launch {
                    function,
                    geometry,
                    arguments,
                } => driver.launch(stream, function, &geometry, arguments),
                Self::Copy(copy) => driver.copy(stream, copy),
                Self::Fill {
                    address,
                    pattern,
                    count,
                } => driver.fill(stream, address, pattern, count),
            }
        }
    }
}

/// Pins memory whose pages exist already. Most of `allocate_pinned`'s time goes into making pages,
/// and for all of it, it stalls both the device and any thread that grows the heap.
pub(crate) trait PinInPlace {
    /// Stalling, but briefly.
    unsafe fn pin(&self, address: usize, bytes: usize) -> Result<()>;
    /// Stalling, for as long as any kernel runs.
    unsafe fn unpin(&self, address: usize) -> Result<()>;
}
