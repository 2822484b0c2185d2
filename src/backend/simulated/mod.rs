//! A CPU device that blocks wherever a real driver does, and fails on request.

mod driver;
mod graphs;
mod stalls;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::cpu::CpuDriver;
use super::{Priority, RawGraph, RawStream};
use crate::error::{Error, Result};
use graphs::Graphs;
pub(crate) use stalls::Latch;
use stalls::Stalls;

/// Far from the indices that programs open, so that error messages tell them apart.
static NEXT_INDEX: AtomicUsize = AtomicUsize::new(1_000_000);

/// A kind of driver call that a [`SimulatedDevice`](crate::testing::SimulatedDevice) can fail.
///
/// See [`fail_next`](crate::testing::SimulatedDevice::fail_next) for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Call {
    /// A kernel launch.
    Launch,
    /// A copy, or one chunk of a large one.
    Copy,
    /// A fill, such as the one behind [`zeros`](crate::Stream::zeros).
    Fill,
    /// Loading a module.
    Load,
    /// Creating a driver's stream, when a stream has work and none is idle, as on a new device.
    CreateStream,
    /// Recording the event that follows each operation.
    RecordEvent,
    /// Making one stream wait for another.
    WaitEvent,
    /// Building the driver's form of a graph.
    CreateGraph,
    /// Changing one node of a graph.
    UpdateGraph,
    /// A launch of a whole graph.
    LaunchGraph,
    /// Making the device current on a thread, which comes before every other call. If that was a
    /// query for the end of some work, the device fails, though its copies go on.
    Bind,
}

pub(crate) struct Simulation {
    cpu: CpuDriver,
    stalls: Arc<Stalls>,
    graphs: Graphs,
    /// How many more calls of each kind fail.
    failures: Mutex<HashMap<Call, usize>>,
    /// How many streams of each priority have been created.
    streams: Mutex<HashMap<Priority, usize>>,
    is_out_of_memory: Mutex<bool>,
    allocations: AtomicUsize,
    kernel_launches: AtomicUsize,
}

impl Simulation {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            cpu: CpuDriver::new(NEXT_INDEX.fetch_add(1, Relaxed)),
            stalls: Arc::default(),
            graphs: Graphs::default(),
            failures: Mutex::default(),
            streams: Mutex::default(),
            is_out_of_memory: Mutex::new(false),
            allocations: AtomicUsize::new(0),
            kernel_launches: AtomicUsize::new(0),
        })
    }

    pub(crate) fn fail_next(&self, call: Call) {
        *self.failures.lock().entry(call).or_default() += 1;
    }

    pub(crate) fn set_out_of_memory(&self, is_out: bool) {
        *self.is_out_of_memory.lock() = is_out;
    }

    pub(crate) fn allocations(&self) -> usize {
        self.allocations.load(Relaxed)
    }

    pub(crate) fn kernel_launches(&self) -> usize {
        self.kernel_launches.load(Relaxed)
    }

    pub(crate) fn graph_launches(&self) -> usize {
        self.graphs.launches()
    }

    pub(crate) fn live_graphs(&self) -> usize {
        self.graphs.live()
    }

    pub(crate) fn fault(&self, reason: &str) {
        self.cpu.fail(reason);
        self.stalls.release_all();
    }

    /// Holds `stream` up, as a running kernel would, until `latch` opens.
    ///
    /// # Safety
    ///
    /// `stream` is this device's.
    pub(crate) unsafe fn hold(&self, stream: RawStream, latch: Latch) -> Result<()> {
        let stalls = self.stalls.clone();
        let wait = Box::new(move || stalls.wait_for_latch(&latch));
        // SAFETY: the caller's promise.
        unsafe {
            self.queue("a gate", stream, true, || {
                self.cpu.run_on_stream(stream, wait)
            })
        }
    }

    pub(crate) fn open(&self, latch: &Latch) {
        self.stalls.open(latch);
    }

    fn injected(&self, call: Call) -> Result<()> {
        match self.failures.lock().get_mut(&call) {
            Some(left) if *left > 0 => {
                *left -= 1;
                Err(Error::Driver {
                    call: "a simulated call",
                    code: -1,
                    message: format!("an injected failure of {call:?}"),
                    unsent: Default::default(),
                })
            }
            _ => Ok(()),
        }
    }

    fn allocation(&self, memory: &'static str, requested: usize) -> Result<()> {
        self.allocations.fetch_add(1, Relaxed);
        if !*self.is_out_of_memory.lock() {
            return Ok(());
        }
        let reason = "the simulated device has none".to_owned();
        Err(Error::OutOfMemory {
            memory,
            requested,
            reason,
            unsent: Default::default(),
        })
    }

    /// Declares a call that blocks. On a thread that is not the library's own, that is a bug in the
    /// library, and fails the test.
    fn blocks(&self, what: &str) {
        if !crate::sys::may_block() {
            self.report_bug(&format!(
                "{what} would have blocked a thread of the executor's"
            ));
        }
    }

    /// Declares a call that needs the graph idle. After a fault nobody can tell whether it is.
    fn needs_idle(&self, what: &str, graph: RawGraph) {
        if self.graphs.is_in_flight(graph) && !self.cpu.is_failing() {
            self.report_bug(&format!("a graph was {what} while in flight"));
        }
    }

    /// The fault reaches the test even where the panic is on one of the library's threads.
    fn report_bug(&self, report: &str) -> ! {
        self.fault(report);
        panic!("{report}");
    }

    /// Runs `submit` as one entry of the stream's queue.
    ///
    /// # Safety
    ///
    /// `stream` is this device's.
    unsafe fn queue(
        &self,
        what: &str,
        stream: RawStream,
        is_kernel: bool,
        submit: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let entry = self.stalls.enter(stream, is_kernel, || self.blocks(what));
        submit()?;
        // SAFETY: the caller's promise.
        unsafe { self.cpu.run_on_stream(stream, Box::new(|| drop(entry))) }
    }
}
