//! Tests of the backend through the [`Driver`] trait, and the safe wrappers that they share.

mod builds;
mod compiling;
mod convergence;
mod dialect;
mod faults;
mod graphs;
mod loading;
mod memory;
mod priorities;
mod streams;
mod timing;
mod toolchain;

use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use bytemuck::Pod;

use super::CpuDriver;
use crate::backend::{
    Direction, Driver, Geometry, GlobalSymbol, KernelSymbol, LoadedModule, Priority, RawCopy,
    RawEvent, RawStream,
};
use crate::compile::Source;
use crate::error::{Error, Result};

/// Kernels for the tests that are not about compiling.
static BASIC: LazyLock<Vec<u8>> = LazyLock::new(|| compile(include_str!("basic.hip")));

fn try_compile(text: &str) -> Result<Vec<u8>> {
    let source = Source::new(text).named("test.hip");
    let unit = crate::compile::TranslationUnit::prepare(&source, crate::Backend::Cpu)?;
    Ok(CpuDriver::new(0).compile(&unit)?.image)
}

fn compile(text: &str) -> Vec<u8> {
    try_compile(text).unwrap_or_else(|error| panic!("{error}"))
}

fn shape(blocks: u32, threads: u32) -> Geometry {
    Geometry {
        grid: [blocks, 1, 1],
        block: [threads, 1, 1],
        shared_bytes: 0,
    }
}

#[track_caller]
fn eventually(mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_done() {
        assert!(Instant::now() < deadline, "timed out");
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// A device with a module and a first stream. Handles and memory are leaked, and so stay valid.
struct Rig {
    driver: CpuDriver,
    module: LoadedModule,
    stream: RawStream,
}

impl Rig {
    fn new(image: &[u8]) -> Self {
        let driver = CpuDriver::new(0);
        Self {
            // SAFETY: the tests' kernels are trusted.
            module: unsafe { driver.load(image) }.unwrap(),
            stream: driver.create_stream(Priority::Normal).unwrap(),
            driver,
        }
    }

    fn kernel(&self, symbol: &str) -> &KernelSymbol {
        let mut kernels = self.module.kernels.iter();
        kernels
            .find(|kernel| kernel.symbol == symbol)
            .expect(symbol)
    }

    fn global(&self, symbol: &str) -> &GlobalSymbol {
        let mut globals = self.module.globals.iter();
        globals
            .find(|global| global.symbol == symbol)
            .expect(symbol)
    }

    fn zeros<T>(&self, len: usize) -> usize {
        self.driver.allocate(len * size_of::<T>()).unwrap()
    }

    fn launch(&self, stream: RawStream, symbol: &str, shape: Geometry, arguments: &[usize]) {
        self.try_launch(stream, symbol, shape, bytemuck::cast_slice(arguments))
            .unwrap();
    }

    fn try_launch(
        &self,
        stream: RawStream,
        symbol: &str,
        shape: Geometry,
        arguments: &[u8],
    ) -> Result<()> {
        let function = self.kernel(symbol).function;
        // SAFETY: the tests pass what their kernels expect.
        unsafe { self.driver.launch(stream, function, &shape, arguments) }
    }

    /// Runs a kernel whose one parameter is its output.
    fn output<T: Pod>(&self, symbol: &str, shape: Geometry, len: usize) -> Vec<T> {
        let output = self.zeros::<T>(len);
        self.launch(self.stream, symbol, shape, &[output]);
        self.read(output, len)
    }

    fn copy(&self, stream: RawStream, direction: Direction, from: usize, to: usize, bytes: usize) {
        let copy = RawCopy {
            direction,
            from,
            to,
            bytes,
        };
        // SAFETY: the tests pass ranges that they keep until the stream is idle.
        unsafe { self.driver.copy(stream, copy) }.unwrap();
    }

    fn write<T: Pod>(&self, address: usize, values: &[T]) {
        let (from, bytes) = (values.as_ptr().expose_provenance(), size_of_val(values));
        self.copy(self.stream, Direction::HostToDevice, from, address, bytes);
        self.finish(self.stream).unwrap();
    }

    fn read<T: Pod>(&self, address: usize, len: usize) -> Vec<T> {
        let mut values = vec![T::zeroed(); len];
        let (to, bytes) = (
            values.as_mut_ptr().expose_provenance(),
            len * size_of::<T>(),
        );
        self.copy(self.stream, Direction::DeviceToHost, address, to, bytes);
        self.finish(self.stream).unwrap();
        values
    }

    fn is_idle(&self, stream: RawStream) -> Result<bool> {
        // SAFETY: the stream is live.
        unsafe { self.driver.query_stream(stream) }
    }

    fn finish(&self, stream: RawStream) -> Result<()> {
        eventually(|| !matches!(self.is_idle(stream), Ok(false)));
        self.is_idle(stream).map(drop)
    }

    fn record(&self, stream: RawStream) -> RawEvent {
        let event = self.driver.create_event().unwrap();
        // SAFETY: both handles are live.
        unsafe { self.driver.record_event(event, stream) }.unwrap();
        event
    }

    fn has_passed(&self, event: RawEvent) -> Result<bool> {
        // SAFETY: the event is live.
        unsafe { self.driver.query_event(event) }
    }

    fn wait(&self, stream: RawStream, event: RawEvent) {
        // SAFETY: both handles are live.
        unsafe { self.driver.wait_event(stream, event) }.unwrap();
    }

    fn word(&self) -> &'static AtomicU32 {
        // SAFETY: pinned memory is aligned and initialised, and this is never freed.
        unsafe { self.driver.allocate_pinned(4).unwrap().cast().as_ref() }
    }

    /// Holds up `stream` with a kernel, and returns once a block of it is running.
    fn gate(&self, stream: RawStream, blocks: u32) -> Gate {
        self.gate_with("gate", stream, blocks)
    }

    fn gate_with(&self, kernel: &str, stream: RawStream, blocks: u32) -> Gate {
        let (open, entered) = (self.word(), self.word());
        self.launch(
            stream,
            kernel,
            shape(blocks, 1),
            &[address(open), address(entered)],
        );
        eventually(|| entered.load(SeqCst) > 0);
        Gate { open, entered }
    }
}

/// Opens when dropped.
struct Gate {
    open: &'static AtomicU32,
    entered: &'static AtomicU32,
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open.store(1, SeqCst);
    }
}

fn address(word: &AtomicU32) -> usize {
    word.as_ptr().expose_provenance()
}
