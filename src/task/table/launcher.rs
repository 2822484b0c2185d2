//! The driver calls that launch a task's entries (`tasks/entries.h`).

use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use crate::driver::{Bound, Geometry, RawStream};
use crate::error::Result;
use crate::kernel::Function;
use crate::task::TaskCode;
use crate::task::record::Unit;

/// Records of up to this size in all travel as the kernel's arguments, not in pinned memory.
pub(super) const HELD_UNITS: usize = 15;

/// Made only by [`Table::launch`](super::Table::launch), whose caller answers for the fields and
/// for the table's records.
pub(super) struct Launcher<'a> {
    pub code: &'a TaskCode,
    pub driver: &'a Bound<'a>,
    pub stream: RawStream,
    /// What is still unused.
    pub pinned: Range<usize>,
}

impl Launcher<'_> {
    /// Gives both entries their first launch, which may stall, with nothing to do.
    pub(super) fn warm_up(&mut self) -> Result<()> {
        if self.code.may_stall() {
            self.launch(&self.code.spread, 1, 1, 1, &[])?;
            self.launch(&self.code.chain, 1, 1, 0, &[])?;
            self.code.function().has_run.store(true, Relaxed);
        }
        Ok(())
    }

    /// Gives each record `span` blocks, with room for tasks of `threads`.
    pub(super) fn spread(&mut self, records: &[Unit], span: u32, threads: u32) -> Result<()> {
        let code = self.code;
        for part in records.chunks((code.most_blocks / span) as usize * code.units) {
            let blocks = (part.len() / code.units) as u32 * span;
            self.launch(&code.spread, blocks, threads.min(code.block), span, part)?;
        }
        Ok(())
    }

    /// Runs the records, which all have `threads`, one after the other in one block.
    pub(super) fn chain(&mut self, records: &[Unit], threads: u32) -> Result<()> {
        let count = (records.len() / self.code.units) as u32;
        self.launch(&self.code.chain, 1, threads, count, records)
    }

    fn launch(
        &mut self,
        entry: &Function,
        blocks: u32,
        threads: u32,
        count: u32,
        records: &[Unit],
    ) -> Result<()> {
        // The entry's one parameter: the address of pinned records and the count, then held ones.
        let mut parameter = [[0; 4]; 1 + HELD_UNITS];
        let mut pinned = 0;
        match parameter.get_mut(1..1 + records.len()) {
            Some(held) => held.copy_from_slice(records),
            None => pinned = self.pin(records),
        }
        parameter[0] = [pinned as u32, (pinned >> 32) as u32, count, 0];
        let geometry = Geometry {
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            shared_bytes: 0,
        };
        let arguments = bytemuck::cast_slice(&parameter);
        // SAFETY: the promise made to `Table::launch`. The geometry is within the code's limits,
        // and the entry reads only these records, or a zeroed one that has no threads.
        unsafe { (self.driver).launch(self.stream, entry.raw(), &geometry, arguments) }
    }

    fn pin(&mut self, records: &[Unit]) -> usize {
        let address = self.pinned.start;
        self.pinned.start += size_of_val(records);
        assert!(self.pinned.start <= self.pinned.end);
        let place = ptr::with_exposed_provenance_mut::<Unit>(address);
        // SAFETY: it is an unused part of the memory that `Table::launch` was given.
        unsafe { place.copy_from_nonoverlapping(records.as_ptr(), records.len()) };
        address
    }
}
