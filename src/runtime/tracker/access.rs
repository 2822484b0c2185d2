//! The tracker of one allocation, and how an operation's accesses enter it.

use std::any::Any;
use std::cmp::Reverse;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};

use super::need::Need;
use super::predecessors::{Found, Query};
use super::pruning::{State, Tracked};
use super::read_log::{self, Read};
use super::settling::SettledFlag;
use super::unwritten;
use super::uses::Mode;
use crate::completion::Completion;
use crate::runtime::interval_map::Entry;
use crate::runtime::{Arrival, Hold};

#[derive(Clone)]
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

    /// Whether it only reads memory that is [settled](super::settling).
    #[inline]
    pub(crate) fn is_settled(&self) -> bool {
        self.mode == Mode::Read && self.tracker.settled.is_set()
    }

    #[inline]
    pub(super) fn to_read(&self) -> Read {
        Read {
            tracker: self.tracker.id(),
            range: self.range.clone(),
        }
    }

    /// Shows the operations that this would come after if it were queued now, but for those that
    /// no longer matter. Returns false if it has given up, after looking at `most` of one kind.
    pub(crate) fn visit_predecessors(
        &self,
        most: usize,
        mut visit: impl FnMut(&Arc<Completion>),
    ) -> bool {
        if self.is_settled() {
            return true;
        }
        let (state, mut has_seen_all) = (self.tracker.lock_for([self].into_iter()), true);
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
    pub(super) settled: SettledFlag,
    /// How many entries there were after the last operation was recorded.
    len: AtomicUsize,
    /// How many ranges are reserved by work that is not recorded yet.
    reservations: AtomicUsize,
    memory: Option<Weak<dyn OwnedMemory>>,
    /// Present if the memory was not there from the start. Every use depends on it.
    arrival: Option<Arrival>,
}

/// Memory that allocations wait for once it has no owner.
pub(crate) trait OwnedMemory: Any + Send + Sync {
    /// One more owner.
    fn own(self: Arc<Self>) -> Hold;
}

crate::sys::recycler!(
    /// Each comes with room in its maps, and so saves a new buffer three allocations.
    SPARE: Arc<Tracker>, magazines: 4
);

impl Tracker {
    pub(crate) fn new() -> Arc<Self> {
        Self::of(None, None)
    }

    pub(crate) fn of(memory: Option<Weak<dyn OwnedMemory>>, arrival: Option<Arrival>) -> Arc<Self> {
        if let Some(mut spare) = SPARE.take() {
            let tracker = Arc::get_mut(&mut spare).expect("it is unshared");
            (tracker.memory, tracker.arrival) = (memory, arrival);
            return spare;
        }
        Arc::new(Self {
            state: Mutex::default(),
            settled: SettledFlag::default(),
            len: AtomicUsize::new(0),
            reservations: AtomicUsize::new(0),
            memory,
            arrival,
        })
    }

    /// Poisons `range` of an allocation that nothing has used yet.
    #[inline]
    pub(crate) fn mark_unwritten(&self, range: Range<usize>) {
        let mut state = self.state.lock();
        (state.uses).record(range, Mode::Overwrite, 0, unwritten::failed_write());
        self.len.store(1, Relaxed);
    }

    /// Present until the memory has come, and for good if it could not.
    #[inline]
    pub(in crate::runtime) fn pending_arrival(&self) -> Option<&Arrival> {
        self.arrival.as_ref().filter(|it| !it.has_succeeded())
    }

    /// For a caller that has borrowed the memory from an owner.
    pub(in crate::runtime) fn own_memory(&self) -> Option<Hold> {
        Some(self.memory.as_ref()?.upgrade()?.own())
    }

    /// Keeps the memory from being reused, if it is a pool's.
    pub(in crate::runtime) fn hold_memory(&self) -> Option<Hold> {
        Some(self.memory.as_ref()?.upgrade()?)
    }

    /// For when nothing else can use the memory any more. Has it outlive the readers that took no
    /// hold on it.
    pub(crate) fn close(mut self: Arc<Self>) {
        if self.settled.is_set() && !crate::sys::is_forked() {
            self.unsettle(&mut self.state.lock());
        }
        if let Some(tracker) = Arc::get_mut(&mut self) {
            tracker.reset();
            SPARE.give(self);
        }
    }

    fn reset(&mut self) {
        self.state.get_mut().reset();
        self.settled = SettledFlag::default();
        (*self.len.get_mut(), *self.reservations.get_mut()) = (0, 0);
        (self.memory, self.arrival) = (None, None);
    }

    #[inline]
    pub(crate) fn has_reservations(&self) -> bool {
        self.reservations.load(Acquire) > 0
    }

    pub(in crate::runtime) fn add_reservation(&self, mode: Mode) {
        self.reservations.fetch_add(1, AcqRel);
        // Those who declare a `ReadSet` do not look for reservations.
        if mode != Mode::Read {
            self.unsettle(&mut self.state.lock());
        }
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

    /// Locks it, with all the earlier uses in it that `accesses` conflict with.
    #[inline]
    pub(super) fn lock_for<'a>(
        &self,
        mut accesses: impl Iterator<Item = &'a Access<'a>>,
    ) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        if self.settled.is_set() && accesses.any(|access| access.mode != Mode::Read) {
            self.unsettle(&mut state);
        }
        state
    }

    /// The same for one access, unless it is locked already.
    #[inline]
    pub(super) fn try_lock_for(&self, mode: Mode) -> Option<MutexGuard<'_, State>> {
        let mut state = self.state.try_lock()?;
        if mode != Mode::Read && self.settled.is_set() {
            self.unsettle(&mut state);
        }
        Some(state)
    }

    /// Moves its readers here from the logs, and has them keep the memory.
    #[cold]
    fn unsettle(&self, state: &mut State) {
        if !self.settled.is_set() {
            return;
        }
        // First, since `close` waits for nothing once the flag is clear.
        let memory = self.hold_memory();
        let mut readers = read_log::take_readers(self.settled.clear(), self.id());
        state.streak.raise_threshold();

        // A stream runs in order, so its newest reader stands for the others.
        readers.sort_unstable_by_key(|(reader, range)| {
            let newest_first = Reverse(reader.number());
            (reader.stream_id(), range.start, range.end, newest_first)
        });
        readers.dedup_by_key(|(reader, range)| (reader.stream_id(), range.clone()));
        for stream in readers.chunk_by(|one, other| one.0.stream_id() == other.0.stream_id()) {
            let newest = stream.iter().max_by_key(|(reader, _)| reader.number());
            if let Some(((newest, _), memory)) = newest.zip(memory.as_ref()) {
                newest.keep(memory);
            }
        }
        for (value, range) in readers {
            let tag = value.stream_id().unwrap_or(0) as u64;
            // The map may have a newer read of that stream.
            state.uses.reads.insert_beside(Entry { range, tag, value });
        }
        self.len.store(state.uses.len(), Relaxed);
    }

    #[cold]
    fn try_to_settle(self: &Arc<Self>, state: &mut State) {
        if state.uses.changes() > 0 {
            state.prune(self);
        }
        if state.uses.changes() == 0 && !self.has_reservations() && self.pending_arrival().is_none()
        {
            self.settled.set();
        }
    }

    /// Reports what `operation` must come after here, and records its uses.
    #[inline(always)]
    pub(super) fn apply<'a>(
        self: &Arc<Self>,
        state: &mut State,
        accesses: impl Iterator<Item = &'a Access<'a>> + Clone,
        operation: &Arc<Completion>,
        found: &mut impl Found,
    ) {
        if let Some(arrival) = self.pending_arrival() {
            found.conflict(arrival.wait(), Need::Success);
        }
        let stream = operation.stream_id().map(|id| id as u64);
        let mut took_snapshot = false;
        // All look-ups come before any record, or the operation could depend on itself.
        for Access { range, mode, .. } in accesses.clone() {
            state.uses.for_each_conflicting(
                *mode,
                #[inline(always)]
                |map, need| {
                    took_snapshot |= Query::new(map, range, need).report(found);
                },
            );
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
        let mut only_reads = true;
        for Access { range, mode, .. } in accesses {
            only_reads &= *mode == Mode::Read;
            // A stream's newest read or update of a range stands for its earlier ones.
            let tag = stream.filter(|_| mode.may_share_with(*mode)).unwrap_or(0);
            (state.uses).record(range.clone(), *mode, tag, operation.clone());
        }
        let len = state.uses.len();
        self.len.store(len, Relaxed);
        state.prune_if_due(len, self);
        if !only_reads {
            state.streak.reset();
        } else if state.streak.extend(state.uses.changes()) {
            self.try_to_settle(state);
        }
    }
}

impl Tracked for Tracker {
    fn state(&self) -> &Mutex<State> {
        &self.state
    }
}
