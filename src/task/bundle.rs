//! Tasks that were submitted one by one, and share a job.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::iter::repeat_n;
use std::sync::Arc;

use smallvec::SmallVec;

use super::launcher::Launcher;
use super::{Order, Table, TaskCode};
use crate::backend::{Bound, RawStream};
use crate::completion::Completion;
use crate::error::Result;
use crate::memory::Region;
use crate::runtime::{Hold, Joiner, Members, Mode, Shared, StreamState, Work};
use crate::stream::Stream;
use crate::trace::{Description, Kind, OperationSpan};

const MOST_TASKS: usize = 1024;
const MOST_KINDS: usize = 8;
/// A task with more blocks gains nothing from company.
const MOST_BLOCKS: u32 = 1024;
/// Three of these fill a stream's window. The fourth waits in the backlog, and grows meanwhile.
const WEIGHT_WHILE_OPEN: usize = 160;
/// Tasks that use the same buffers do so one after the other, as a rule.
const HOLDS_CHECKED: usize = 8;

pub(super) struct Bundle {
    launcher: Launcher,
    members: Members,
    /// Runs of members: their table, and how many they are.
    kinds: SmallVec<[(usize, usize); 2]>,
    /// The thread count of the last member, if another like it can follow it in its launch.
    last_block: Option<u32>,
    /// It is all that its stream has to do, or it can grow no more.
    is_urgent: bool,
}

/// One task, checked and packed.
pub(super) struct Record<'a> {
    pub stream: &'a Stream,
    pub code: &'a Arc<TaskCode>,
    pub threads: u32,
    pub arguments: &'a [u8],
    pub buffers: &'a [(&'a Region, Mode)],
    pub permits: Option<&'a Hold>,
    pub order: Order,
}

impl Record<'_> {
    fn kind_in(&self, bundle: &Bundle) -> Option<usize> {
        let mut tables = bundle.launcher.tables.iter();
        tables.position(|table| Arc::ptr_eq(table.code(), self.code))
    }
}

impl Joiner for Record<'_> {
    type Work = Bundle;

    #[inline]
    fn fits(&self, bundle: &Bundle, must_follow: bool) -> bool {
        let (len, launcher) = (bundle.members.len(), &bundle.launcher);
        let suits = if must_follow {
            // Only tasks that are alike run in order within one launch.
            (len == 1 || launcher.order == Order::InOrder)
                && bundle.last_block == Some(self.threads)
                && self.kind_in(bundle).is_some()
        } else {
            launcher.order == Order::SideBySide
                && self.code.blocks(self.threads) <= MOST_BLOCKS
                && (self.kind_in(bundle).is_some() || launcher.tables.len() < MOST_KINDS)
        };
        // Work that has said that it will not stall may not go back on that.
        let starts_to_stall = self.code.may_stall() && self.kind_in(bundle).is_none();
        suits && len < MOST_TASKS && !launcher.has_claimed() && !starts_to_stall
    }

    #[inline]
    fn add_to(&self, bundle: &mut Bundle, must_follow: bool) {
        if must_follow && bundle.members.len() > 0 {
            bundle.launcher.order = Order::InOrder;
        }
        let known = self.kind_in(bundle);
        let tables = &mut bundle.launcher.tables;
        let kind = known.unwrap_or_else(|| {
            tables.push(Table::new(self.code.clone()));
            tables.len() - 1
        });
        tables[kind].push(self.threads, self.arguments);
        match bundle.kinds.last_mut() {
            Some((last, count)) if *last == kind => *count += 1,
            _ => bundle.kinds.push((kind, 1)),
        }
        bundle.last_block = self.code.can_chain(self.threads).then_some(self.threads);
    }

    fn start(&self, before: Option<&mut Bundle>, is_stream_idle: bool) -> Bundle {
        if let Some(before) = before {
            before.is_urgent = true;
        }
        Bundle {
            // Nothing may join a task that is in its stream's order, except to follow it.
            launcher: Launcher::new(self.stream.device(), self.order),
            members: Members::new(),
            kinds: SmallVec::new(),
            last_block: None,
            is_urgent: is_stream_idle,
        }
    }

    fn open_span(&self, queue: &StreamState) -> Option<OperationSpan> {
        let name = &self.code.function().name;
        queue.open_span(Kind::Task.into(), |names: &mut BTreeSet<String>| {
            names.insert(name.clone());
        })
    }

    #[inline]
    fn add_holds(&self, holds: &mut SmallVec<[Hold; 4]>) {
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
}

impl Shared for Bundle {
    fn roll(&self) -> &Members {
        &self.members
    }

    fn roll_mut(&mut self) -> &mut Members {
        &mut self.members
    }
}

impl Work for Bundle {
    fn describe(&self) -> Description {
        Kind::Task.into()
    }

    unsafe fn submit(&mut self, driver: &Bound<'_>, stream: RawStream) -> Result<()> {
        let kinds = LazyCell::new(|| {
            let runs = self.kinds.iter();
            Vec::from_iter(runs.flat_map(|&(kind, count)| repeat_n(kind, count)))
        });
        let tables = &self.launcher.tables;
        let name = |member: usize| tables[kinds[member]].code().function().name.clone();
        let failed = self.members.begin(name);
        if !failed.is_empty() {
            for (kind, table) in self.launcher.tables.iter_mut().enumerate() {
                let members = (0..kinds.len()).filter(|&member| kinds[member] == kind);
                let runs = Vec::from_iter(members.map(|m| failed.binary_search(&m).is_err()));
                table.retain(|index| runs[index]);
            }
        }
        // SAFETY: the caller's promise, and each task's binding has vouched for its arguments.
        unsafe { self.launcher.launch(driver, stream) }
    }

    fn weight(&self) -> usize {
        let least = if self.is_urgent { 1 } else { WEIGHT_WHILE_OPEN };
        self.launcher.weight().max(least)
    }

    fn may_stall(&self) -> bool {
        self.launcher.may_stall()
    }

    fn name_kernels(&self, names: &mut BTreeSet<String>) {
        self.launcher.name_kernels(names);
    }

    fn await_memory(&mut self) -> Option<Arc<Completion>> {
        self.launcher.await_memory()
    }

    fn members(&mut self) -> Option<&mut Members> {
        Some(&mut self.members)
    }
}
