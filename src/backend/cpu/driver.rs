//! The CPU's [`Driver`]. Its handles are the addresses of boxes.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::event::Event;
use super::execution::{Health, Helpers, Point, Stream, Work};
use super::graph::Graph;
use super::memory::{self, DeviceMemory};
use super::{describe, library};
use crate::backend::owned_step::OwnedStep;
use crate::backend::{
    DeviceInfo, Driver, Geometry, GraphNode, LoadedModule, Pattern, PreviousBinding, Priority,
    RawCopy, RawEvent, RawFunction, RawGraph, RawModule, RawStream, Step,
};
use crate::compile::{Compiled, TranslationUnit, cpu};
use crate::error::{Error, Result};
use crate::sys::{self, Workers};

/// One CPU device. Dropping it leaves queued work to finish.
pub(crate) struct CpuDriver {
    info: DeviceInfo,
    memory: DeviceMemory,
    health: Arc<Health>,
    helpers: Arc<Helpers>,
    /// Unbounded, since every busy stream needs a thread of its own.
    stream_threads: Workers,
}

impl CpuDriver {
    /// Starts no thread.
    pub(crate) fn new(index: usize) -> Self {
        let info = describe(index);
        Self {
            memory: DeviceMemory::new(info.total_memory),
            info,
            health: Arc::default(),
            helpers: Arc::new(Helpers::new()),
            stream_threads: Workers::on_demand("hip-cpu-stream", usize::MAX),
        }
    }

    /// Runs `work` in the stream's order, as if it were a kernel. A panic in it fails the device.
    ///
    /// # Safety
    /// This driver made `stream`, and has not destroyed it.
    #[cfg(feature = "test-util")]
    pub(crate) unsafe fn run_on_stream(
        &self,
        stream: RawStream,
        work: Box<dyn FnOnce() + Send>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.submit(stream, Work::Closure(work)) }
    }

    /// Fails the device as a trap would. Waits only for copies to end their current chunk.
    #[cfg(feature = "test-util")]
    pub(crate) fn fail(&self, reason: &str) {
        self.health.fail(reason);
    }

    #[cfg(feature = "test-util")]
    pub(crate) fn is_failing(&self) -> bool {
        self.health.is_failing()
    }

    /// # Safety
    /// As for `submit`, and the step's function is this backend's.
    #[inline]
    unsafe fn submit_step(&self, stream: RawStream, step: Step<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.submit(stream, Work::Step(OwnedStep::new(step))) }
    }

    /// # Safety
    /// `stream` is live, and what `work` refers to stays valid until it has finished.
    unsafe fn submit(&self, stream: RawStream, work: Work) -> Result<()> {
        self.health.check()?;
        // SAFETY: the caller's promise.
        unsafe { stream_of(stream).submit(work, &self.stream_threads) };
        Ok(())
    }
}

impl Driver for CpuDriver {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// Succeeds after a fault too, so that streams and events can still be destroyed.
    fn bind(&self) -> Result<PreviousBinding> {
        sys::check_not_forked().map(|()| PreviousBinding::default())
    }

    fn unbind(&self, _previous: PreviousBinding) {}

    fn create_stream(&self, priority: Priority) -> Result<RawStream> {
        self.health.check()?;
        let stream = Stream::new(priority, self.health.clone(), self.helpers.clone());
        Ok(RawStream(into_handle(Arc::new(stream))))
    }

    unsafe fn destroy_stream(&self, stream: RawStream) {
        // SAFETY: the handle is live, and `create_stream` made it of this type.
        unsafe { drop_handle::<Arc<Stream>>(stream.0) };
    }

    unsafe fn query_stream(&self, stream: RawStream) -> Result<bool> {
        self.health.check()?;
        // SAFETY: the handle is live.
        Ok(unsafe { stream_of(stream) }.end().is_reached())
    }

    fn create_event(&self) -> Result<RawEvent> {
        self.health.check()?;
        Ok(RawEvent(into_handle(Event::default())))
    }

    fn create_timing_event(&self) -> Result<RawEvent> {
        self.health.check()?;
        Ok(RawEvent(into_handle(Event::with_timing())))
    }

    unsafe fn destroy_event(&self, event: RawEvent) {
        // SAFETY: the handle is live, and `create_event` made it of this type.
        unsafe { drop_handle::<Event>(event.0) };
    }

    unsafe fn record_event(&self, event: RawEvent, stream: RawStream) -> Result<()> {
        self.health.check()?;
        // SAFETY: both handles are live.
        let (event, stream) = unsafe { (event_of(event), stream_of(stream)) };
        if let Some(stamp) = event.new_stamp() {
            // SAFETY: a stamp owns all that it refers to.
            unsafe { stream.submit(stamp, &self.stream_threads) };
        }
        *event.point.lock() = Some(stream.end());
        Ok(())
    }

    unsafe fn query_event(&self, event: RawEvent) -> Result<bool> {
        self.health.check()?;
        // SAFETY: the handle is live.
        let point = unsafe { event_of(event) }.point.lock();
        Ok(point.as_ref().is_none_or(Point::is_reached))
    }

    unsafe fn wait_event(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        // SAFETY: the handle is live.
        let point = unsafe { event_of(event) }.point.lock().clone();
        match point.filter(|point| !point.is_reached()) {
            // SAFETY: the handle is live, and a point keeps its own stream alive.
            Some(point) => unsafe { self.submit(stream, Work::Wait(point)) },
            None => self.health.check(),
        }
    }

    unsafe fn seconds_between(&self, from: RawEvent, to: RawEvent) -> Result<f64> {
        self.health.check()?;
        // SAFETY: both handles are live.
        let (from, to) = unsafe { (event_of(from), event_of(to)) };
        from.seconds_until(to).ok_or_else(|| Error::Driver {
            call: "seconds_between",
            code: -1,
            message: "an event has no time stamp".to_owned(),
            unsent: Default::default(),
        })
    }

    fn free_memory(&self) -> Result<usize> {
        self.health.check()?;
        Ok(self.memory.available())
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        self.health.check()?;
        Ok(self.memory.allocate(bytes)?.as_ptr().expose_provenance())
    }

    unsafe fn free(&self, address: usize, bytes: usize) {
        if !self.health.is_failing() {
            let memory = ptr::with_exposed_provenance_mut(address);
            // SAFETY: the allocation is this device's, and idle.
            unsafe { self.memory.free(memory, bytes) };
        }
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<NonNull<u8>> {
        self.health.check()?;
        memory::allocate("pinned", bytes)
    }

    unsafe fn free_pinned(&self, memory: NonNull<u8>, bytes: usize) {
        // A kernel that outlives its device's failure may still be using it.
        if !self.health.is_failing() {
            // SAFETY: the allocation came from `allocate_pinned`, and is idle.
            unsafe { memory::free(memory.as_ptr(), bytes) };
        }
    }

    fn share_memory_with(&self, _peer_index: usize) -> bool {
        true
    }

    unsafe fn copy(&self, stream: RawStream, copy: RawCopy) -> Result<()> {
        // SAFETY: the trait asks the same of the caller.
        unsafe { self.submit_step(stream, Step::Copy(copy)) }
    }

    unsafe fn fill(
        &self,
        stream: RawStream,
        address: usize,
        pattern: Pattern,
        count: usize,
    ) -> Result<()> {
        let fill = Step::Fill {
            address,
            pattern,
            count,
        };
        // SAFETY: the trait asks the same of the caller.
        unsafe { self.submit_step(stream, fill) }
    }

    fn compile(&self, unit: &TranslationUnit) -> Result<Compiled> {
        self.health.check()?;
        cpu::compile(unit)
    }

    unsafe fn load(&self, image: &[u8]) -> Result<LoadedModule> {
        self.health.check()?;
        // SAFETY: the caller trusts the code.
        unsafe { library::load(image) }
    }

    unsafe fn unload(&self, module: RawModule) {
        if !self.health.is_failing() {
            // SAFETY: the handle is live, and none of its kernels is pending.
            unsafe { library::unload(module) };
        }
    }

    unsafe fn launch(
        &self,
        stream: RawStream,
        function: RawFunction,
        geometry: &Geometry,
        arguments: &[u8],
    ) -> Result<()> {
        let launch = Step::Launch {
            function,
            geometry: *geometry,
            arguments,
        };
        // SAFETY: the trait asks the same of the caller.
        unsafe { self.submit_step(stream, launch) }
    }

    unsafe fn create_graph(&self, nodes: &[GraphNode<'_>]) -> Result<RawGraph> {
        self.health.check()?;
        Ok(RawGraph(into_handle(Graph::new(nodes))))
    }

    unsafe fn update_graph(&self, graph: RawGraph, index: usize, step: Step<'_>) -> Result<()> {
        self.health.check()?;
        // SAFETY: both handles are live, and no other thread uses the graph.
        unsafe { (*graph_of(graph)).update(index, step) };
        Ok(())
    }

    unsafe fn launch_graph(&self, stream: RawStream, graph: RawGraph) -> Result<()> {
        // SAFETY: the handles are live, and so is all that the steps refer to.
        unsafe { self.submit(stream, (*graph_of(graph)).work()) }
    }

    unsafe fn destroy_graph(&self, graph: RawGraph) {
        // SAFETY: the handle is live, and `create_graph` made it of this type.
        unsafe { drop_handle::<Graph>(graph.0) };
    }

    fn graph_update_limit(&self) -> Option<usize> {
        None
    }
}

fn graph_of(graph: RawGraph) -> *mut Graph {
    ptr::with_exposed_provenance_mut(graph.0)
}

fn into_handle<T>(value: T) -> usize {
    Box::into_raw(Box::new(value)).expose_provenance()
}

/// # Safety
/// `handle` came from `into_handle::<T>`, and is not used again.
unsafe fn drop_handle<T>(handle: usize) {
    // SAFETY: the caller's promise.
    drop(unsafe { Box::<T>::from_raw(ptr::with_exposed_provenance_mut(handle)) });
}

/// # Safety
/// The handle stays live for `'a`.
unsafe fn stream_of<'a>(stream: RawStream) -> &'a Arc<Stream> {
    // SAFETY: `create_stream` boxed this type.
    unsafe { &*ptr::with_exposed_provenance(stream.0) }
}

/// # Safety
/// The handle stays live for `'a`.
unsafe fn event_of<'a>(event: RawEvent) -> &'a Event {
    // SAFETY: `create_event` boxed this type.
    unsafe { &*ptr::with_exposed_provenance(event.0) }
}
