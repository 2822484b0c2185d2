//! The tasks of one operation, with the pinned memory that the device reads them from.

use std::collections::BTreeSet;
use std::iter::repeat_n;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Order, Table, TaskCode};
use crate::backend::{ALLOCATION_ALIGN, Bound, RawStream};
use crate::completion::{Completion, Stage};
use crate::device::{Device, PoolAllocation, SMALL_BLOCK};
use crate::error::Result;
use crate::runtime::TaskTable;

/// A table for each kind of task.
pub(super) struct Tables {
    device: Device,
    pub by_kind: SmallVec<[Table; 1]>,
    pub order: Order,
    /// Runs of tasks, as they were added: their table, and how many they are.
    runs: SmallVec<[(usize, usize); 2]>,
    /// The thread count of the last task, if another like it can follow it in its launch.
    pub last_block: Option<u32>,
    /// It counts as at least this heavy, which decides who submits it and when.
    pub least_weight: usize,
    /// Once it is asked for, the tables may not grow.
    memory: Option<Result<Arc<PoolAllocation>>>,
}

impl Tables {
    pub(super) fn new(device: &Device, order: Order, least_weight: usize) -> Self {
        Self {
            device: device.clone(),
            by_kind: SmallVec::new(),
            order,
            runs: SmallVec::new(),
            last_block: None,
            least_weight,
            memory: None,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.by_kind.iter().map(Table::len).sum()
    }

    #[inline]
    pub(super) fn can_grow(&self) -> bool {
        self.memory.is_none()
    }

    #[inline]
    pub(super) fn kind_of(&self, code: &Arc<TaskCode>) -> Option<usize> {
        (self.by_kind.iter()).position(|table| Arc::ptr_eq(table.code(), code))
    }

    #[inline]
    pub(super) fn push(&mut self, code: &Arc<TaskCode>, threads: u32, arguments: &[u8]) {
        let kind = self.kind_of(code).unwrap_or_else(|| {
            self.by_kind.push(Table::new(code.clone()));
            self.by_kind.len() - 1
        });
        self.by_kind[kind].push(threads, arguments);
        match self.runs.last_mut() {
            Some((last, count)) if *last == kind => *count += 1,
            _ => self.runs.push((kind, 1)),
        }
        self.last_block = code.can_chain(threads).then_some(threads);
    }

    /// The table of each task that was pushed.
    fn kinds(&self) -> impl Iterator<Item = usize> {
        self.runs
            .iter()
            .flat_map(|&(kind, count)| repeat_n(kind, count))
    }

    fn bytes_for(&self, table: &Table) -> usize {
        (table.pinned_bytes(self.order)).next_multiple_of(ALLOCATION_ALIGN)
    }
}

impl TaskTable for Tables {
    fn request_memory(&mut self) -> Option<Arc<Completion>> {
        self.by_kind.iter_mut().for_each(Table::bind);
        let bytes: usize = self.by_kind.iter().map(|table| self.bytes_for(table)).sum();
        if bytes == 0 {
            return None;
        }
        // Few sizes, so that the pool soon has them all.
        let size = bytes.next_power_of_two().max(SMALL_BLOCK);
        let pool = &self.device.0.tasks.records;
        let allocate = || pool.allocate(size).map(|owner| owner.allocation().clone());
        let arrival = self
            .memory
            .get_or_insert_with(allocate)
            .as_ref()
            .ok()?
            .arrival();
        arrival.filter(|a| !a.has_reached(Stage::Done)).cloned()
    }

    /// Each launch has enough arguments to take two entries of the driver's queue.
    fn weight(&self) -> usize {
        let launches = self.by_kind.iter().map(|table| table.launches(self.order));
        (2 * launches.sum::<usize>()).max(self.least_weight)
    }

    fn may_stall(&self) -> bool {
        self.by_kind.iter().any(|table| table.code().may_stall())
    }

    fn name_kernels(&self, names: &mut BTreeSet<String>) {
        names.extend(
            self.by_kind
                .iter()
                .map(|table| table.code().function().name.clone()),
        );
    }

    fn name_of(&self, index: usize) -> String {
        let table = self.kinds().nth(index).map(|kind| &self.by_kind[kind]);
        table.map_or_else(String::new, |it| it.code().function().name.clone())
    }

    fn remove(&mut self, indices: &[usize]) {
        let kinds = Vec::from_iter(self.kinds());
        for (kind, table) in self.by_kind.iter_mut().enumerate() {
            let own = (0..kinds.len()).filter(|&index| kinds[index] == kind);
            let stays = Vec::from_iter(own.map(|index| indices.binary_search(&index).is_err()));
            table.retain(|index| stays[index]);
        }
    }

    unsafe fn launch(&self, driver: &Bound<'_>, stream: RawStream) -> Result<()> {
        let mut address = 0;
        if let Some(memory) = &self.memory {
            let memory = memory.as_ref().map_err(Clone::clone)?;
            memory
                .arrival()
                .map_or(Ok(()), |arrival| arrival.result())?;
            address = memory.address();
        }
        for table in &self.by_kind {
            // SAFETY: the caller's promise, and each task's binding has vouched for its arguments.
            // The memory has room for all the tables.
            unsafe { table.launch(self.order, address, driver, stream) }?;
            address += self.bytes_for(table);
        }
        Ok(())
    }
}
