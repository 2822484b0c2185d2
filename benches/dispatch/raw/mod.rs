//! The baseline: the vendor's driver, called directly. A failed call ends the benchmark.

mod functions;
mod kernels;
mod nested;
mod requests;

use std::cell::Cell;
use std::ffi::{c_int, c_uint, c_void};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr::{self, null_mut};

use async_hip::{Backend, DeviceId};
use libloading::Library;

use crate::Result;
use crate::sequence::{BUFFERS, Launch, Sums, counter_len, family};
use functions::{Functions, Handle, check};
pub use nested::NestingKernel;
pub use requests::{RawLaunch, UpdatableGraph};

#[derive(Clone, Copy)]
pub struct RawKernel(Handle);

// None of these is ever destroyed.
#[derive(Clone, Copy, Default)]
pub struct RawStream(Handle);
#[derive(Clone, Copy)]
pub struct RawEvent(Handle);
#[derive(Clone, Copy)]
pub struct RawGraph(Handle);

/// Device memory that is never freed.
#[derive(Clone, Copy, Default)]
pub struct RawMemory {
    address: Handle,
    bytes: usize,
}

impl RawMemory {
    pub fn address(self) -> u64 {
        self.address as u64
    }

    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// The pointer and length of a slice of `u32`.
    fn words(self, range: Range<usize>) -> (Handle, usize) {
        assert!(range.end * size_of::<u32>() <= self.bytes);
        (self.address + range.start * size_of::<u32>(), range.len())
    }
}

/// The buffers that the `count` and `busy` kernels add to, in one allocation.
#[derive(Clone, Copy, Default)]
pub struct RawCounters(RawMemory);

impl RawCounters {
    /// In elements. It spaces them as separate allocations would be.
    const STRIDE: usize = 32;

    /// The pointer and length that a launch passes.
    pub fn of(self, launch: Launch) -> (u64, u64) {
        let address = self.0.address + launch.buffer * Self::STRIDE * size_of::<u64>();
        (address as u64, counter_len(launch.buffer) as u64)
    }
}

pub struct Raw {
    library: &'static Library,
    api: Functions,
    context: Handle,
    pub stream: RawStream,
    pub counters: RawCounters,
    pub count: Vec<RawKernel>,
    pub busy: Vec<RawKernel>,
    pub stage: Vec<RawKernel>,
    cell: Vec<RawKernel>,
}

impl Raw {
    pub fn new(device: DeviceId, image: &[u8]) -> Result<Self> {
        let is_cuda = device.backend() == Backend::Cuda;
        let names: &[&str] = match is_cuda {
            true => &["libcuda.so.1"],
            false => &["libamdhip64.so.7", "libamdhip64.so.6"],
        };
        // SAFETY: it is the vendor's driver, whose initialisers are sound to run.
        let library = names
            .iter()
            .find_map(|name| unsafe { Library::new(*name) }.ok());
        let library = &*Box::leak(Box::new(
            library.ok_or("the driver's library was not found")?,
        ));
        let mut raw = Self {
            library,
            api: Functions::resolve(library, is_cuda)?,
            context: 0,
            stream: RawStream::default(),
            counters: RawCounters::default(),
            count: Vec::new(),
            busy: Vec::new(),
            stage: Vec::new(),
            cell: Vec::new(),
        };
        // SAFETY: it takes no pointer, and may be called again.
        check(unsafe { (raw.api.init)(0) });
        // SAFETY: the pointer is to a field.
        check(unsafe { (raw.api.retain)(&mut raw.context, c_int::try_from(device.index())?) });

        let entered = raw.enter();
        let (stream, module) = (entered.create_stream(), entered.load(image));
        let [count, busy, stage, cell] = ["count", "busy", "stage", "cell"]
            .map(|name| family(name, |name| entered.kernel(module, name)));
        drop(entered);
        (raw.count, raw.busy, raw.stage, raw.cell) = (count?, busy?, stage?, cell?);
        raw.stream = stream;
        let counters = raw.enter().allocate_counters();
        raw.counters = counters;
        Ok(raw)
    }

    /// Makes the context current, outside what is timed. It is taken away again afterwards, so
    /// that the library gains nothing by it.
    pub fn enter(&self) -> Entered<'_> {
        // SAFETY: the context is retained.
        check(unsafe { (self.api.push)(self.context) });
        Entered(self, ptr::null())
    }

    /// Makes the context current once on each thread, for a process that has no other.
    pub fn stay_entered(&self, calls: impl FnOnce(&Entered<'_>)) {
        thread_local!(static IS_ENTERED: Cell<bool> = const { Cell::new(false) });
        calls(&ManuallyDrop::new(match IS_ENTERED.replace(true) {
            true => Entered(self, ptr::null()),
            false => self.enter(),
        }));
    }
}

/// The pointer keeps it on its thread.
pub struct Entered<'a>(&'a Raw, #[expect(dead_code)] *const ());

impl Entered<'_> {
    pub fn create_stream(&self) -> RawStream {
        const NON_BLOCKING: c_uint = 1;
        let mut stream = 0;
        // SAFETY: the pointer is to a local.
        check(unsafe { (self.0.api.create_stream)(&mut stream, NON_BLOCKING) });
        RawStream(stream)
    }

    pub fn create_event(&self) -> RawEvent {
        const DISABLE_TIMING: c_uint = 2;
        let mut event = 0;
        // SAFETY: the pointer is to a local.
        check(unsafe { (self.0.api.create_event)(&mut event, DISABLE_TIMING) });
        RawEvent(event)
    }

    #[inline]
    pub fn record(&self, event: RawEvent, stream: RawStream) {
        // SAFETY: both handles live for ever.
        check(unsafe { (self.0.api.record)(event.0, stream.0) });
    }

    #[inline]
    pub fn wait(&self, stream: RawStream, event: RawEvent) {
        // SAFETY: both handles live for ever.
        check(unsafe { (self.0.api.wait)(stream.0, event.0, 0) });
    }

    /// Has the driver's thread run `function` when the stream gets here.
    pub fn call_back<F: FnOnce() + Send + 'static>(&self, stream: RawStream, function: F) {
        unsafe extern "C" fn call<F: FnOnce()>(function: *mut c_void) {
            // SAFETY: it is the box from below, and the driver calls this once.
            (unsafe { Box::from_raw(function.cast::<F>()) })();
        }
        let function = Box::into_raw(Box::new(function)).cast();
        // SAFETY: the stream lives for ever, and `call` is for this type.
        check(unsafe { (self.0.api.call_back)(stream.0, call::<F>, function) });
    }

    /// A graph of what `launches` launches.
    pub fn capture(&self, launches: impl FnOnce()) -> RawGraph {
        self.capture_on(self.0.stream, launches)
    }

    pub fn capture_on(&self, stream: RawStream, launches: impl FnOnce()) -> RawGraph {
        const THIS_THREAD: c_int = 1;
        let api = &self.0.api;
        let (mut graph, mut executable) = (0, 0);
        // SAFETY: the pointers are to locals, and the stream lives for ever.
        unsafe {
            check((api.begin_capture)(stream.0, THIS_THREAD));
            launches();
            check((api.end_capture)(stream.0, &mut graph));
            check((api.instantiate)(&mut executable, graph, 0));
        }
        RawGraph(executable)
    }

    #[inline]
    pub fn launch_graph(&self, graph: RawGraph) {
        self.launch_graph_on(self.0.stream, graph);
    }

    #[inline]
    pub fn launch_graph_on(&self, stream: RawStream, graph: RawGraph) {
        // SAFETY: both handles live for ever.
        check(unsafe { (self.0.api.launch_graph)(graph.0, stream.0) });
    }

    pub fn allocate(&self, bytes: usize) -> RawMemory {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        check(unsafe { (self.0.api.allocate)(&mut address, bytes) });
        RawMemory { address, bytes }
    }

    pub fn allocate_pinned(&self, bytes: usize) -> &'static mut [u8] {
        let mut memory = null_mut();
        // SAFETY: the memory is zeroed before it is borrowed, and never freed.
        unsafe {
            check((self.0.api.allocate_pinned)(&mut memory, bytes, 0));
            memory.write_bytes(0, bytes);
            std::slice::from_raw_parts_mut(memory, bytes)
        }
    }

    #[inline]
    pub fn synchronize(&self) {
        self.synchronize_stream(self.0.stream);
    }

    #[inline]
    pub fn synchronize_stream(&self, stream: RawStream) {
        // SAFETY: the stream is never destroyed.
        check(unsafe { (self.0.api.synchronize)(stream.0) });
    }

    pub fn upload(&self, into: RawMemory, host: &[u8]) {
        assert_eq!(host.len(), into.bytes);
        // SAFETY: the sizes agree, and the copy is waited for.
        check(unsafe {
            (self.0.api.upload)(into.address, host.as_ptr(), into.bytes, self.0.stream.0)
        });
        self.synchronize();
    }

    pub fn download(&self, from: RawMemory, host: &mut [u8]) {
        assert_eq!(host.len(), from.bytes);
        let host = host.as_mut_ptr();
        // SAFETY: the sizes agree, and the copy is waited for.
        check(unsafe { (self.0.api.download)(host, from.address, from.bytes, self.0.stream.0) });
        self.synchronize();
    }

    pub fn upload_new(&self, host: &[u8]) -> RawMemory {
        let memory = self.allocate(host.len());
        self.upload(memory, host);
        memory
    }

    pub fn download_new<T: bytemuck::Pod>(&self, from: RawMemory) -> Vec<T> {
        let mut host = vec![T::zeroed(); from.bytes / size_of::<T>()];
        self.download(from, bytemuck::cast_slice_mut(&mut host));
        host
    }

    pub fn allocate_counters(&self) -> RawCounters {
        RawCounters(self.upload_new(&[0; BUFFERS * RawCounters::STRIDE * size_of::<u64>()]))
    }

    pub fn read_counters(&self, counters: RawCounters) -> Sums {
        let all = self.download_new::<u64>(counters.0);
        std::array::from_fn(|buffer| all[buffer * RawCounters::STRIDE])
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        // SAFETY: `enter` has pushed a context on this thread.
        check(unsafe { (self.0.api.pop)(&mut 0) });
    }
}
