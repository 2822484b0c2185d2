//! The earlier operations on a range, where there are too many for a caller to list.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range, RangeInclusive};
use std::sync::Arc;

use super::interval_map::{ALL_TAGS, IntervalMap, Value};
use crate::completion::{Completion, Stage};
use crate::runtime::Need;

/// The progress of an operation that is done. If it has failed, it is still poison.
pub(super) const DONE: u8 = 1;
pub(super) const SUCCEEDED: u8 = 2;

impl Value for Arc<Completion> {
    #[inline]
    fn progress(&self) -> u8 {
        if self.has_passed(Stage::Done) {
            SUCCEEDED
        } else {
            u8::from(self.has_reached(Stage::Done))
        }
    }
}

/// A lane's entries have the first of these. The others are for those that a cut has left with the
/// same range. A lane's address has 48 bits.
pub(super) fn tags_of(lane: usize) -> RangeInclusive<u64> {
    let first = (lane as u64) << 16;
    first..=first | 0xFFFF
}

/// A search for the operations that one access comes after.
#[derive(Clone)]
pub(super) struct Query {
    pub range: Range<usize>,
    pub need: Need,
    /// Present if only the operations of this lane count.
    pub only_on: Option<usize>,
}

impl Query {
    /// Visits those that may still matter, as [`IntervalMap::search`] does.
    #[inline]
    pub(super) fn search<'a>(
        &self,
        map: &'a IntervalMap<Arc<Completion>>,
        steps: usize,
        mut visit: impl FnMut(&'a Arc<Completion>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let below = match self.need {
            Need::Order => DONE,
            Need::Data | Need::Success => SUCCEEDED,
        };
        map.search(&self.range, self.tags(), below, steps, |entry| {
            visit(&entry.value)
        })
    }

    #[inline]
    fn tags(&self) -> RangeInclusive<u64> {
        self.only_on.map_or(ALL_TAGS, tags_of)
    }
}

/// A query, with the map as it was at the call.
pub(in crate::runtime) struct Predecessors {
    pub(super) map: IntervalMap<Arc<Completion>>,
    pub(super) query: Query,
}

impl Predecessors {
    pub(in crate::runtime) fn need(&self) -> Need {
        self.query.need
    }

    /// Whether they are updates that the access may run beside.
    pub(in crate::runtime) fn are_shared_updates(&self) -> bool {
        self.query.only_on.is_some()
    }

    pub(in crate::runtime) fn for_each(&self, mut visit: impl FnMut(&Arc<Completion>)) {
        let _never_breaks = self.query.search(&self.map, usize::MAX, |operation| {
            visit(operation);
            ControlFlow::Continue(())
        });
    }

    /// The few that stand for all: the newest of each lane, and one that has failed. That is known
    /// only once all are submitted, so the error is one that is not yet.
    pub(in crate::runtime) fn reduce(&self) -> Result<Vec<Arc<Completion>>, Arc<Completion>> {
        let Self { map, query } = self;
        let number = |operation: &Completion| operation.place.as_ref().map(|p| p.number());
        let mut newest = BTreeMap::<Option<usize>, &Arc<Completion>>::new();
        let _never_breaks = map.search(&query.range, query.tags(), DONE, usize::MAX, |entry| {
            let kept = newest
                .entry(entry.value.stream_id())
                .or_insert(&entry.value);
            if number(&entry.value) > number(kept) {
                *kept = &entry.value;
            }
            ControlFlow::Continue(())
        });
        // A lane submits in order.
        if let Some(&waiting) = newest.values().find(|o| !o.has_reached(Stage::Submitted)) {
            return Err(waiting.clone());
        }
        let mut all = Vec::from_iter(newest.into_values().cloned());
        let _stops_at_the_first = query.search(map, usize::MAX, |operation| {
            if operation.result().is_err() {
                all.push(operation.clone());
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        });
        Ok(all)
    }
}
