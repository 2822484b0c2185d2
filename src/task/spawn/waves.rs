//! One launch of a parent, from when it has its stream's turn until its last descendant has ended.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use tokio::runtime::Handle;

use super::brood::{Brood, Calls};
use super::crew::Crew;
use super::launch::First;
use super::parent::Descendants;
use super::queue::Queue;
use super::watch::Watch;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::kernel::ArgumentBytes;
use crate::memory::Use;
use crate::runtime::{Family, HostStep, Request};
use crate::sys::Workers;
use crate::task::Table;
use crate::task::record::Unit;

/// A thread for each parent that is running, since one may wait for another that its CPU task has
/// launched. A stream runs one at a time.
static DRIVERS: LazyLock<Workers> = LazyLock::new(|| Workers::on_demand("hip-waves", usize::MAX));

pub(super) struct Waves {
    pub device: Device,
    pub first: First,
    pub arguments: ArgumentBytes,
    pub descendants: Descendants,
    pub runtime: Option<Handle>,
    /// Only where there are CPU tasks. These are owners, so that no task's allocation waits for a
    /// buffer that has been dropped, and which only the parent's end would free.
    pub uses: Vec<Use>,
    pub call_number: u64,
    /// The family that the parent is a member of.
    pub outer: Option<Arc<Family>>,
}

impl Waves {
    /// Hands the launch to a thread of its own. Quick.
    ///
    /// # Safety
    ///
    /// `turn` is on the device, and its operation has declared all that the arguments point to. The
    /// launch has passed the checks of a [`Parent`](crate::Parent).
    pub(super) unsafe fn start(mut self, turn: HostStep) {
        DRIVERS.run(move || {
            // SAFETY: the caller's promise.
            let result = unsafe { self.run(&turn) };
            // Whoever is woken next finds the buffers, and all that the handlers captured, free.
            self.descendants.handlers = Arc::default();
            drop(self);
            turn.finish(result);
        });
    }

    /// # Safety
    ///
    /// As for [`start`](Self::start).
    unsafe fn run(&self, turn: &HostStep) -> Result<()> {
        let (name, descendants) = (&self.first.function().name, &self.descendants);
        let mut queue = Queue::new(&self.device, turn.stream(), name, descendants.queue_bytes)?;
        let mut brood = Brood::new(&descendants.catalogue);
        // SAFETY: the caller's promise.
        let mut spawned = unsafe { self.run_first(&mut queue) }?;
        let mut depth = 0;
        while !spawned.is_empty() {
            if depth == descendants.depth_limit {
                let (parent, limit) = (name.clone(), depth);
                return Err(Error::SpawnTooDeep { parent, limit });
            }
            depth += 1;
            let calls = brood.sort(spawned)?;
            if !calls.list.is_empty() {
                turn.check_wanted()?;
                self.run_cpu_tasks(calls, turn)?;
            }
            if brood.tables().next().is_none() {
                break;
            }
            turn.check_wanted()?;
            // SAFETY: the binding's promise covers all descendants. The turn keeps others off the
            // parent's memory, and the CPU tasks' work on it has finished.
            spawned = unsafe { queue.run_tables(brood.tables()) }?;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`start`](Self::start).
    unsafe fn run_first<'q>(&self, queue: &'q mut Queue<'_>) -> Result<&'q [Unit]> {
        let mut arguments = self.arguments.clone();
        arguments[..size_of::<usize>()].copy_from_slice(&queue.address().to_ne_bytes());
        match &self.first {
            First::Kernel(function, geometry) => {
                queue.run(!function.has_run.load(Relaxed), |driver, stream| {
                    // SAFETY: the caller's promise, and the spawner is this queue's.
                    unsafe { driver.launch(stream, function.raw(), geometry, &arguments) }?;
                    function.has_run.store(true, Relaxed);
                    Ok(())
                })
            }
            First::Task(code, threads) => {
                let mut table = Table::new(code.clone());
                table.push(*threads, &arguments);
                // SAFETY: as for a kernel.
                unsafe { queue.run_tables(std::iter::once(&table)) }
            }
        }
    }

    /// Returns when none of the work that they have queued can touch the parent's memory any more.
    fn run_cpu_tasks(&self, calls: Calls, turn: &HostStep) -> Result<()> {
        let mut declared = Request::default();
        self.uses.iter().for_each(|u| u.declare(&mut declared));
        let family = turn.open_family(self.call_number, &declared, self.outer.clone());
        let mut watch = Watch::new(&self.device, turn, &family);
        let (catalogue, handlers) = (&self.descendants.catalogue, &self.descendants.handlers);
        let runtime = self.runtime.as_ref();
        let crew = Crew::start(calls, catalogue, handlers, runtime, &family)?;
        watch.await_crew(&crew);
        drop(crew);
        watch.conclude()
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
