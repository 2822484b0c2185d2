//! Infers the order between streams from the byte ranges that operations use.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::Need;
use crate::reactor::{Completion, Stage};

const FIRST_SWEEP_AT: usize = 32;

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
    /// May or may not change it, as with a launch and its module's globals. It is ordered like
    /// `Modify`, and its failure poisons reads but not the next `Touch`: otherwise one cancelled
    /// launch would fail every later launch from that module.
    Touch,
}

pub(crate) struct Access<'a> {
    pub tracker: &'a Tracker,
    /// Never empty.
    pub range: Range<usize>,
    pub mode: Mode,
}

impl Access<'_> {
    /// Whether one operation would see its own changes through the other access.
    pub(crate) fn clashes_with(&self, other: &Self) -> bool {
        let may_share = self.mode == other.mode && matches!(self.mode, Mode::Read | Mode::Update);
        std::ptr::eq(self.tracker, other.tracker)
            && self.range.start < other.range.end
            && other.range.start < self.range.end
            && !may_share
    }
}

/// The uses of one allocation that later ones may have to wait for.
pub(crate) struct Tracker {
    segments: Mutex<Segments>,
    /// Counts the operations that were recorded. Changes under the lock.
    version: AtomicU64,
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
    let address = |access: &&Access<'_>| std::ptr::from_ref(access.tracker);
    if let [access] = accesses {
        let mut segments = access.tracker.lock_to_record();
        segments.apply(&[access], operation, &mut found);
        return then(found);
    }
    let mut sorted: SmallVec<[&Access<'_>; 8]> = accesses.iter().collect();
    sorted.sort_by_key(address);
    let mut locked: SmallVec<[MutexGuard<'_, Segments>; 8]> = SmallVec::new();
    for own in sorted.chunk_by(|one, other| address(one) == address(other)) {
        let mut segments = own[0].tracker.lock_to_record();
        segments.apply(own, operation, &mut found);
        locked.push(segments);
    }
    then(found)
}

impl Access<'_> {
    /// Shows the operations that this would come after, if it were queued now. Some may be done.
    pub(crate) fn for_each_predecessor(&self, mut visit: impl FnMut(&Arc<Completion>)) {
        let mut segments = self.tracker.segments.lock();
        segments.conflicts(self, None, &mut |earlier: &Arc<Completion>, _| {
            visit(earlier)
        });
    }
}

/// Is told of the earlier operations that a new one depends on.
pub(super) trait Found {
    fn conflict(&mut self, earlier: &Arc<Completion>, need: Need);

    /// The two may run side by side, but the new one carries on the earlier one's poison.
    fn shared_update(&mut self, earlier: &Arc<Completion>) {
        self.conflict(earlier, Need::Data);
    }
}

impl<F: FnMut(&Arc<Completion>, Need)> Found for F {
    #[inline]
    fn conflict(&mut self, earlier: &Arc<Completion>, need: Need) {
        self(earlier, need);
    }
}

impl Tracker {
    pub(crate) fn new(len: usize) -> Self {
        let segments = Mutex::new(Segments {
            len,
            first: Uses::default(),
            rest: BTreeMap::new(),
            sweep_at: FIRST_SWEEP_AT,
        });
        let version = AtomicU64::new(0);
        Self { segments, version }
    }

    #[inline]
    pub(super) fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    #[inline]
    fn lock_to_record(&self) -> MutexGuard<'_, Segments> {
        let segments = self.segments.lock();
        self.version.store(self.version() + 1, Relaxed);
        segments
    }
}

/// Cuts `0..len` into pieces whose bytes have all been used alike.
struct Segments {
    len: usize,
    /// The piece at 0. Most allocations have no other, and never touch the map.
    first: Uses,
    /// The other pieces, by where they start.
    rest: BTreeMap<usize, Uses>,
    sweep_at: usize,
}

impl Segments {
    fn apply(&mut self, accesses: &[&Access<'_>], by: &Arc<Completion>, found: &mut impl Found) {
        let lane = by.lane_id();
        if let [access] = accesses
            && let Some(uses) = self.piece(&access.range)
        {
            uses.conflicts(access.mode, lane, found);
            uses.record(access.mode, by);
            return self.sweep_if_fragmented();
        }
        // All look-ups come before any record, or the operation could depend on itself.
        for access in accesses {
            self.conflicts(access, lane, found);
        }
        for access in accesses {
            self.record(access, by);
        }
        self.sweep_if_fragmented();
    }

    fn conflicts(&mut self, access: &Access<'_>, lane: Option<usize>, found: &mut impl Found) {
        self.cut_at(access.range.start);
        self.cut_at(access.range.end);
        for uses in self.within(access.range.clone()) {
            uses.conflicts(access.mode, lane, found);
        }
    }

    fn record(&mut self, access: &Access<'_>, by: &Arc<Completion>) {
        // An earlier access of this operation may have merged the pieces again.
        self.cut_at(access.range.start);
        self.cut_at(access.range.end);
        if matches!(access.mode, Mode::Modify | Mode::Overwrite) {
            let inside = access.range.start + 1..access.range.end;
            self.rest.extract_if(inside, |_, _| true).for_each(drop);
        }
        for uses in self.within(access.range.clone()) {
            uses.record(access.mode, by);
        }
    }

    /// The one piece that is `range`, cut out if need be, unless the range spans several.
    #[inline]
    fn piece(&mut self, range: &Range<usize>) -> Option<&mut Uses> {
        if self.rest.is_empty() && *range == (0..self.len) {
            return Some(&mut self.first);
        }
        let mut starts = self
            .rest
            .range(..=range.end)
            .rev()
            .map(|(&start, _)| start)
            .peekable();
        let is_cut_at_end = starts.next_if_eq(&range.end).is_some();
        let start = starts.next().unwrap_or(0);
        if start > range.start {
            return None;
        }
        if !is_cut_at_end {
            self.cut_at(range.end);
        }
        if start < range.start {
            self.cut_at(range.start);
        }
        match range.start {
            0 => Some(&mut self.first),
            start => self.rest.get_mut(&start),
        }
    }

    fn cut_at(&mut self, offset: usize) {
        if offset == 0 || offset >= self.len {
            return;
        }
        let uses = match self.rest.range(..=offset).next_back() {
            Some((&start, _)) if start == offset => return,
            Some((_, uses)) => uses,
            None => &self.first,
        };
        self.rest.insert(offset, uses.clone());
    }

    fn within(&mut self, range: Range<usize>) -> impl Iterator<Item = &mut Uses> {
        let first = (range.start == 0).then_some(&mut self.first);
        let rest = self.rest.range_mut(range).map(|(_, uses)| uses);
        first.into_iter().chain(rest)
    }

    /// Merges neighbours whose uses are all over. Runs each time their number has doubled, so it
    /// costs a constant for each operation.
    fn sweep_if_fragmented(&mut self) {
        if self.rest.len() < self.sweep_at {
            return;
        }
        let mut follows_clean = self.first.forget_finished();
        self.rest.retain(|_, uses| {
            let is_clean = uses.forget_finished();
            !(std::mem::replace(&mut follows_clean, is_clean) && is_clean)
        });
        self.sweep_at = (self.rest.len() * 2).max(FIRST_SWEEP_AT);
    }
}

/// A failed operation stays here after it is done: that is what poison is.
#[derive(Clone, Default)]
struct Uses {
    write: Option<Arc<Completion>>,
    // The other three are all later than `write`.
    touch: Option<Arc<Completion>>,
    reads: LastOnEachLane,
    updates: LastOnEachLane,
}

impl Uses {
    fn conflicts(&self, mode: Mode, lane: Option<usize>, found: &mut impl Found) {
        let changes = match mode {
            Mode::Overwrite => Need::Order,
            _ => Need::Data,
        };
        if let Some(write) = &self.write {
            found.conflict(write, changes);
        }
        if let Some(touch) = &self.touch {
            let is_touch = mode == Mode::Touch;
            found.conflict(touch, if is_touch { Need::Order } else { changes });
        }
        if mode != Mode::Read {
            for read in &self.reads.0 {
                found.conflict(read, Need::Order);
            }
        }
        if mode == Mode::Update {
            // An update replaces the last one on its own lane.
            let replaced = self.updates.on_lane(lane).iter();
            return replaced.for_each(|update| found.shared_update(update));
        }
        for update in &self.updates.0 {
            found.conflict(update, changes);
        }
    }

    fn record(&mut self, mode: Mode, by: &Arc<Completion>) {
        match mode {
            Mode::Read => self.reads.set(by, |read| read.has_reached(Stage::Done)),
            Mode::Update => self.updates.set(by, |old| old.has_passed(Stage::Done)),
            Mode::Touch => {
                self.touch = Some(by.clone());
                self.reads.0.clear();
            }
            Mode::Modify | Mode::Overwrite => {
                self.write = Some(by.clone());
                self.touch = None;
                self.reads.0.clear();
                self.updates.0.clear();
            }
        }
    }

    /// Returns whether nothing is left.
    fn forget_finished(&mut self) -> bool {
        self.write.take_if(|write| write.has_passed(Stage::Done));
        self.touch.take_if(|touch| touch.has_passed(Stage::Done));
        self.reads.0.retain(|read| !read.has_reached(Stage::Done));
        self.updates.0.retain(|old| !old.has_passed(Stage::Done));
        self.write.is_none()
            && self.touch.is_none()
            && self.reads.0.is_empty()
            && self.updates.0.is_empty()
    }
}

/// At most one operation of each lane, sorted by lane.
#[derive(Clone, Default)]
struct LastOnEachLane(SmallVec<[Arc<Completion>; 2]>);

impl LastOnEachLane {
    fn find(&self, lane: Option<usize>) -> Result<usize, usize> {
        self.0.binary_search_by_key(&lane, |o| o.lane_id())
    }

    fn on_lane(&self, lane: Option<usize>) -> &[Arc<Completion>] {
        self.find(lane).map_or(&[], |at| &self.0[at..=at])
    }

    fn set(&mut self, operation: &Arc<Completion>, is_stale: impl Fn(&Completion) -> bool) {
        if self.0.len() == self.0.capacity() && self.find(operation.lane_id()).is_err() {
            self.0.retain(|old| !is_stale(old));
        }
        match self.find(operation.lane_id()) {
            Ok(at) => self.0[at] = operation.clone(),
            Err(at) => self.0.insert(at, operation.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;
    use crate::queue::dependency::Dependencies;

    fn read(tracker: &Tracker, range: Range<usize>) -> (Arc<Completion>, usize) {
        apply(tracker, range, Mode::Read)
    }

    /// The new operation, and how many dependencies it has.
    fn apply(tracker: &Tracker, range: Range<usize>, mode: Mode) -> (Arc<Completion>, usize) {
        let operation = Arc::new(Completion::new(None));
        let mut found = Dependencies::default();
        let access = Access {
            tracker,
            range,
            mode,
        };
        let note = |on: &Arc<Completion>, need| found.add(&operation, on, need);
        link(&[access], &operation, note, drop);
        (operation, found.len())
    }

    #[test]
    fn only_overlapping_ranges_conflict() {
        let tracker = Tracker::new(100);
        assert_eq!(apply(&tracker, 0..50, Mode::Modify).1, 0);
        assert_eq!(apply(&tracker, 50..100, Mode::Modify).1, 0);
        assert_eq!(read(&tracker, 0..50).1, 1);
        assert_eq!(read(&tracker, 49..51).1, 2);
    }

    #[test]
    fn finished_reads_of_many_ranges_leave_few_pieces_and_keep_poison() {
        let tracker = Tracker::new(100_000);
        let (failed, _) = apply(&tracker, 10..11, Mode::Modify);
        failed.finish(Err(Error::Cancelled));
        for start in 20..50_000 {
            read(&tracker, start..start + 1).0.finish(Ok(()));
        }
        assert!(tracker.segments.lock().rest.len() <= FIRST_SWEEP_AT);
        assert_eq!(read(&tracker, 0..10).1, 0);
        assert_eq!(read(&tracker, 10..11).1, 1);
    }
}
