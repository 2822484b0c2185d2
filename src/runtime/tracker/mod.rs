//! Infers the order between streams from the byte ranges that operations use.
//!
//! A call's cost does not depend on how many earlier operations it follows. It lists a few of them
//! itself. Where there are more, it keeps a snapshot, which the submitter goes through.

mod interval_map;
mod predecessors;
mod sweep;
#[cfg(test)]
mod tests;
mod uses;

use std::ops::{ControlFlow, Range};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use self::interval_map::IntervalMap;
pub(super) use self::interval_map::{Entry, Value};
pub(super) use self::predecessors::Predecessors;
use self::predecessors::{Query, tags_of};
pub(crate) use self::uses::Mode;
pub(super) use self::uses::Uses;
use super::{Hold, Need};
use crate::completion::Completion;

/// The most earlier operations that a caller lists for one access and kind of use.
const MOST_LISTED: usize = 32;
/// The most entries that it looks at for that, the finished ones and the way there included.
const MOST_SEARCHED: usize = 160;

pub(crate) struct Access<'a> {
    pub tracker: &'a Arc<Tracker>,
    /// Never empty.
    pub range: Range<usize>,
    pub mode: Mode,
}

impl Access<'_> {
    /// Whether one operation would see its own changes through the other access.
    #[inline]
    pub(crate) fn clashes_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.tracker, other.tracker)
            && self.range.start < other.range.end
            && other.range.start < self.range.end
            && !self.mode.may_share_with(other.mode)
    }

    /// Shows the operations that this would come after if it were queued now, but for those that
    /// no longer matter. Returns false if it has given up, after looking at `most` of one kind.
    pub(crate) fn visit_predecessors(
        &self,
        most: usize,
        mut visit: impl FnMut(&Arc<Completion>),
    ) -> bool {
        let state = self.tracker.state.lock();
        state.queries(self, None).all(|(map, query)| {
            let search = query.search(map, most, |earlier| {
                visit(earlier);
                ControlFlow::Continue(())
            });
            search.is_continue()
        })
    }

    /// Whether it may come after more than `count` operations.
    #[inline]
    pub(crate) fn follows_more_than(&self, count: usize) -> bool {
        self.tracker.len.load(Relaxed) > count && !self.visit_predecessors(count, |_| ())
    }
}

/// The uses of one allocation that later ones may have to wait for.
pub(crate) struct Tracker {
    state: Mutex<State>,
    /// Counts the operations that were recorded. Changes under the lock.
    version: AtomicU64,
    /// How many entries there were after the last of those.
    len: AtomicUsize,
    /// How many ranges are [reserved](super::waits) by work that is not recorded yet.
    reservations: AtomicUsize,
    memory: Option<Weak<dyn OwnedMemory>>,
}

/// Memory that allocations wait for once it has no owner.
pub(crate) trait OwnedMemory: Send + Sync {
    /// One more owner.
    fn own(self: Arc<Self>) -> Hold;
}

struct State {
    /// A failed write or update stays here after it is done: that is what poison is.
    uses: Uses<Arc<Completion>>,
    sweep_at: usize,
    awaits_sweeper: bool,
}

/// Reports what `operation` must come after to `found`, and records its own uses. Nobody can find
/// the operation there until `then` has returned.
#[inline]
pub(super) fn link<F: Found, R>(
    accesses: &[Access<'_>],
    operation: &Arc<Completion>,
    mut found: F,
    then: impl FnOnce(F) -> R,
) -> R {
    // No tracker is unlocked until all are done, so any two operations see each other in one order
    // only, and no cycle can form. Locking by address rules out deadlock.
    if let [access] = accesses {
        let _locked = access.tracker.apply(&[access], operation, &mut found);
        return then(found);
    }
    let mut sorted: SmallVec<[&Access<'_>; 8]> = accesses.iter().collect();
    sorted.sort_by_key(|access| access.tracker.id());
    let mut locked: SmallVec<[MutexGuard<'_, State>; 8]> = SmallVec::new();
    for own in sorted.chunk_by(|one, other| Arc::ptr_eq(one.tracker, other.tracker)) {
        locked.push(own[0].tracker.apply(own, operation, &mut found));
    }
    then(found)
}

/// Is told of the earlier operations that a new one depends on.
pub(super) trait Found {
    fn conflict(&mut self, earlier: &Arc<Completion>, need: Need);

    /// The two may run side by side, but the new one carries on the earlier one's poison.
    fn shared_update(&mut self, earlier: &Arc<Completion>) {
        self.conflict(earlier, Need::Data);
    }

    /// These are too many to list.
    fn many(&mut self, earlier: Predecessors);
}

impl Tracker {
    pub(crate) fn new() -> Arc<Self> {
        Self::of(None)
    }

    pub(crate) fn of(memory: Option<Weak<dyn OwnedMemory>>) -> Arc<Self> {
        let state = Mutex::new(State {
            uses: Uses::default(),
            sweep_at: sweep::FIRST_SWEEP_AT,
            awaits_sweeper: false,
        });
        Arc::new(Self {
            state,
            version: AtomicU64::new(0),
            len: AtomicUsize::new(0),
            reservations: AtomicUsize::new(0),
            memory,
        })
    }

    /// For a caller that has borrowed the memory from an owner.
    pub(super) fn own_memory(&self) -> Option<Hold> {
        Some(self.memory.as_ref()?.upgrade()?.own())
    }

    #[inline]
    pub(crate) fn has_reservations(&self) -> bool {
        self.reservations.load(Acquire) > 0
    }

    pub(super) fn add_reservation(&self) {
        self.reservations.fetch_add(1, AcqRel);
    }

    /// Returns whether it was the last.
    pub(super) fn remove_reservation(&self) -> bool {
        self.reservations.fetch_sub(1, AcqRel) == 1
    }

    /// Tells it apart from every other tracker that exists.
    #[inline]
    pub(crate) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    #[inline]
    pub(super) fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    #[inline]
    fn apply(
        self: &Arc<Self>,
        accesses: &[&Access<'_>],
        operation: &Arc<Completion>,
        found: &mut impl Found,
    ) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        self.version.store(self.version() + 1, Relaxed);
        if state.uses.len() >= state.sweep_at {
            self.sweep(&mut state);
        }
        let lane = operation.stream_id();
        // All look-ups come before any record, or the operation could depend on itself.
        for access in accesses {
            for (map, query) in state.queries(access, lane) {
                report(map, query, found);
            }
        }
        for Access { range, mode, .. } in accesses {
            // A lane's newest read or update of a range stands for its earlier ones.
            let is_shared = mode.may_share_with(*mode);
            let tag = (lane.filter(|_| is_shared)).map_or(0, |lane| *tags_of(lane).start());
            (state.uses).record(range.clone(), *mode, tag, operation.clone());
        }
        self.len.store(state.uses.len(), Relaxed);
        state
    }
}

impl State {
    #[inline]
    fn queries(
        &self,
        access: &Access<'_>,
        lane: Option<usize>,
    ) -> impl Iterator<Item = (&IntervalMap<Arc<Completion>>, Query)> {
        let query = |need, only_on| Query {
            range: access.range.clone(),
            need,
            only_on,
        };
        // An update may replace those of its own lane, and so must carry on their poison.
        let is_update = access.mode == Mode::Update && lane.is_some();
        let replaced = is_update.then(|| (&self.uses.updates, query(Need::Data, lane)));
        let conflicting = self.uses.conflicting(access.mode);
        (conflicting.map(move |(map, need)| (map, query(need, None)))).chain(replaced)
    }
}

#[inline]
fn report(map: &IntervalMap<Arc<Completion>>, query: Query, found: &mut impl Found) {
    let mut listed = SmallVec::<[&Arc<Completion>; MOST_LISTED]>::new();
    let search = query.search(map, MOST_SEARCHED, |earlier| {
        if listed.len() == MOST_LISTED {
            return ControlFlow::Break(());
        }
        listed.push(earlier);
        ControlFlow::Continue(())
    });
    if search.is_break() {
        let map = map.clone();
        return found.many(Predecessors { map, query });
    }
    for earlier in listed {
        match query.only_on {
            None => found.conflict(earlier, query.need),
            Some(_) => found.shared_update(earlier),
        }
    }
}
