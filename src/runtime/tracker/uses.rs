//! Who has used which bytes of one allocation, and how.

use std::ops::Range;

use super::interval_map::{Entry, IntervalMap, Value};
use crate::runtime::Need;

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
            reads: IntervalMap::default(),
            updates: IntervalMap::default(),
        }
    }
}

impl<T: Value> Uses<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.writes.len() + self.reads.len() + self.updates.len()
    }

    /// The uses that conflict with `mode` where they overlap, and what it needs from them.
    #[inline]
    pub(crate) fn conflicting(&self, mode: Mode) -> impl Iterator<Item = (&IntervalMap<T>, Need)> {
        let of_changes = match mode {
            Mode::Overwrite => Need::Order,
            _ => Need::Data,
        };
        let all = [
            Some((&self.writes, of_changes)),
            (mode != Mode::Read).then_some((&self.reads, Need::Order)),
            (mode != Mode::Update).then_some((&self.updates, of_changes)),
        ];
        all.into_iter().flatten().filter(|(map, _)| !map.is_empty())
    }

    pub(crate) fn map_for(&mut self, mode: Mode) -> &mut IntervalMap<T> {
        match mode {
            Mode::Read => &mut self.reads,
            Mode::Update => &mut self.updates,
            Mode::Modify | Mode::Overwrite => &mut self.writes,
        }
    }

    /// Adds a use that comes after all that conflict with it. It replaces one of the same kind,
    /// range and tag.
    #[inline]
    pub(crate) fn record(&mut self, range: Range<usize>, mode: Mode, tag: u64, value: T) {
        if matches!(mode, Mode::Read | Mode::Update) {
            return self.map_for(mode).insert(Entry { range, tag, value });
        }
        // A read that stays costs only a wait that is over already. An update could be poison.
        self.reads.thin_out(&range);
        self.updates.clear(&range);
        self.writes.overwrite(Entry { range, tag, value });
    }
}
