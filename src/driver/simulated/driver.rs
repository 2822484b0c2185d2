//! The CPU driver's calls, each behind the waits and failures of a real one.

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Call, Simulation};
use crate::driver::{
    Compiled, DeviceInfo, Direction, Driver, Geometry, LoadedModule, Pattern, PreviousBinding,
    RawCopy, RawEvent, RawFunction, RawModule, RawStream, Unit,
};
use crate::error::Result;

/// The size of the pinned memory at each address. As on a GPU, it is pinned for every device.
static PINNED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

fn is_pinned(address: usize) -> bool {
    let pinned = PINNED.lock();
    let below = pinned.range(..=address).next_back();
    below.is_some_and(|(start, bytes)| address < start + bytes)
}

impl Driver for Arc<Simulation> {
    fn info(&self) -> &DeviceInfo {
        self.cpu.info()
    }

    fn bind(&self) -> Result<PreviousBinding> {
        self.cpu.bind()
    }

    fn unbind(&self, previous: PreviousBinding) {
        self.cpu.unbind(previous);
    }

    fn create_stream(&self) -> Result<RawStream> {
        self.blocks("creating a stream");
        self.injected(Call::CreateStream)?;
        self.stalls.stall(|| self.cpu.create_stream())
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
        self.cpu.create_event()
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
        let host = match copy.direction {
            Direction::HostToDevice => Some(copy.from),
            Direction::DeviceToHost => Some(copy.to),
            Direction::WithinDevice | Direction::Peer { .. } => None,
        };
        if host.is_some_and(|address| !is_pinned(address)) {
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

    fn compile(&self, unit: &Unit) -> Result<Compiled> {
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
        // SAFETY: the caller's promise.
        unsafe {
            self.queue("a launch", stream, true, || {
                self.cpu.launch(stream, function, geometry, arguments)
            })
        }
    }
}

impl Simulation {
    /// A kernel's trap must end the waits as an injected fault does.
    fn noting_faults(&self, answer: Result<bool>) -> Result<bool> {
        answer.inspect_err(|_| self.stalls.release_all())
    }
}
