//! Waits for a wave's CPU tasks and their work, and stops them if the parent has to fail.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::cpu_workers::CpuWorkers;
use crate::completion::Completion;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::runtime::{HostStep, NestedWork};

/// How often it checks for an abort or a device fault.
const CHECK_EVERY: Duration = Duration::from_millis(5);
/// How often it searches for a cycle.
const SEARCH_EVERY: Duration = Duration::from_millis(100);

pub(super) struct Supervisor<'a> {
    device: &'a Device,
    step: &'a HostStep,
    nested: &'a Arc<NestedWork>,
    /// The first error, which stops all tasks.
    result: Result<()>,
    searched_at: Instant,
    is_finished: bool,
}

impl<'a> Supervisor<'a> {
    pub(super) fn new(device: &'a Device, step: &'a HostStep, nested: &'a Arc<NestedWork>) -> Self {
        Self {
            device,
            step,
            nested,
            result: Ok(()),
            searched_at: Instant::now(),
            is_finished: false,
        }
    }

    pub(super) fn wait_for(&mut self, workers: &CpuWorkers) {
        while !is_done_soon(workers.end()) {
            self.record(workers.result());
            let may_end = self.check();
            if self.result.is_err() {
                workers.stop();
            }
            if !may_end {
                return;
            }
        }
        self.record(workers.result());
    }

    /// Closes the nested work, and waits until no member can touch the parent's memory any more.
    pub(super) fn finish(&mut self) -> Result<()> {
        self.is_finished = true;
        for member in self.nested.close() {
            // Do not wait for an aborted member: it touches nothing, and may wait for the parent.
            let is_withdrawn =
                |this: &Self| this.result.is_err() && member.abort_even_if_committed();
            while !is_withdrawn(self) && !is_done_soon(&member) {
                self.check();
            }
        }
        let poison = self.nested.conclude();
        self.result.clone().and(poison)
    }

    /// Checks for a reason to stop. Returns false if the tasks may never end, because they wait for
    /// the parent or the device has failed.
    fn check(&mut self) -> bool {
        self.record(self.step.check_wanted());
        let mut may_end = self.device.engine().health().check().is_ok();
        if self.searched_at.elapsed() >= SEARCH_EVERY {
            if !self.nested.members_in_cycles().is_empty() {
                self.record(Err(Error::Cycle));
                may_end = false;
            }
            self.nested.fail_stuck_allocations();
            self.searched_at = Instant::now();
        }
        if self.result.is_err() {
            self.nested.abort_members();
        }
        may_end
    }

    fn record(&mut self, result: Result<()>) {
        if self.result.is_ok() {
            self.result = result;
        }
    }
}

impl Drop for Supervisor<'_> {
    /// The host step must never end while its nested work is open, not even in a panic.
    fn drop(&mut self) {
        if !self.is_finished {
            self.record(Err(Error::ThreadLost));
            drop(self.finish());
        }
    }
}

fn is_done_soon(completion: &Arc<Completion>) -> bool {
    completion.block_until(Some(Instant::now() + CHECK_EVERY))
}
