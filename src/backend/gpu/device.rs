//! The [`Driver`] of one AMD or NVIDIA device.

use std::ffi::{c_int, c_uint};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU32;

use super::abi::constants::{
    EVENT_DEFAULT, EVENT_DISABLE_TIMING, PRIORITY_NORMAL, STREAM_NON_BLOCKING,
};
use super::abi::{Common, Status};
use super::context::Context;
use super::graph::Graphs;
use super::memory::{self, DeviceMemory};
use super::registrar::Registrar;
use super::runtime::{Runtime, Vendor};
use super::sequence::Sequence;
use super::signals;
use super::{describe, kernel, module, printers};
use crate::backend::{
    DeviceInfo, Direction, Driver, Geometry, GraphNode, LoadedModule, Pattern, PinInPlace,
    PreviousBinding, Priority, Quirk, Quirks, RawCopy, RawEvent, RawFunction, RawGraph, RawModule,
    RawStream, Signal, Step,
};
use crate::compile::{Compiled, TranslationUnit};
use crate::error::Result;

/// It owns nothing of the driver's, so it can be dropped on any thread and at any time.
pub(super) struct GpuDevice {
    info: DeviceInfo,
    runtime: &'static Runtime,
    context: Context,
    memory: DeviceMemory,
    graphs: Graphs,
    /// Whether its graphs are [`Sequence`]s.
    pub makes_sequences: bool,
    registrar: Option<Registrar>,
    signals: &'static [AtomicU32],
}

impl GpuDevice {
    pub(super) fn open(runtime: &'static Runtime, index: usize) -> Result<Self> {
        let info = describe::describe(runtime, index)?;
        let context = Context::of(runtime, index)?;
        let registrar = Registrar::of(runtime, index)?;
        let previous = context.bind()?;
        let memory = DeviceMemory::of(runtime, &info);
        let graphs = Graphs::of(runtime, &info);
        let signals = signals::words(runtime, index);
        context.unbind(previous);
        // HIP sets a device up when its first stream is made.
        crate::sys::watch_exit_and_fork();
        Ok(Self {
            info,
            runtime,
            context,
            memory: memory?,
            graphs: graphs?,
            makes_sequences: runtime.quirks.has(Quirk::GraphsSkipWaits)
                || runtime.quirks.has(Quirk::WrongFillNodes),
            registrar,
            signals,
        })
    }

    #[inline]
    fn api(&self) -> &Common {
        &self.runtime.api
    }

    #[inline]
    fn may_fetch_output(&self) -> bool {
        self.runtime.quirks.has(Quirk::PrintsOnlyWhenAwaited) && printers::exist()
    }

    fn priority_number(&self, priority: Priority) -> Result<c_int> {
        let range = || {
            let (mut lowest, mut highest) = (0, 0);
            // SAFETY: the pointers are to locals.
            let status = unsafe { self.api().priority_range(&mut lowest, &mut highest) };
            self.runtime.check(status).map(|()| (lowest, highest))
        };
        Ok(match priority {
            Priority::Low => range()?.0,
            Priority::Normal => PRIORITY_NORMAL,
            Priority::High => range()?.1,
        })
    }

    fn event_with(&self, flags: c_uint) -> Result<RawEvent> {
        let mut event = 0;
        // SAFETY: the pointer is to a local.
        let status = unsafe { self.api().event_create(&mut event, flags) };
        self.runtime.check(status).map(|()| RawEvent(event))
    }

    /// # Safety
    ///
    /// As for [`Driver::copy`].
    unsafe fn copy_peer(
        &self,
        stream: RawStream,
        copy: RawCopy,
        from_index: usize,
        to_index: usize,
    ) -> Result<Status> {
        let RawCopy {
            from, to, bytes, ..
        } = copy;
        let source = Context::of(self.runtime, from_index)?.handle;
        let target = Context::of(self.runtime, to_index)?.handle;
        // SAFETY: each address is paired with its own device. The caller answers for the rest.
        Ok(unsafe {
            match &self.runtime.vendor {
                Vendor::Hip(hip) => {
                    hip.copy_peer(to, target as c_int, from, source as c_int, bytes, stream.0)
                }
                Vendor::Cuda(cuda, _) => cuda.copy_peer(to, target, from, source, bytes, stream.0),
            }
        })
    }
}

impl Driver for GpuDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn quirks(&self) -> Quirks {
        self.runtime.quirks
    }

    /// A call that fetches the output of `printf` blocks while standard output is full.
    fn admits_callers(&self) -> bool {
        !self.runtime.quirks.has(Quirk::LaunchesBlock) && !self.may_fetch_output()
    }

    fn bind(&self) -> Result<PreviousBinding> {
        self.context.bind()
    }

    fn unbind(&self, previous: PreviousBinding) {
        self.context.unbind(previous);
    }

    fn create_stream(&self, priority: Priority) -> Result<RawStream> {
        let priority = self.priority_number(priority)?;
        let (mut stream, flags) = (0, STREAM_NON_BLOCKING);
        // SAFETY: the pointer is to a local.
        let status = unsafe { self.api().stream_create(&mut stream, flags, priority) };
        self.runtime.check(status).map(|()| RawStream(stream))
    }

    unsafe fn destroy_stream(&self, stream: RawStream) {
        // SAFETY: the trait's contract.
        let status = unsafe { self.api().stream_destroy(stream.0) };
        self.runtime.log_failure(status);
    }

    unsafe fn query_stream(&self, stream: RawStream) -> Result<bool> {
        // SAFETY: the trait's contract.
        let status = unsafe { self.api().stream_query(stream.0) };
        self.runtime.check_query(status)
    }

    fn new_signal(&self) -> Option<Signal> {
        Signal::take(self.signals)
    }

    unsafe fn raise_signal(&self, stream: RawStream, signal: &Signal) -> bool {
        // SAFETY: the trait's contract.
        unsafe { signals::raise(self.runtime, stream, signal) }
    }

    fn create_event(&self) -> Result<RawEvent> {
        self.event_with(EVENT_DISABLE_TIMING)
    }

    fn create_timing_event(&self) -> Result<RawEvent> {
        self.event_with(EVENT_DEFAULT)
    }

    unsafe fn destroy_event(&self, event: RawEvent) {
        // SAFETY: the trait's contract.
        let status = unsafe { self.api().event_destroy(event.0) };
        self.runtime.log_failure(status);
    }

    unsafe fn record_event(&self, event: RawEvent, stream: RawStream) -> Result<()> {
        // SAFETY: the trait's contract.
        let status = unsafe { self.api().event_record(event.0, stream.0) };
        self.runtime.check(status)
    }

    unsafe fn query_event(&self, event: RawEvent) -> Result<bool> {
        // SAFETY: the trait's contract.
        let status = unsafe { self.api().event_query(event.0) };
        let is_finished = self.runtime.check_query(status)?;
        if is_finished
            && self.may_fetch_output()
            && let Vendor::Cuda(cuda, _) = &self.runtime.vendor
        {
            // SAFETY: as above. The event has finished, so this only fetches what was printed.
            let status = unsafe { cuda.event_synchronize(event.0) };
            self.runtime.check(status)?;
        }
        Ok(is_finished)
    }

    unsafe fn wait_event(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        // SAFETY: the trait's contract.
        let status = unsafe { self.api().stream_wait_event(stream.0, event.0, 0) };
        self.runtime.check(status)
    }

    unsafe fn seconds_between(&self, from: RawEvent, to: RawEvent) -> Result<f64> {
        let mut milliseconds = 0.0;
        // SAFETY: the trait's contract, and the pointer is to a local.
        let status = unsafe { self.api().event_elapsed(&mut milliseconds, from.0, to.0) };
        self.runtime.check(status)?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    fn free_memory(&self) -> Result<usize> {
        self.memory.free_bytes()
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        self.memory.allocate(bytes)
    }

    unsafe fn free(&self, address: usize, _bytes: usize) {
        // SAFETY: the trait's contract.
        unsafe { self.memory.free(address) }
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<NonNull<u8>> {
        memory::allocate_pinned(self.runtime, bytes)
    }

    unsafe fn free_pinned(&self, memory: NonNull<u8>, _bytes: usize) {
        // SAFETY: the trait's contract.
        let status = unsafe { self.api().pinned_free(memory.as_ptr().cast()) };
        self.runtime.log_failure(status);
    }

    fn pin_in_place(&self) -> Option<&dyn PinInPlace> {
        Some(self.registrar.as_ref()?)
    }

    fn share_memory_with(&self, peer_index: usize) -> bool {
        // With the peer's context made here, a peer copy never has to make it.
        self.memory.share_with(peer_index) && Context::of(self.runtime, peer_index).is_ok()
    }

    unsafe fn copy(&self, stream: RawStream, copy: RawCopy) -> Result<()> {
        let RawCopy {
            from, to, bytes, ..
        } = copy;
        let api = self.api();
        // SAFETY: the trait's contract.
        self.runtime.check(unsafe {
            match copy.direction {
                Direction::HostToDevice => {
                    api.copy_to_device(to, ptr::with_exposed_provenance(from), bytes, stream.0)
                }
                Direction::DeviceToHost => {
                    api.copy_to_host(ptr::with_exposed_provenance_mut(to), from, bytes, stream.0)
                }
                Direction::WithinDevice => api.copy_within(to, from, bytes, stream.0),
                Direction::Peer { from, to } => self.copy_peer(stream, copy, from, to)?,
            }
        })
    }

    unsafe fn fill(
        &self,
        stream: RawStream,
        address: usize,
        pattern: Pattern,
        count: usize,
    ) -> Result<()> {
        // SAFETY: the trait's contract.
        self.runtime.check(unsafe {
            match pattern {
                Pattern::U8(value) => self.api().fill_8(address, value, count, stream.0),
                Pattern::U16(value) => self.api().fill_16(address, value, count, stream.0),
                Pattern::U32(value) => self.api().fill_32(address, value, count, stream.0),
            }
        })
    }

    fn compile(&self, unit: &TranslationUnit) -> Result<Compiled> {
        super::compiler(self.runtime.backend).compile(&self.info.architecture, unit)
    }

    unsafe fn load(&self, image: &[u8]) -> Result<LoadedModule> {
        // SAFETY: the trait's contract.
        unsafe { module::load(self.runtime, &self.info, image) }
    }

    unsafe fn unload(&self, module: RawModule) {
        // SAFETY: the trait's contract.
        unsafe { module::unload(module) }
    }

    unsafe fn launch(
        &self,
        stream: RawStream,
        function: RawFunction,
        geometry: &Geometry,
        arguments: &[u8],
    ) -> Result<()> {
        // SAFETY: the trait's contract.
        let status = unsafe { kernel::launch(self.runtime, stream, function, geometry, arguments) };
        self.runtime.check(status)
    }

    fn stand_in(&self) -> Option<RawFunction> {
        self.graphs.stand_in()
    }

    unsafe fn create_graph(&self, nodes: &[GraphNode<'_>]) -> Result<RawGraph> {
        // SAFETY: the trait's contract.
        unsafe {
            if self.makes_sequences {
                Sequence::create(&self.graphs, nodes)
            } else {
                self.graphs.create(nodes)
            }
        }
    }

    unsafe fn create_chain(&self, steps: &[Step<'_>]) -> Result<RawGraph> {
        // SAFETY: the trait's contract, and a device makes one kind of graph.
        unsafe {
            if self.makes_sequences {
                GraphNode::with_chain(steps.iter().copied(), |nodes| self.create_graph(nodes))
            } else {
                self.graphs.create_chain(steps)
            }
        }
    }

    unsafe fn update_graph(&self, graph: RawGraph, index: usize, step: Step<'_>) -> Result<()> {
        // SAFETY: the trait's contract, and a device makes one kind of graph.
        self.runtime.check(unsafe {
            if self.makes_sequences {
                Sequence::update(&self.graphs, graph, index, step)
            } else {
                self.graphs.update(graph, index, step)
            }
        })
    }

    unsafe fn launch_graph(&self, stream: RawStream, graph: RawGraph) -> Result<()> {
        // SAFETY: the trait's contract, which covers a sequence's chains.
        let launch = |graph| (self.runtime).check(unsafe { self.graphs.launch(stream, graph) });
        if self.makes_sequences {
            // SAFETY: the trait's contract, and a device makes one kind of graph.
            unsafe { Sequence::launch(self, launch, stream, graph) }
        } else {
            launch(graph)
        }
    }

    unsafe fn destroy_graph(&self, graph: RawGraph) {
        // SAFETY: the trait's contract, and a device makes one kind of graph.
        unsafe {
            if self.makes_sequences {
                Sequence::destroy(&self.graphs, graph);
            } else {
                self.graphs.destroy(graph);
            }
        }
    }

    fn graph_update_limit(&self) -> Option<usize> {
        self.graphs.update_limit()
    }
}
