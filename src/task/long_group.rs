//! A group of more launches than a stream's window holds. A host step
//! sends them in portions, since a launch blocks its thread once the driver's queue is full.

use std::sync::LazyLock;

use super::{Order, Table};
use crate::device::{Device, SMALL_BLOCK};
use crate::error::Result;
use crate::runtime::HostStep;
use crate::sys::Workers;

/// A thread for each stream that runs one, so that no stream waits for another's tasks.
static SENDERS: LazyLock<Workers> = LazyLock::new(|| Workers::on_demand("hip-tasks", usize::MAX));

pub(super) struct LongGroup {
    pub device: Device,
    pub table: Table,
    pub order: Order,
}

impl LongGroup {
    /// Hands it to a thread of its own. Like any group, it runs to its end once it has begun. Quick.
    ///
    /// # Safety
    ///
    /// `step` and the table are the device's, and the step's operation has declared all that the
    /// records point to. Their task's binding has vouched for them.
    pub(super) unsafe fn start(mut self, step: HostStep) {
        SENDERS.run(move || {
            self.table.bind();
            // SAFETY: the caller's promise.
            let result = unsafe { self.run(&step) };
            drop(self);
            step.finish(result);
        });
    }

    /// # Safety
    ///
    /// As for [`start`](Self::start).
    unsafe fn run(&self, step: &HostStep) -> Result<()> {
        let (table, order) = (&self.table, self.order);
        let bytes = table
            .pinned_bytes(order)
            .next_power_of_two()
            .max(SMALL_BLOCK);
        let memory = self.device.0.tasks.records.allocate_blocking(bytes)?;
        let (pinned, name) = (memory.allocation().address(), &table.code().function().name);
        // SAFETY: the caller's promise, and `memory` is kept until the tasks have finished.
        unsafe { table.run_in_portions(order, pinned, &step.stream(), name) }
    }
}
