//! Finds the earlier operations on a range, however many there are.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use smallvec::SmallVec;

use super::need::Need;
use crate::completion::{Completion, Stage};
use crate::runtime::interval_map::{Filter, IntervalMap, Progress, Value};

/// The most earlier operations that a caller lists for one access and kind of use.
const MOST_LISTED: usize = 32;
/// The most entries that it looks at for that, the finished ones and the way there included.
const MOST_SEARCHED: usize = 160;

type Map = IntervalMap<Arc<Completion>>;

impl Value for Arc<Completion> {
    #[inline]
    fn progress(&self) -> Progress {
        // In this order, since an operation may finish between the two looks.
        if !self.has_reached(Stage::Done) {
            Progress::Pending
        } else if self.has_passed(Stage::Done) {
            Progress::Succeeded
        } else {
            Progress::Failed
        }
    }

    /// A reader could not tell the two failures apart.
    #[inline]
    fn merges_with(&self, next: &Self) -> bool {
        self.progress() == Progress::Failed
            && next.progress() == Progress::Failed
            && (Arc::ptr_eq(self, next)
                || matches!((self.poison(), next.poison()), (Err(one), Err(other)) if one.is_same_poison(&other)))
    }

    fn drop_many(values: impl Send + 'static) {
        crate::sys::drop_elsewhere(values);
    }
}

/// Is told of the earlier operations that a new one depends on.
pub(in crate::runtime) trait Found {
    fn conflict(&mut self, earlier: &Arc<Completion>, need: Need);

    /// The two may run side by side, but the new one carries on the earlier one's poison.
    fn shared_update(&mut self, earlier: &Arc<Completion>) {
        self.conflict(earlier, Need::Data);
    }

    /// These are too many to list.
    fn many(&mut self, earlier: Predecessors);
}

/// A search for the operations in one map that an access comes after.
pub(super) struct Query<'a> {
    map: &'a Map,
    filter: Filter,
    need: Need,
}

impl<'a> Query<'a> {
    #[inline]
    pub(super) fn new(map: &'a Map, range: &Range<usize>, need: Need) -> Self {
        let below = match need {
            Need::Order => Progress::Failed,
            Need::Data | Need::Success => Progress::Succeeded,
        };
        let (range, tag) = (range.clone(), None);
        let filter = Filter { range, tag, below };
        Self { map, filter, need }
    }

    #[inline]
    pub(super) fn only_on(mut self, stream: u64) -> Self {
        self.filter.tag = Some(stream);
        self
    }

    /// Visits those that may still matter, as [`IntervalMap::search`] does.
    #[inline]
    pub(super) fn search(
        &self,
        steps: usize,
        mut visit: impl FnMut(&'a Arc<Completion>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        (self.map).search(&self.filter, steps, |entry| visit(&entry.value))
    }

    /// Returns whether that took a snapshot.
    #[inline(always)]
    pub(super) fn report(self, found: &mut impl Found) -> bool {
        if let Some(few) = self.map.search_few(&self.filter) {
            for earlier in few {
                self.report_one(&earlier.value, found);
            }
            return false;
        }
        self.report_many(found)
    }

    #[inline(always)]
    fn report_one(&self, earlier: &Arc<Completion>, found: &mut impl Found) {
        match self.filter.tag {
            None => found.conflict(earlier, self.need),
            Some(_) => found.shared_update(earlier),
        }
    }

    #[inline(never)]
    fn report_many(self, found: &mut impl Found) -> bool {
        let mut listed = SmallVec::<[&Arc<Completion>; MOST_LISTED]>::new();
        let search = self.search(MOST_SEARCHED, |earlier| {
            if listed.len() == MOST_LISTED {
                return ControlFlow::Break(());
            }
            listed.push(earlier);
            ControlFlow::Continue(())
        });
        if search.is_break() {
            found.many(self.snapshot());
            return true;
        }
        (listed.iter()).for_each(|earlier| self.report_one(earlier, found));
        false
    }

    #[cold]
    fn snapshot(self) -> Predecessors {
        Predecessors {
            map: self.map.clone(),
            filter: self.filter,
            need: self.need,
        }
    }
}

/// The operations that an access comes after, as they were at the call.
pub(in crate::runtime) struct Predecessors {
    map: Map,
    filter: Filter,
    need: Need,
}

impl Predecessors {
    pub(in crate::runtime) fn need(&self) -> Need {
        self.need
    }

    /// Whether they are updates that the access may run beside.
    pub(in crate::runtime) fn are_shared_updates(&self) -> bool {
        self.filter.tag.is_some()
    }

    pub(in crate::runtime) fn for_each(&self, mut visit: impl FnMut(&Arc<Completion>)) {
        let _never_breaks = self.map.search(&self.filter, usize::MAX, |entry| {
            visit(&entry.value);
            ControlFlow::Continue(())
        });
    }

    /// The few that stand for all: the newest of each stream, and one that has failed. That is
    /// known only once all are submitted, so the error is one that is not yet.
    pub(in crate::runtime) fn reduce(&self) -> Result<Vec<Arc<Completion>>, Arc<Completion>> {
        let number = |operation: &Completion| operation.number();
        let mut newest = BTreeMap::<Option<usize>, &Arc<Completion>>::new();
        let pending = Filter {
            below: Progress::Failed,
            ..self.filter.clone()
        };
        let _never_breaks = self.map.search(&pending, usize::MAX, |entry| {
            let operation = &entry.value;
            let kept = newest.entry(operation.stream_id()).or_insert(operation);
            if number(operation) > number(kept) {
                *kept = operation;
            }
            ControlFlow::Continue(())
        });
        // A stream submits in order.
        if let Some(&waiting) = newest.values().find(|o| !o.has_reached(Stage::Submitted)) {
            return Err(waiting.clone());
        }
        let mut all = Vec::from_iter(newest.into_values().cloned());
        let _stops_at_the_first = self.map.search(&self.filter, usize::MAX, |entry| {
            if entry.value.result().is_err() {
                all.push(entry.value.clone());
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        });
        Ok(all)
    }
}
