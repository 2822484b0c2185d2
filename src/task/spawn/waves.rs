//! The host step that runs one launch of a parent, until its last descendant has ended.

use std::sync::{Arc, LazyLock};

use tokio::runtime::Handle;

use super::cpu_workers::CpuWorkers;
use super::next_wave::{CpuCalls, NextWave};
use super::parent::Descendants;
use super::queue::SpawnQueue;
use super::supervisor::Supervisor;
use crate::backend::{Geometry, Pattern};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::kernel::Function;
use crate::memory::Use;
use crate::runtime::{HostStep, Mode, NestedWork, PackedArguments, Request};
use crate::sys::Workers;
use crate::task::record::Unit;
use crate::task::{Table, TaskCode};

/// A thread for each parent that is running, since one may wait for another that its CPU task has
/// launched. A stream runs one at a time.
static THREADS: LazyLock<Workers> = LazyLock::new(|| Workers::on_demand("hip-waves", usize::MAX));

pub(super) enum FirstWave {
    Kernel(Arc<Function>, Geometry),
    /// With its number of threads.
    Task(Arc<TaskCode>, u32),
}

impl FirstWave {
    pub(super) fn function(&self) -> &Function {
        match self {
            Self::Kernel(function, _) => function,
            Self::Task(code, _) => code.function(),
        }
    }
}

pub(super) struct Waves {
    pub device: Device,
    pub first: FirstWave,
    pub arguments: PackedArguments,
    pub descendants: Descendants,
    pub runtime: Option<Handle>,
    /// Empty unless there are CPU tasks. These own the parent's buffers. Otherwise a task's
    /// allocation could wait for a dropped buffer that is freed only when the parent ends.
    pub uses: Vec<Use>,
    pub call_number: u64,
    /// The nested work that the parent is a member of.
    pub outer: Option<Arc<NestedWork>>,
}

impl Waves {
    /// Hands the launch to a thread of its own, without blocking.
    ///
    /// # Safety
    ///
    /// `step` is on the device, and its operation has declared all that the arguments point to. The
    /// launch has passed the checks of a [`Parent`](crate::Parent).
    pub(super) unsafe fn start(mut self, step: HostStep) {
        THREADS.run(move || {
            // SAFETY: the caller's promise.
            let result = unsafe { self.run(&step) };
            // Release the buffers and the handlers' captures before anybody is woken.
            self.descendants.handlers = Arc::default();
            drop(self);
            step.finish(result);
        });
    }

    /// # Safety
    ///
    /// As for [`start`](Self::start).
    unsafe fn run(&self, step: &HostStep) -> Result<()> {
        let (name, descendants) = (&self.first.function().name, &self.descendants);
        let mut queue =
            SpawnQueue::new(&self.device, step.stream(), name, descendants.queue_bytes)?;
        // SAFETY: the caller's promise.
        unsafe { self.zero_write_only(step) }?;
        let mut next = NextWave::new(&descendants.catalogue);
        // SAFETY: the caller's promise.
        let mut spawned = unsafe { self.run_first(&mut queue) }?;
        let mut depth = 0;
        while !spawned.is_empty() {
            if depth == descendants.depth_limit {
                let (parent, limit) = (name.clone(), depth);
                return Err(Error::SpawnTooDeep { parent, limit });
            }
            depth += 1;
            let calls = next.sort(spawned)?;
            if !calls.list.is_empty() {
                step.check_wanted()?;
                self.run_cpu_tasks(calls, step)?;
            }
            if next.tables().next().is_none() {
                break;
            }
            step.check_wanted()?;
            // SAFETY: the binding's promise covers all descendants. The host step keeps others off
            // the parent's memory, and the CPU tasks' work on it has finished.
            spawned = unsafe { queue.run_tables(next.tables()) }?;
        }
        Ok(())
    }

    /// CPU tasks are safe code, and could read a write-only slice before the device has written it.
    ///
    /// # Safety
    ///
    /// As for [`start`](Self::start).
    unsafe fn zero_write_only(&self, step: &HostStep) -> Result<()> {
        let write_only = self.uses.iter().filter(|used| used.mode == Mode::Overwrite);
        for region in write_only.map(|used| &used.region) {
            let name = &self.first.function().name;
            step.stream().run(false, name, |driver, stream| {
                // SAFETY: the operation has the region to itself, and `run` waits for the fill.
                unsafe { driver.fill(stream, region.address(), Pattern::U8(0), region.bytes()) }
            })?;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`start`](Self::start).
    unsafe fn run_first<'q>(&self, queue: &'q mut SpawnQueue<'_>) -> Result<&'q [Unit]> {
        let mut arguments = self.arguments.to_vec();
        arguments[..size_of::<usize>()].copy_from_slice(&queue.address().to_ne_bytes());
        match &self.first {
            FirstWave::Kernel(function, geometry) => {
                queue.run(function.code.may_stall(), |driver, stream| {
                    // SAFETY: the caller's promise, and the spawner is this queue's.
                    unsafe { driver.launch(stream, function.raw(), geometry, &arguments) }?;
                    function.code.note_run();
                    Ok(())
                })
            }
            FirstWave::Task(code, threads) => {
                let mut table = Table::new(code.clone());
                table.push(*threads, &arguments);
                // SAFETY: as for a kernel.
                unsafe { queue.run_tables(std::iter::once(&table)) }
            }
        }
    }

    /// Returns when none of the work that they have queued can touch the parent's memory any more.
    fn run_cpu_tasks(&self, calls: CpuCalls, step: &HostStep) -> Result<()> {
        let mut declared = Request::default();
        self.uses.iter().for_each(|u| u.declare(&mut declared));
        let nested = step.open_nested(self.call_number, &declared, self.outer.clone());
        let mut supervisor = Supervisor::new(&self.device, step, &nested);
        let (catalogue, handlers) = (&self.descendants.catalogue, &self.descendants.handlers);
        let runtime = self.runtime.as_ref();
        let workers = CpuWorkers::start(calls, catalogue, handlers, runtime, &nested)?;
        supervisor.wait_for(&workers);
        drop(workers);
        supervisor.finish()
    }
}

impl Drop for Waves {
    fn drop(&mut self) {
        // A launch that never ran is dropped by the reactor, which must not run a user's
        // destructors.
        if self.descendants.has_handlers() {
            let handlers = std::mem::take(&mut self.descendants.handlers);
            self.device.0.closures.run(move || drop(handlers));
        }
    }
}
