//! The CPU driver's calls, each behind the waits and failures of a real one.

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::{Call, Simulation};
use crate::backend::stream_pool::initial_streams;
use crate::backend::{
    DeviceInfo, Direction, Driver, Geometry, GraphNode, LoadedModule, Pattern, PreviousBinding,
    Priority, Quirk, Quirks, RawCopy, RawEvent, RawFunction, RawGraph, RawModule, RawStream, Step,
};
use crate::compile::{Compiled, TranslationUnit};
use crate::error::Result;

/// The size of the pinned memory at each address. As on a GPU, it is pinned for every device.
static PINNED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

fn is_pinned(address: usize) -> bool {
    let pinned = PINNED.lock();
    let below = pinned.range(..=address).next_back();
    below.is_some_and(|(start, bytes)| address < start + bytes)
}

fn is_pageable(copy: RawCopy) -> bool {
    match copy.direction {
        Direction::HostToDevice => !is_pinned(copy.from),
        Direction::DeviceToHost => !is_pinned(copy.to),
        Direction::WithinDevice | Direction::Peer { .. } => false,
    }
}

impl Driver for Arc<Simulation> {
    fn info(&self) -> &DeviceInfo {
        self.cpu.info()
    }

    fn bind(&self) -> Result<PreviousBinding> {
        self.injected(Call::Bind)?;
        self.cpu.bind()
    }

    fn unbind(&self, previous: PreviousBinding) {
        self.cpu.unbind(previous);
    }

    fn create_stream(&self, priority: Priority) -> Result<RawStream> {
        self.blocks("creating a stream");
        self.injected(Call::CreateStream)?;
        self.stalls.stall(|| {
            if self.needs_room_for_stream(priority) {
                self.stalls.wait_for_kernels();
            }
            self.cpu.create_stream(priority)
        })
    }

    fn quirks(&self) -> Quirks {
        Quirks::default().with(Quirk::NewStreamsWaitForKernels)
    }

    unsafe fn destroy_stream(&self, stream: RawStream) {
        self.blocks("destroying a stream");
        // SAFETY: the caller's promise.
        unsafe { self.cpu.destroy_stream(stream) }
    }

    unsafe fn query_stream(&self, stream: RawStream) -> Result<bool> {
        // SAFETY: the caller's promise.
        self.noting_faults(unsafe { self.cpu.query_stream(stream) })
    }

    fn create_event(&self) -> Result<RawEvent> {
        self.check_event_creation();
        self.cpu.create_event()
    }

    fn create_timing_event(&self) -> Result<RawEvent> {
        self.check_event_creation();
        self.cpu.create_timing_event()
    }

    unsafe fn destroy_event(&self, event: RawEvent) {
        // SAFETY: the caller's promise.
        unsafe { self.cpu.destroy_event(event) }
    }

    unsafe fn record_event(&self, event: RawEvent, stream: RawStream) -> Result<()> {
        self.injected(Call::RecordEvent)?;
        // SAFETY: the caller's promise.
        unsafe {
            self.queue("a record", stream, false, || {
                self.cpu.record_event(event, stream)
            })
        }
    }

    unsafe fn query_event(&self, event: RawEvent) -> Result<bool> {
        // SAFETY: the caller's promise.
        self.noting_faults(unsafe { self.cpu.query_event(event) })
    }

    unsafe fn wait_event(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        self.injected(Call::WaitEvent)?;
        // SAFETY: the caller's promise.
        unsafe {
            self.queue("a wait", stream, false, || {
                self.cpu.wait_event(stream, event)
            })
        }
    }

    unsafe fn seconds_between(&self, from: RawEvent, to: RawEvent) -> Result<f64> {
        // SAFETY: the caller's promise.
        unsafe { self.cpu.seconds_between(from, to) }
    }

    fn free_memory(&self) -> Result<usize> {
        self.blocks("measuring memory");
        self.cpu.free_memory()
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        self.blocks("an allocation");
        self.allocation("device", bytes)?;
        self.cpu.allocate(bytes)
    }

    unsafe fn free(&self, address: usize, bytes: usize) {
        self.blocks("a free");
        // SAFETY: the caller's promise.
        unsafe { self.cpu.free(address, bytes) }
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<NonNull<u8>> {
        self.blocks("pinning");
        self.allocation("pinned", bytes)?;
        let memory = self.stalls.stall(|| self.cpu.allocate_pinned(bytes))?;
        PINNED.lock().insert(memory.addr().get(), bytes);
        Ok(memory)
    }

    unsafe fn free_pinned(&self, memory: NonNull<u8>, bytes: usize) {
        self.blocks("unpinning");
        PINNED.lock().remove(&memory.addr().get());
        self.stalls.stall(|| {
            self.stalls.wait_for_kernels();
            // SAFETY: the caller's promise.
            unsafe { self.cpu.free_pinned(memory, bytes) }
        });
    }

    fn share_memory_with(&self, _peer_index: usize) -> bool {
        false
    }

    unsafe fn copy(&self, stream: RawStream, copy: RawCopy) -> Result<()> {
        self.injected(Call::Copy)?;
        if is_pageable(copy) {
            self.blocks("a copy of pageable memory");
            self.stalls.wait_for_stream(stream);
        }
        // SAFETY: the caller's promise.
        unsafe { self.queue("a copy", stream, false, || self.cpu.copy(stream, copy)) }
    }

    unsafe fn fill(
        &self,
        stream: RawStream,
        address: usize,
        pattern: Pattern,
        count: usize,
    ) -> Result<()> {
        self.injected(Call::Fill)?;
        // SAFETY: the caller's promise.
        unsafe {
            self.queue("a fill", stream, false, || {
                self.cpu.fill(stream, address, pattern, count)
            })
        }
    }

    fn compile(&self, unit: &TranslationUnit) -> Result<Compiled> {
        self.blocks("compiling");
        self.cpu.compile(unit)
    }

    unsafe fn load(&self, image: &[u8]) -> Result<LoadedModule> {
        self.blocks("a load");
        self.injected(Call::Load)?;
        self.stalls.stall(|| {
            self.stalls.wait_for_kernels();
            // SAFETY: the caller's promise.
            unsafe { self.cpu.load(image) }
        })
    }

    unsafe fn unload(&self, module: RawModule) {
        self.blocks("an unload");
        self.stalls.wait_for_kernels();
        // SAFETY: the caller's promise.
        unsafe { self.cpu.unload(module) }
    }

    unsafe fn launch(
        &self,
        stream: RawStream,
        function: RawFunction,
        geometry: &Geometry,
        arguments: &[u8],
    ) -> Result<()> {
        self.injected(Call::Launch)?;
        self.kernel_launches.fetch_add(1, Relaxed);
        // SAFETY: the caller's promise.
        unsafe {
            self.queue("a launch", stream, true, || {
                self.cpu.launch(stream, function, geometry, arguments)
            })
        }
    }

    unsafe fn create_graph(&self, nodes: &[GraphNode<'_>]) -> Result<RawGraph> {
        self.blocks("creating a graph");
        self.injected(Call::CreateGraph)?;
        nodes.iter().for_each(|node| self.check_step(node.step));
        // SAFETY: the caller's promise.
        let graph = self
            .stalls
            .stall(|| unsafe { self.cpu.create_graph(nodes) })?;
        self.graphs.add(graph);
        Ok(graph)
    }

    unsafe fn update_graph(&self, graph: RawGraph, index: usize, step: Step<'_>) -> Result<()> {
        self.needs_idle("updated", graph);
        self.injected(Call::UpdateGraph)?;
        self.check_step(step);
        // SAFETY: the caller's promise.
        unsafe { self.cpu.update_graph(graph, index, step) }
    }

    unsafe fn launch_graph(&self, stream: RawStream, graph: RawGraph) -> Result<()> {
        self.injected(Call::LaunchGraph)?;
        // SAFETY: the caller's promise.
        unsafe {
            self.queue("a graph's launch", stream, true, || {
                let flight = self.graphs.launch(graph);
                self.cpu.launch_graph(stream, graph)?;
                self.cpu.run_on_stream(stream, Box::new(|| drop(flight)))
            })
        }
    }

    unsafe fn destroy_graph(&self, graph: RawGraph) {
        self.needs_idle("destroyed", graph);
        self.blocks("destroying a graph");
        self.graphs.remove(graph);
        // SAFETY: the caller's promise.
        self.stalls
            .stall(|| unsafe { self.cpu.destroy_graph(graph) });
    }

    fn graph_update_limit(&self) -> Option<usize> {
        self.cpu.graph_update_limit()
    }
}

impl Simulation {
    /// On NVIDIA, a thread that creates an event waits for all those that are launching.
    fn check_event_creation(&self) {
        if self.stalls.has_kernels() {
            self.blocks("creating an event");
        }
    }

    /// Counts a new stream. NVIDIA's driver makes room for 32 at a time, and the library's first
    /// ones are made there before any kernel runs.
    fn needs_room_for_stream(&self, priority: Priority) -> bool {
        let mut streams = self.streams.lock();
        let count = streams.entry(priority).or_default();
        let beyond_stock = count.checked_sub(initial_streams(priority));
        *count += 1;
        beyond_stock.is_some_and(|beyond| beyond.is_multiple_of(32))
    }

    fn check_step(&self, step: Step<'_>) {
        if matches!(step, Step::Copy(copy) if is_pageable(copy)) {
            self.report_bug("a graph was given a copy of pageable memory");
        }
    }

    /// A kernel's trap must end the waits as an injected fault does.
    fn noting_faults(&self, answer: Result<bool>) -> Result<bool> {
        answer.inspect_err(|_| self.stalls.release_all())
    }
}
