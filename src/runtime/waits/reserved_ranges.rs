//! The reservations in one allocation.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::runtime::tracker::{Entry, Uses, Value};
use crate::runtime::{Access, Mode};

const FIRST_SWEEP_AT: usize = 64;

/// Reservations go by number here, and some may be gone.
#[derive(Default)]
pub(super) struct ReservedRanges {
    uses: Uses<u64>,
    sweep_at: usize,
    /// Every other one follows one of these, however indirectly.
    pub heads: BTreeSet<u64>,
    /// A reservation that follows just the changes to this range, until the next change comes.
    pub join: Option<(Range<usize>, u64)>,
}

impl Value for u64 {}

impl ReservedRanges {
    pub(super) fn len(&self) -> usize {
        self.uses.len()
    }

    /// Adds those that conflict with `access`, but for the ones that a later write hides.
    pub(super) fn find_conflicts(&self, access: &Access<'_>, found: &mut BTreeSet<u64>) {
        for (map, _) in self.uses.conflicting(access.mode) {
            map.for_each(&access.range, 1, |entry| _ = found.insert(entry.value));
        }
    }

    pub(super) fn join_for(&self, access: &Access<'_>) -> Option<u64> {
        let (range, join) = self.join.as_ref()?;
        (access.mode == Mode::Read && *range == access.range).then_some(*join)
    }

    /// One that `is_last` follows all that it conflicts with.
    pub(super) fn record(&mut self, access: Access<'_>, number: u64, is_last: bool) {
        let Access { range, mode, .. } = access;
        self.join.take_if(|_| mode != Mode::Read);
        if is_last {
            return self.uses.record(range, mode, number, number);
        }
        let (tag, value) = (number, number);
        self.uses.map_for(mode).insert(Entry { range, tag, value });
    }

    /// Forgets those that are gone, each time the entries have doubled.
    pub(super) fn sweep(&mut self, is_gone: impl Fn(u64) -> bool) {
        if self.len() < self.sweep_at.max(FIRST_SWEEP_AT) {
            return;
        }
        for mode in [Mode::Read, Mode::Update, Mode::Modify] {
            let map = self.uses.map_for(mode);
            let entries = map.entries_after(None, usize::MAX).into_iter();
            let stale = Vec::from_iter(entries.filter(|e| is_gone(e.value)).map(Entry::key));
            stale.into_iter().for_each(|key| map.remove(key));
        }
        self.sweep_at = self.len() * 2;
    }
}
