//! The operations that a job must come after.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::tracker::{Found, Need, Predecessors};
use crate::completion::{Completion, Stage};

/// An operation is often found through several buffers. Repeats further apart cost only room.
const REPEATS_CHECKED: usize = 8;

/// What must happen before a job can be submitted.
pub(super) struct Blocker {
    pub operation: Arc<Completion>,
    pub stage: Stage,
}

impl Blocker {
    pub(super) fn until(operation: Arc<Completion>, stage: Stage) -> Self {
        Self { operation, stage }
    }
}

pub(super) struct Dependency {
    pub on: Arc<Completion>,
    pub need: Need,
}

/// A job's dependencies, without those that held already when it was queued.
#[derive(Default)]
pub(super) struct Dependencies {
    listed: SmallVec<[Dependency; 3]>,
    unlisted: Option<Box<Unlisted>>,
}

/// What the submitter has yet to add to the list.
#[derive(Default)]
struct Unlisted {
    snapshots: Vec<Predecessors>,
    turn: Option<Arc<Turn>>,
}

/// The moment at which a [follower](super::follower) enters the trackers, and what it finds there.
pub(super) struct Turn {
    begun: Arc<Completion>,
    found: Mutex<Dependencies>,
}

impl Default for Turn {
    fn default() -> Self {
        Self {
            begun: Arc::new(Completion::new(None)),
            found: Mutex::default(),
        }
    }
}

impl Turn {
    pub(super) fn begin(&self, found: Dependencies) {
        *self.found.lock() = found;
        self.begun.finish(Ok(()));
    }
}

/// The list, which is complete once they are [resolved](Dependencies::resolve).
impl Deref for Dependencies {
    type Target = [Dependency];

    fn deref(&self) -> &[Dependency] {
        &self.listed
    }
}

/// Adds what the trackers find to a job's dependencies.
pub(super) struct Listing<'a>(pub &'a mut Dependencies, pub &'a Completion);

impl Found for Listing<'_> {
    #[inline]
    fn conflict(&mut self, earlier: &Arc<Completion>, need: Need) {
        self.0.add(self.1, earlier, need);
    }

    fn many(&mut self, earlier: Predecessors) {
        let unlisted = self.0.unlisted.get_or_insert_default();
        unlisted.snapshots.push(earlier);
    }
}

impl Dependencies {
    /// Notes that `job` comes after `on`.
    pub(super) fn add(&mut self, job: &Completion, on: &Arc<Completion>, need: Need) {
        if need.holds_already(job, on) {
            return;
        }
        let mut recent = self.listed.iter_mut().rev().take(REPEATS_CHECKED);
        match recent.find(|earlier| Arc::ptr_eq(&earlier.on, on)) {
            Some(earlier) => earlier.need = earlier.need.max(need),
            None => {
                let on = on.clone();
                self.listed.push(Dependency { on, need });
            }
        }
    }

    pub(super) fn await_turn(&mut self, turn: Arc<Turn>) {
        self.unlisted.get_or_insert_default().turn = Some(turn);
    }

    #[inline]
    pub(super) fn is_resolved(&self) -> bool {
        self.unlisted.is_none()
    }

    /// Completes the list of `job`, which is next on its stream. That can take long.
    #[inline]
    pub(super) fn resolve(&mut self, job: &Completion) -> Result<(), Blocker> {
        if self.is_resolved() {
            return Ok(());
        }
        self.list_the_rest(job)
    }

    #[cold]
    fn list_the_rest(&mut self, job: &Completion) -> Result<(), Blocker> {
        if let Some(turn) = self.unlisted.as_ref().and_then(|rest| rest.turn.clone()) {
            if !turn.begun.has_reached(Stage::Done) {
                return Err(Blocker::until(turn.begun.clone(), Stage::Done));
            }
            let found = std::mem::take(&mut *turn.found.lock());
            self.listed.extend(found.listed);
            self.unlisted = found.unlisted;
        }
        while let Some(unlisted) = &mut self.unlisted
            && let Some(snapshot) = unlisted.snapshots.last()
        {
            let need = snapshot.need();
            let few = (snapshot.reduce()).map_err(|next| Blocker::until(next, Stage::Submitted))?;
            unlisted.snapshots.pop();
            few.iter().for_each(|earlier| self.add(job, earlier, need));
        }
        self.unlisted = None;
        self.sort();
        Ok(())
    }

    /// Whether the job comes after an operation that passes `test`. That can take long.
    pub(super) fn any(&self, test: &impl Fn(&Completion) -> bool) -> bool {
        let mut is_found = self.iter().any(|earlier| test(&earlier.on));
        for snapshot in self.unlisted.iter().flat_map(|rest| &rest.snapshots) {
            snapshot.for_each(|earlier| is_found |= test(earlier));
        }
        let turn = self.unlisted.as_ref().and_then(|rest| rest.turn.as_ref());
        is_found || turn.is_some_and(|turn| turn.found.lock().any(test))
    }

    /// Groups them by lane, the newest of each first.
    pub(super) fn sort(&mut self) {
        self.listed.sort_unstable_by_key(|dependency| {
            let place = dependency.on.place.as_ref();
            place.map(|place| (place.stream_id(), std::cmp::Reverse(place.number())))
        });
    }
}
