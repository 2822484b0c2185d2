//! The reservations in one allocation.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Weak};

use crate::runtime::interval_map::{Entry, Progress, Value};
use crate::runtime::tracker::{Access, Mode, Uses};

/// Calls that would each follow more than this many reservations share a join.
const MOST_FOLLOWED: usize = 32;
const FIRST_PRUNE_AT: usize = 64;

/// Names a reservation, which may be gone.
#[derive(Clone)]
pub(super) struct Ticket {
    number: u64,
    presence: Weak<()>,
}

impl Ticket {
    pub(super) fn new(number: u64, presence: &Arc<()>) -> Self {
        let presence = Arc::downgrade(presence);
        Self { number, presence }
    }

    fn is_live(&self) -> bool {
        self.presence.strong_count() > 0
    }
}

impl Value for Ticket {
    fn progress(&self) -> Progress {
        if self.is_live() {
            Progress::Pending
        } else {
            Progress::Succeeded
        }
    }

    fn drop_many(values: impl Send + 'static) {
        crate::sys::drop_elsewhere(values);
    }
}

/// A reservation without ranges that follows many others, and so can stand for them. It is only a
/// cache: they stay in the maps.
struct Join {
    range: Range<usize>,
    number: u64,
    /// Those that have come since, and that it would follow if it were made now.
    since: Vec<Ticket>,
}

impl Join {
    fn add_to(&self, found: &mut BTreeSet<u64>) {
        found.insert(self.number);
        let since = self.since.iter().filter(|ticket| ticket.is_live());
        found.extend(since.map(|ticket| ticket.number));
    }
}

#[derive(Default)]
pub(super) struct ReservedRanges {
    uses: Uses<Ticket>,
    prune_at: usize,
    /// Every other reservation follows one of these, however indirectly.
    pub roots: BTreeSet<u64>,
    /// Follows the changes to its range, for reads of just that range.
    changes: Option<Join>,
    /// Present while all reads have this one range.
    read_range: Option<Range<usize>>,
    /// Follows all those reads, for changes to a part of their range.
    reads: Option<Join>,
}

impl ReservedRanges {
    /// Adds those that conflict with `access`, or a join that stands for some of them. It may leave
    /// out the ones that a later write hides.
    pub(super) fn find_conflicts(
        &self,
        access: &Access<'_>,
        may_use_join: impl FnOnce(u64) -> bool,
        found: &mut BTreeSet<u64>,
    ) {
        let join = self.join_for(access);
        let join = join.filter(|join| may_use_join(join.number));
        join.into_iter().for_each(|join| join.add_to(found));
        self.uses.for_each_conflicting(access.mode, |map, _| {
            let is_joined = access.mode == Mode::Read || std::ptr::eq(map, &self.uses.reads);
            if join.is_none() || !is_joined {
                map.for_each(&access.range, |entry| _ = found.insert(entry.value.number));
            }
        });
    }

    fn join_for(&self, access: &Access<'_>) -> Option<&Join> {
        match access.mode {
            Mode::Read => (self.changes.as_ref()).filter(|join| join.range == access.range),
            _ => self
                .reads
                .as_ref()
                .filter(|_| self.is_part_of_reads(access)),
        }
    }

    /// A write of the whole would hide the reads, so it must follow each of them itself.
    fn is_part_of_reads(&self, Access { range, .. }: &Access<'_>) -> bool {
        (self.read_range.as_ref())
            .is_some_and(|read| read.start <= range.start && range.end <= read.end && read != range)
    }

    /// What a new join for `access` would follow, if that is many.
    pub(super) fn worth_joining(&self, access: &Access<'_>) -> Option<Vec<u64>> {
        let mut found = BTreeSet::new();
        match self.join_for(access) {
            Some(join) if join.since.len() <= MOST_FOLLOWED => {}
            Some(join) => {
                join.add_to(&mut found);
                return Some(Vec::from_iter(found));
            }
            None if self.uses.len() <= MOST_FOLLOWED => {}
            None if access.mode == Mode::Read => self.find_conflicts(access, |_| false, &mut found),
            None if self.is_part_of_reads(access) => {
                let reads = &self.uses.reads;
                reads.for_each(&access.range, |entry| _ = found.insert(entry.value.number));
            }
            None => {}
        }
        (found.len() > MOST_FOLLOWED).then(|| Vec::from_iter(found))
    }

    /// The reservation with `number` follows what was [worth joining](Self::worth_joining).
    pub(super) fn set_join(&mut self, access: &Access<'_>, number: u64) {
        let (range, since) = (access.range.clone(), Vec::new());
        let join = Some(Join {
            range,
            number,
            since,
        });
        match access.mode {
            Mode::Read => self.changes = join,
            _ => self.reads = join,
        }
    }

    /// One that `is_last` follows all that it conflicts with.
    pub(super) fn record(&mut self, access: Access<'_>, ticket: Ticket, is_last: bool) {
        let Access { range, mode, .. } = access;
        if self.uses.len() >= self.prune_at.max(FIRST_PRUNE_AT) {
            self.uses.prune();
            self.prune_at = self.uses.len() * 2;
        }
        let join = if mode == Mode::Read {
            if self.read_range.as_ref() != Some(&range) {
                self.read_range = self.uses.reads.is_empty().then(|| range.clone());
                self.reads = None;
            }
            self.reads.as_mut()
        } else {
            let overlaps = |old: &Range<usize>| old.start < range.end && range.start < old.end;
            self.changes.as_mut().filter(|join| overlaps(&join.range))
        };
        if let Some(join) = join {
            crate::sys::push_pruned(&mut join.since, ticket.clone(), Ticket::is_live);
        }
        let (tag, value) = (ticket.number, ticket);
        if is_last {
            self.uses.record(range, mode, tag, value);
        } else {
            self.uses.map_for(mode).insert(Entry { range, tag, value });
        }
    }
}
