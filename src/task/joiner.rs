//! A task that is submitted by itself, and may share an operation with others.

use std::sync::Arc;

use smallvec::SmallVec;

use super::tables::Tables;
use super::{Order, TaskCode};
use crate::device::Device;
use crate::memory::Region;
use crate::runtime::{Hold, Joiner, Mode};

const MOST_TASKS: usize = 1024;
const MOST_KINDS: usize = 8;
/// A task with more blocks gains nothing from company.
const MOST_BLOCKS: u32 = 1024;
/// Three of these fill a stream's window. The fourth waits in the backlog, and grows meanwhile.
const WEIGHT_WHILE_OPEN: usize = 160;
/// Tasks that use the same buffers do so one after the other, as a rule.
const HOLDS_CHECKED: usize = 8;

/// It is checked and packed.
pub(super) struct SingleTask<'a> {
    pub device: &'a Device,
    pub code: &'a Arc<TaskCode>,
    pub threads: u32,
    pub arguments: &'a [u8],
    pub buffers: &'a [(&'a Region, Mode)],
    pub permits: Option<&'a Hold>,
    /// Nothing may join a task that is in its stream's order, except to follow it.
    pub order: Order,
}

impl Joiner for SingleTask<'_> {
    type Table = Tables;

    fn name(&self) -> &str {
        &self.code.function().name
    }

    #[inline]
    fn fits(&self, tables: &Tables, must_follow: bool) -> bool {
        let (len, has_kind) = (tables.len(), tables.kind_of(self.code).is_some());
        let suits = if must_follow {
            // Only tasks that are alike run in order within one launch.
            (len == 1 || tables.order == Order::InOrder)
                && tables.last_block == Some(self.threads)
                && has_kind
        } else {
            tables.order == Order::SideBySide
                && self.code.blocks(self.threads) <= MOST_BLOCKS
                && (has_kind || tables.by_kind.len() < MOST_KINDS)
        };
        suits && len < MOST_TASKS && tables.can_grow()
    }

    #[inline]
    fn add_to(&self, tables: &mut Tables, must_follow: bool, holds: &mut SmallVec<[Hold; 4]>) {
        if must_follow {
            tables.order = Order::InOrder;
        }
        tables.push(self.code, self.threads, self.arguments);

        let lacks = |holds: &[Hold], is_it: &dyn Fn(&Hold) -> bool| {
            !holds.iter().rev().take(HOLDS_CHECKED).any(is_it)
        };
        for (region, _) in self.buffers {
            if lacks(holds, &|hold| region.is_held_by(hold)) {
                holds.push(region.hold());
            }
        }
        if let Some(permits) = self.permits
            && lacks(holds, &|hold| Arc::ptr_eq(hold, permits))
        {
            holds.push(permits.clone());
        }
    }

    /// Tables that can grow no more, or are all that their stream has to do, need not wait.
    fn new_table(&self, before: Option<&mut Tables>, is_stream_idle: bool) -> Tables {
        if let Some(before) = before {
            before.least_weight = 1;
        }
        let least_weight = if is_stream_idle { 1 } else { WEIGHT_WHILE_OPEN };
        Tables::new(self.device, self.order, least_weight)
    }
}
