//! The operations that a job must come after.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::reactor::{Completion, Stage};

/// What a job wants from an earlier operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// Only to run after it.
    Order,
    /// What it wrote: its failure poisons the job.
    Data,
    /// Its success: its failure is the job's own.
    Success,
}

pub(super) struct Dependency {
    pub on: Arc<Completion>,
    pub need: Need,
}

impl Dependency {
    pub(super) fn lane_id(&self) -> Option<usize> {
        self.on.place.as_ref().map(|place| place.lane_id())
    }

    /// Whether the job may run. Final once the earlier operation is submitted.
    pub(super) fn verdict(&self) -> Result<()> {
        match self.need {
            Need::Order => Ok(()),
            Need::Data => self.on.result().map_err(Error::into_poison),
            Need::Success => self.on.result(),
        }
    }
}

/// Collects the dependencies of a job on one lane, without those that already hold.
pub(super) struct Dependencies {
    lane_id: usize,
    list: SmallVec<[Dependency; 2]>,
}

impl Dependencies {
    pub(super) fn for_lane(lane_id: usize) -> Self {
        Self {
            lane_id,
            list: SmallVec::new(),
        }
    }

    pub(super) fn add(&mut self, on: &Arc<Completion>, need: Need) {
        let is_same_lane = on.place.as_ref().map(|place| place.lane_id()) == Some(self.lane_id);
        let holds_already = match (need, is_same_lane) {
            (Need::Order, true) => true,
            (Need::Order, false) => on.has_reached(Stage::Done),
            (_, true) => on.has_passed(Stage::Submitted),
            (_, false) => on.has_passed(Stage::Done),
        };
        let is_repeat = |last: &Dependency| Arc::ptr_eq(&last.on, on) && last.need == need;
        if !holds_already && !self.list.last().is_some_and(is_repeat) {
            let on = on.clone();
            self.list.push(Dependency { on, need });
        }
    }

    /// The dependencies grouped by lane, the newest of each first.
    pub(super) fn into_sorted(mut self) -> SmallVec<[Dependency; 2]> {
        self.list.sort_unstable_by_key(|dependency| {
            let place = dependency.on.place.as_ref();
            place.map(|place| (place.lane_id(), std::cmp::Reverse(place.number)))
        });
        self.list
    }
}
