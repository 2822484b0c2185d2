//! Who has used which bytes of one allocation, and how.

use std::ops::Range;

use super::need::Need;
use crate::runtime::interval_map::{Entry, IntervalMap, Progress, Value};

/// How an operation uses a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    /// Reads and writes.
    Modify,
    /// Replaces every byte, and so clears poison.
    Overwrite,
    /// Changes it with atomics, possibly beside other updates.
    Update,
}

impl Mode {
    pub(super) const ONE_FOR_EACH_MAP: [Self; 3] = [Self::Read, Self::Update, Self::Modify];

    /// Whether two uses of the same bytes may run side by side.
    #[inline]
    pub(crate) fn may_share_with(self, other: Self) -> bool {
        self == other && matches!(self, Self::Read | Self::Update)
    }
}

/// The uses that a later one may have to wait for. A write stands for all that it came after.
pub(crate) struct Uses<T: Value> {
    pub writes: IntervalMap<T>,
    pub reads: IntervalMap<T>,
    pub updates: IntervalMap<T>,
}

impl<T: Value> Default for Uses<T> {
    fn default() -> Self {
        Self {
            writes: IntervalMap::default(),
            // A failed read is no poison.
            reads: IntervalMap::forgetting_at(Progress::Failed),
            updates: IntervalMap::default(),
        }
    }
}

impl<T: Value> Uses<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.writes.len() + self.reads.len() + self.updates.len()
    }

    /// How many entries are not reads.
    #[inline]
    pub(super) fn changes(&self) -> usize {
        self.writes.len() + self.updates.len()
    }

    /// Visits the maps whose uses conflict with `mode` where they overlap, with what it needs from
    /// them.
    #[inline(always)]
    pub(crate) fn for_each_conflicting<'a>(
        &'a self,
        mode: Mode,
        mut visit: impl FnMut(&'a IntervalMap<T>, Need),
    ) {
        let of_changes = match mode {
            Mode::Overwrite => Need::Order,
            _ => Need::Data,
        };
        if !self.writes.is_empty() {
            visit(&self.writes, of_changes);
        }
        if mode != Mode::Read && !self.reads.is_empty() {
            visit(&self.reads, Need::Order);
        }
        if mode != Mode::Update && !self.updates.is_empty() {
            visit(&self.updates, of_changes);
        }
    }

    #[inline]
    pub(crate) fn map_for(&mut self, mode: Mode) -> &mut IntervalMap<T> {
        match mode {
            Mode::Read => &mut self.reads,
            Mode::Update => &mut self.updates,
            Mode::Modify | Mode::Overwrite => &mut self.writes,
        }
    }

    /// Adds a use that comes after all that conflict with it. It replaces one of the same kind,
    /// range and tag.
    #[inline(always)]
    pub(crate) fn record(&mut self, range: Range<usize>, mode: Mode, tag: u64, value: T) {
        if matches!(mode, Mode::Read | Mode::Update) {
            // Weights are written once and then read for ever.
            self.writes.prune_if_single();
            return self.map_for(mode).insert(Entry { range, tag, value });
        }
        // A read that stays costs only a wait that is over already. An update could be poison.
        if !self.reads.is_empty() {
            self.reads.remove_within(&range);
        }
        if !self.updates.is_empty() {
            self.updates.clear(&range);
        }
        self.writes.overwrite(Entry { range, tag, value });
    }

    /// Forgets what has finished, and merges neighbours.
    pub(crate) fn prune(&mut self) {
        for mode in Mode::ONE_FOR_EACH_MAP {
            self.map_for(mode).prune();
        }
    }
}
