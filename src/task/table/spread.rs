//! Runs a table's tasks side by side.
//!
//! Each record of a launch has the same *span* of hardware blocks, so a block finds its record with
//! a division and reads nothing else. Where tasks differ, a record is repeated until its spans
//! cover its blocks. The span is 1 unless that would make too many records.

use super::{HELD_UNITS, Launcher, Table};
use crate::error::Result;
use crate::task::record::{FIRST_BLOCK, THREADS, Unit};

/// However few its tasks, a table may grow by this many repeats.
const LEAST_REPEATS: usize = 1024;
/// A task of this many blocks fills a GPU, and would rather not read host memory in each.
const HUGE_BLOCKS: u32 = 1024;
/// How many such tasks of one table get a launch of their own.
const MOST_HUGE: usize = 32;

impl Table {
    pub(super) fn launch_side_by_side(&self, launcher: &mut Launcher<'_, '_>) -> Result<()> {
        let (code, threads) = (&self.code, self.totals.most_threads);
        if threads == 0 {
            return Ok(());
        }
        if self.is_ready_to_spread() {
            return launcher.spread(&self.units, code.blocks(threads), threads);
        }
        let (mut blocks, mut huge, mut others) = (self.totals.blocks, 0, Vec::new());
        for record in self.records() {
            let own = code.blocks(record[0][THREADS]);
            if own >= HUGE_BLOCKS && huge < self.most_huge() {
                launcher.spread(record, own, threads)?;
                blocks -= own as usize;
                huge += 1;
            } else {
                others.push((record, own));
            }
        }
        let span = self.span_for(blocks);
        let mut repeated = Vec::<Unit>::with_capacity(self.most_spread_records() * code.units);
        for (record, own) in others {
            for first_block in (0..own).step_by(span as usize) {
                let start = repeated.len();
                repeated.extend_from_slice(record);
                repeated[start][FIRST_BLOCK] = first_block;
            }
        }
        launcher.spread(&repeated, span, threads)
    }

    #[inline]
    pub(super) fn most_spread_records(&self) -> usize {
        let totals = &self.totals;
        if totals.are_alike() {
            totals.len.min(totals.blocks)
        } else {
            totals.blocks.min(totals.len + self.most_repeats())
        }
    }

    pub(super) fn most_spread_launches(&self) -> usize {
        let (span, huge) = match self.code.blocks(self.totals.most_threads) {
            0 => return 0,
            blocks if self.is_ready_to_spread() => (blocks, 0),
            1..HUGE_BLOCKS => (self.span_for(self.totals.blocks), 0),
            _ => (self.span_for(self.totals.blocks), self.most_huge()),
        };
        let at_once = (self.code.most_blocks / span) as usize;
        huge + self.most_spread_records().div_ceil(at_once)
    }

    /// Whether every task has the same number of blocks, as far as the totals tell.
    fn is_ready_to_spread(&self) -> bool {
        let totals = &self.totals;
        totals.are_alike() || (totals.least_threads > 0 && totals.most_threads <= self.code.block)
    }

    /// No fewer than the tasks, so that their last spans waste fewer blocks than they use.
    #[inline]
    fn most_repeats(&self) -> usize {
        self.totals.len.max(LEAST_REPEATS)
    }

    /// No larger than the largest task's blocks, since there may be a repeat for each task.
    fn span_for(&self, blocks: usize) -> u32 {
        if blocks <= self.totals.len + self.most_repeats() {
            1
        } else {
            blocks.div_ceil(self.most_repeats()) as u32
        }
    }

    fn most_huge(&self) -> usize {
        let possible = (self.totals.blocks / HUGE_BLOCKS as usize).min(self.totals.len);
        if self.code.units <= HELD_UNITS {
            possible.min(MOST_HUGE)
        } else {
            0
        }
    }
}
