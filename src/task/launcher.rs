//! Sends tables of tasks to the device, with the pinned memory that they are read from.

use std::collections::BTreeSet;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Order, Table};
use crate::backend::{ALLOCATION_ALIGN, Bound, RawStream};
use crate::completion::{Completion, Stage};
use crate::device::{Device, PoolAllocation, SMALL_BLOCK};
use crate::error::Result;

/// The tables of one job, one for each kind of task.
pub(super) struct Launcher {
    device: Device,
    pub tables: SmallVec<[Table; 1]>,
    pub order: Order,
    /// Once it is claimed, the tables may not grow.
    memory: Option<Result<Arc<PoolAllocation>>>,
}

impl Launcher {
    pub(super) fn new(device: &Device, order: Order) -> Self {
        Self {
            device: device.clone(),
            tables: SmallVec::new(),
            order,
            memory: None,
        }
    }

    pub(super) fn has_claimed(&self) -> bool {
        self.memory.is_some()
    }

    fn bytes_for(&self, table: &Table) -> usize {
        (table.pinned_bytes(self.order)).next_multiple_of(ALLOCATION_ALIGN)
    }

    /// See [`Work::await_memory`](crate::runtime::Work::await_memory).
    pub(super) fn await_memory(&mut self) -> Option<Arc<Completion>> {
        let bytes: usize = self.tables.iter().map(|table| self.bytes_for(table)).sum();
        if bytes == 0 {
            return None;
        }
        // Few sizes, so that the pool soon has them all.
        let size = bytes.next_power_of_two().max(SMALL_BLOCK);
        let pool = &self.device.0.tasks.records;
        let claim = || pool.allocate(size).map(|owner| owner.allocation().clone());
        let arrival = self
            .memory
            .get_or_insert_with(claim)
            .as_ref()
            .ok()?
            .arrival();
        arrival.filter(|a| !a.has_reached(Stage::Done)).cloned()
    }

    /// Each launch has enough arguments to take two entries of the driver's queue.
    pub(super) fn weight(&self) -> usize {
        let launches = self.tables.iter().map(|table| table.launches(self.order));
        2 * launches.sum::<usize>()
    }

    pub(super) fn may_stall(&self) -> bool {
        self.tables.iter().any(|table| table.code().may_stall())
    }

    pub(super) fn name_kernels(&self, names: &mut BTreeSet<String>) {
        names.extend(
            self.tables
                .iter()
                .map(|table| table.code().function().name.clone()),
        );
    }

    /// # Safety
    ///
    /// As for [`Work::submit`](crate::runtime::Work::submit). `await_memory` has just returned nothing,
    /// and since then the tables have at most lost records.
    pub(super) unsafe fn launch(&self, driver: &Bound<'_>, stream: RawStream) -> Result<()> {
        let mut address = 0;
        if let Some(memory) = &self.memory {
            let claim = memory.as_ref().map_err(Clone::clone)?;
            claim.arrival().map_or(Ok(()), |arrival| arrival.result())?;
            address = claim.address();
        }
        for table in &self.tables {
            // SAFETY: the claim has room for all the tables, and lives as long as the job does.
            unsafe { table.launch(self.order, address, driver, stream) }?;
            address += self.bytes_for(table);
        }
        Ok(())
    }
}
