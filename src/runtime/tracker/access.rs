//! The tracker of one allocation, and how an operation's accesses enter it.

use std::any::Any;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::need::Need;
use super::predecessors::{Found, Query};
use super::pruning::{State, Tracked};
use super::uses::Mode;
use crate::completion::Completion;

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
        let (state, mut has_seen_all) = (self.tracker.state.lock(), true);
        state.uses.for_each_conflicting(self.mode, |map, need| {
            let search = Query::new(map, &self.range, need).search(most, |earlier| {
                visit(earlier);
                ControlFlow::Continue(())
            });
            has_seen_all &= search.is_continue();
        });
        has_seen_all
    }

    /// Whether it may come after more than `count` operations.
    #[inline]
    pub(crate) fn follows_more_than(&self, count: usize) -> bool {
        self.tracker.len.load(Relaxed) > count && !self.visit_predecessors(count, |_| ())
    }
}

/// The uses of one allocation that later ones may have to wait for.
pub(crate) struct Tracker {
    pub(super) state: Mutex<State>,
    /// How many entries there were after the last operation was recorded.
    len: AtomicUsize,
    /// How many ranges are reserved by work that is not recorded yet.
    reservations: AtomicUsize,
    memory: Option<Weak<dyn OwnedMemory>>,
}

/// Memory that allocations wait for once it has no owner.
pub(crate) trait OwnedMemory: Send + Sync {
    /// One more owner.
    fn own(self: Arc<Self>) -> Arc<dyn Any + Send + Sync>;
}

/// Reports what `operation` must come after to `found`, and records its own uses. Nobody can find
/// the operation there until `then` has returned.
#[inline]
pub(in crate::runtime) fn link<F: Found, R>(
    accesses: &[Access<'_>],
    operation: &Arc<Completion>,
    mut found: F,
    then: impl FnOnce(F) -> R,
) -> R {
    // No tracker is unlocked until all are done, so any two operations see each other in one order
    // only, and no cycle can form. Locking by address rules out deadlock.
    if let [first, rest @ ..] = accesses
        && rest.iter().all(|a| Arc::ptr_eq(a.tracker, first.tracker))
    {
        let _locked = first.tracker.apply(accesses.iter(), operation, &mut found);
        return then(found);
    }
    let mut sorted: SmallVec<[&Access<'_>; 8]> = accesses.iter().collect();
    sorted.sort_by_key(|access| access.tracker.id());
    let mut locked: SmallVec<[MutexGuard<'_, State>; 8]> = SmallVec::new();
    for own in sorted.chunk_by(|one, other| Arc::ptr_eq(one.tracker, other.tracker)) {
        let tracker = own[0].tracker;
        locked.push(tracker.apply(own.iter().copied(), operation, &mut found));
    }
    then(found)
}

impl Tracker {
    pub(crate) fn new() -> Arc<Self> {
        Self::of(None)
    }

    pub(crate) fn of(memory: Option<Weak<dyn OwnedMemory>>) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            len: AtomicUsize::new(0),
            reservations: AtomicUsize::new(0),
            memory,
        })
    }

    /// For a caller that has borrowed the memory from an owner.
    pub(in crate::runtime) fn own_memory(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        Some(self.memory.as_ref()?.upgrade()?.own())
    }

    #[inline]
    pub(crate) fn has_reservations(&self) -> bool {
        self.reservations.load(Acquire) > 0
    }

    pub(in crate::runtime) fn add_reservation(&self) {
        self.reservations.fetch_add(1, AcqRel);
    }

    /// Returns whether it was the last.
    pub(in crate::runtime) fn remove_reservation(&self) -> bool {
        self.reservations.fetch_sub(1, AcqRel) == 1
    }

    /// Tells it apart from every other tracker that exists.
    #[inline]
    pub(crate) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    #[inline]
    fn apply<'a>(
        self: &Arc<Self>,
        accesses: impl Iterator<Item = &'a Access<'a>> + Clone,
        operation: &Arc<Completion>,
        found: &mut impl Found,
    ) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        let stream = operation.stream_id().map(|id| id as u64);
        let mut took_snapshot = false;
        // All look-ups come before any record, or the operation could depend on itself.
        for Access { range, mode, .. } in accesses.clone() {
            state.uses.for_each_conflicting(*mode, |map, need| {
                took_snapshot |= Query::new(map, range, need).report(found);
            });
            // An update may replace those of its own stream, and so must carry on their poison.
            if let (Mode::Update, Some(stream)) = (mode, stream) {
                let updates = Query::new(&state.uses.updates, range, Need::Data);
                took_snapshot |= updates.only_on(stream).report(found);
            }
        }
        // More calls like this one are likely to follow.
        if took_snapshot {
            for mode in Mode::ONE_FOR_EACH_MAP {
                state.uses.map_for(mode).shorten_tail();
            }
        }
        for Access { range, mode, .. } in accesses {
            // A stream's newest read or update of a range stands for its earlier ones.
            let tag = stream.filter(|_| mode.may_share_with(*mode)).unwrap_or(0);
            (state.uses).record(range.clone(), *mode, tag, operation.clone());
        }
        self.len.store(state.uses.len(), Relaxed);
        state.prune_if_due(self);
        state
    }
}

impl Tracked for Tracker {
    fn state(&self) -> &Mutex<State> {
        &self.state
    }
}
