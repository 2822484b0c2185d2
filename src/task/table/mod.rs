//! The records of many runs of one task, and the launches that carry them out.

mod chain;
mod launcher;
mod portions;
mod spread;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use self::launcher::{HELD_UNITS, Launch, Launcher, warm_up};
pub(super) use self::portions::PORTION;
use super::TaskCode;
use super::record::{HEADER_BYTES, THREADS, Unit};
use crate::backend::{Bound, RawStream};
use crate::error::Result;
use crate::runtime::{LatePointer, PackedArguments};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    SideBySide,
    InOrder,
}

pub(crate) struct Table {
    code: Arc<TaskCode>,
    /// The records, as the device reads them.
    units: Vec<Unit>,
    totals: Totals,
    /// What the records still lack. The positions count from the start of `units`.
    late: Vec<LatePointer>,
}

/// Sums over the records.
#[derive(Clone, Copy)]
struct Totals {
    len: usize,
    blocks: usize,
    least_threads: u32,
    most_threads: u32,
}

impl Totals {
    const NONE: Self = Self {
        len: 0,
        blocks: 0,
        least_threads: u32::MAX,
        most_threads: 0,
    };

    #[inline]
    fn add(&mut self, code: &TaskCode, threads: u32) {
        self.len += 1;
        self.blocks += code.blocks(threads) as usize;
        self.least_threads = self.least_threads.min(threads);
        self.most_threads = self.most_threads.max(threads);
    }

    fn are_alike(&self) -> bool {
        self.least_threads == self.most_threads
    }
}

impl Table {
    #[inline]
    pub(crate) fn new(code: Arc<TaskCode>) -> Self {
        Self {
            code,
            units: Vec::new(),
            totals: Totals::NONE,
            late: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn code(&self) -> &Arc<TaskCode> {
        &self.code
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.totals.len
    }

    /// `threads` has passed the task's check, and `arguments` are packed for its function.
    #[inline]
    pub(crate) fn push(&mut self, threads: u32, arguments: &[u8]) {
        assert_eq!(arguments.len(), self.code.function().argument_bytes);
        let (start, size) = (self.units.len(), self.code.units);
        self.units.reserve(size);
        // SAFETY: there is room for `size` units, which is what the header and the arguments
        // round up to. So all that they leave is in the last unit, which is zeroed first.
        unsafe {
            let record = self.units.as_mut_ptr().add(start);
            record.add(size - 1).write([0; 4]);
            record.write([threads, 0, 0, 0]);
            let place = record.cast::<u8>().add(HEADER_BYTES);
            place.copy_from_nonoverlapping(arguments.as_ptr(), arguments.len());
            self.units.set_len(start + size);
        }
        self.totals.add(&self.code, threads);
    }

    /// Like [`push`](Self::push), for arguments whose buffers may have no memory yet. The table
    /// must then be [bound](Self::bind) before anything else changes or launches it.
    #[inline]
    pub(crate) fn push_unbound(&mut self, threads: u32, arguments: &PackedArguments) {
        let start = size_of_val(self.units.as_slice()) + HEADER_BYTES;
        for pointer in arguments.late_pointers() {
            self.late.push(LatePointer {
                position: start + pointer.position,
                ..pointer.clone()
            });
        }
        self.push(threads, arguments);
    }

    /// Fills in the late pointers, for an operation whose dependencies are met.
    #[inline]
    pub(crate) fn bind(&mut self) {
        for pointer in self.late.drain(..) {
            let bound = pointer.bind(bytemuck::cast_slice_mut(&mut self.units));
            bound.expect("the operation holds the memory, and has waited for it");
        }
    }

    /// Keeps the records for whose index `keep` is true. It is called for each, in order.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(usize) -> bool) {
        let (size, mut kept) = (self.code.units, Totals::NONE);
        let units = self.units.as_mut_slice();
        for index in (0..self.totals.len).filter(|&index| keep(index)) {
            let start = index * size;
            let threads = units[start][THREADS];
            if index != kept.len {
                units.copy_within(start..start + size, kept.len * size);
            }
            kept.add(&self.code, threads);
        }
        self.units.truncate(kept.len * size);
        self.totals = kept;
    }

    /// Empties it, and keeps its memory.
    pub(crate) fn clear(&mut self) {
        self.units.clear();
        self.totals = Totals::NONE;
    }

    /// The most pinned memory that [`launch`](Self::launch) needs. `retain` never raises it.
    #[inline]
    pub(crate) fn pinned_bytes(&self, order: Order) -> usize {
        let units = match order {
            Order::SideBySide => self.most_spread_records() * self.code.units,
            Order::InOrder => self.units.len(),
        };
        if units <= HELD_UNITS {
            0
        } else {
            units * size_of::<Unit>()
        }
    }

    /// The most launches that [`launch`](Self::launch) makes, each with 256 bytes of arguments.
    /// While the code [may stall](TaskCode::may_stall) it makes two more.
    pub(crate) fn launches(&self, order: Order) -> usize {
        match order {
            Order::SideBySide => self.most_spread_launches(),
            Order::InOrder => self.runs().count(),
        }
    }

    /// Puts the tasks on the stream, with quick calls unless the code may stall.
    ///
    /// # Safety
    ///
    /// - `driver` is the code's device, and `stream` is one of its streams.
    /// - `pinned` is the address of [`pinned_bytes`](Self::pinned_bytes) of pinned memory, aligned
    ///   to 16, which nothing else uses until the launches have finished.
    /// - Each record is safe to run, in that order, and its module and memory live until then.
    pub(crate) unsafe fn launch(
        &self,
        order: Order,
        pinned: usize,
        driver: &Bound<'_>,
        stream: RawStream,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            warm_up(&self.code, driver, stream)?;
            self.plan(order, pinned, &mut |launch| launch.make(driver, stream))
        }
    }

    /// Copies the records to where the device reads them, and hands each launch to `send`.
    ///
    /// # Safety
    ///
    /// `pinned` is as for [`launch`](Self::launch).
    unsafe fn plan<'a>(
        &'a self,
        order: Order,
        pinned: usize,
        send: &mut dyn FnMut(Launch<'a>) -> Result<()>,
    ) -> Result<()> {
        let mut launcher = Launcher {
            code: &self.code,
            pinned: pinned..pinned + self.pinned_bytes(order),
            send,
        };
        match order {
            Order::SideBySide => self.launch_side_by_side(&mut launcher),
            Order::InOrder => self.launch_in_order(&mut launcher),
        }
    }

    fn records(&self) -> impl Iterator<Item = &[Unit]> {
        self.units.chunks_exact(self.code.units)
    }
}
