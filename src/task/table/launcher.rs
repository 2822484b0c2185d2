//! The driver calls that launch a task's entries (`tasks/entries.h`).

use std::ops::Range;
use std::ptr;

use crate::backend::{Backend, Bound, Geometry, RawStream};
use crate::error::Result;
use crate::kernel::{Function, TaskLaunch};
use crate::task::TaskCode;
use crate::task::record::Unit;

/// Records of up to this size in all travel as the kernel's arguments, not in pinned memory.
pub(super) const HELD_UNITS: usize = 15;

type Entry<'a> = (&'a Function, TaskLaunch);

/// One call of an entry, whose records are in place.
pub(super) struct Launch<'a> {
    entry: &'a Function,
    geometry: Geometry,
    /// The address of pinned records and the count, then held ones.
    parameter: [Unit; 1 + HELD_UNITS],
}

impl<'a> Launch<'a> {
    /// With a count of 0, for which an entry reads no record.
    fn empty((entry, launch): Entry<'a>, blocks: u32, threads: u32) -> Self {
        Self {
            entry,
            geometry: Geometry {
                grid: [blocks, 1, 1],
                block: [threads, 1, 1],
                shared_bytes: entry.shared_bytes_for(launch),
            },
            parameter: [[0; 4]; 1 + HELD_UNITS],
        }
    }

    /// # Safety
    ///
    /// As for [`Table::launch`](super::Table::launch), of the table that it came from.
    pub(super) unsafe fn make(&self, driver: &Bound<'_>, stream: RawStream) -> Result<()> {
        let arguments = bytemuck::cast_slice(&self.parameter);
        // SAFETY: the caller's promise. The geometry is within the code's limits, and the entry
        // reads only the records that it was given.
        unsafe { driver.launch(stream, self.entry.raw(), &self.geometry, arguments) }
    }
}

/// Gives the entries their first launch, which may stall, with nothing to do.
///
/// # Safety
///
/// `driver` is the code's device, and `stream` is one of its streams.
pub(super) unsafe fn warm_up(code: &TaskCode, driver: &Bound<'_>, stream: RawStream) -> Result<()> {
    if code.may_stall() {
        for entry in code.entries() {
            // SAFETY: the caller's promise, and there are no records.
            unsafe { Launch::empty(entry, 1, 1).make(driver, stream) }?;
        }
        code.function().code.note_run();
    }
    Ok(())
}

/// Turns records into launches. Only `Table::plan` makes one, whose caller answers for `pinned`.
pub(super) struct Launcher<'a, 's> {
    pub code: &'a TaskCode,
    /// What is still unused.
    pub pinned: Range<usize>,
    pub send: &'s mut dyn FnMut(Launch<'a>) -> Result<()>,
}

impl<'a> Launcher<'a, '_> {
    /// Gives each record `span` blocks, with room for tasks of `threads`.
    pub(super) fn spread(&mut self, records: &[Unit], span: u32, threads: u32) -> Result<()> {
        let code = self.code;
        for part in records.chunks((code.most_blocks / span) as usize * code.units) {
            let blocks = (part.len() / code.units) as u32 * span;
            self.launch(
                (&code.spread, TaskLaunch::Spread),
                blocks,
                threads.min(code.block),
                span,
                part,
            )?;
        }
        Ok(())
    }

    /// Runs the records, which all have `threads`, one after the other. The code can chain them.
    pub(super) fn chain(&mut self, records: &[Unit], threads: u32) -> Result<()> {
        let count = (records.len() / self.code.units) as u32;
        let chain = self.code.chain.as_deref().expect("only such code has runs");
        let blocks = match chain.engine().info().id.backend() {
            Backend::Cpu => count,
            Backend::Hip | Backend::Cuda => 1,
        };
        self.launch((chain, TaskLaunch::Chain), blocks, threads, count, records)
    }

    fn launch(
        &mut self,
        entry: Entry<'a>,
        blocks: u32,
        threads: u32,
        count: u32,
        records: &[Unit],
    ) -> Result<()> {
        let mut launch = Launch::empty(entry, blocks, threads);
        let mut pinned = 0;
        match launch.parameter.get_mut(1..1 + records.len()) {
            Some(held) => held.copy_from_slice(records),
            None => pinned = self.pin(records),
        }
        launch.parameter[0] = [pinned as u32, (pinned >> 32) as u32, count, 0];
        (self.send)(launch)
    }

    fn pin(&mut self, records: &[Unit]) -> usize {
        let address = self.pinned.start;
        self.pinned.start += size_of_val(records);
        assert!(self.pinned.start <= self.pinned.end);
        let place = ptr::with_exposed_provenance_mut::<Unit>(address);
        // SAFETY: it is an unused part of the memory that `Table::plan` was given.
        unsafe { place.copy_from_nonoverlapping(records.as_ptr(), records.len()) };
        address
    }
}
