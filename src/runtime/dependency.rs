//! The operations that an operation must come after.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::tracker::{Found, Need, Predecessors};
use crate::completion::{Completion, Stage};

/// An operation is often found through several buffers. Repeats further apart cost only room.
const REPEATS_CHECKED: usize = 8;

/// What must happen before an operation can be submitted.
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

/// An operation's dependencies, without those that held already when it was queued.
#[derive(Default)]
pub(super) struct Dependencies {
    listed: SmallVec<[Dependency; 3]>,
    unlisted: Option<Box<Unlisted>>,
}

/// What the submitter has yet to add to the list.
#[derive(Default)]
struct Unlisted {
    snapshots: Vec<Predecessors>,
    deferred: Option<Arc<Deferred>>,
}

/// What a [follower](super::follower) finds when it enters the trackers.
pub(super) struct Deferred {
    is_known: Arc<Completion>,
    found: Mutex<Dependencies>,
}

impl Default for Deferred {
    fn default() -> Self {
        Self {
            is_known: Arc::new(Completion::new(None)),
            found: Mutex::default(),
        }
    }
}

impl Deferred {
    pub(super) fn provide(&self, found: Dependencies) {
        *self.found.lock() = found;
        self.is_known.finish(Ok(()));
    }
}

/// The list, which is complete once they are [resolved](Dependencies::resolve).
impl Deref for Dependencies {
    type Target = [Dependency];

    fn deref(&self) -> &[Dependency] {
        &self.listed
    }
}

/// Adds what the trackers find to an operation's dependencies.
pub(super) struct Listing<'a>(pub &'a mut Dependencies, pub &'a Completion);

impl Found for Listing<'_> {
    #[inline(always)]
    fn conflict(&mut self, earlier: &Arc<Completion>, need: Need) {
        self.0.add(self.1, earlier, need);
    }

    fn many(&mut self, earlier: Predecessors) {
        let unlisted = self.0.unlisted.get_or_insert_default();
        unlisted.snapshots.push(earlier);
    }
}

impl Dependencies {
    /// Notes that `operation` comes after `on`.
    #[inline(always)]
    pub(super) fn add(&mut self, operation: &Completion, on: &Arc<Completion>, need: Need) {
        if !need.holds_already(operation, on) {
            self.list(on, need);
        }
    }

    fn list(&mut self, on: &Arc<Completion>, need: Need) {
        let mut recent = self.listed.iter_mut().rev().take(REPEATS_CHECKED);
        match recent.find(|earlier| Arc::ptr_eq(&earlier.on, on)) {
            Some(earlier) => earlier.need = earlier.need.max(need),
            None => {
                let on = on.clone();
                self.listed.push(Dependency { on, need });
            }
        }
    }

    pub(super) fn defer(&mut self, deferred: Arc<Deferred>) {
        self.unlisted.get_or_insert_default().deferred = Some(deferred);
    }

    #[inline]
    pub(super) fn is_resolved(&self) -> bool {
        self.unlisted.is_none()
    }

    /// Completes the list of `operation`, which is next on its stream. That can take long.
    #[inline]
    pub(super) fn resolve(&mut self, operation: &Completion) -> Result<(), Blocker> {
        if self.is_resolved() {
            return Ok(());
        }
        self.list_the_rest(operation)
    }

    #[cold]
    fn list_the_rest(&mut self, operation: &Completion) -> Result<(), Blocker> {
        if let Some(deferred) = self
            .unlisted
            .as_ref()
            .and_then(|rest| rest.deferred.clone())
        {
            if !deferred.is_known.has_reached(Stage::Done) {
                return Err(Blocker::until(deferred.is_known.clone(), Stage::Done));
            }
            let found = std::mem::take(&mut *deferred.found.lock());
            self.listed.extend(found.listed);
            self.unlisted = found.unlisted;
        }
        while let Some(unlisted) = &mut self.unlisted
            && let Some(snapshot) = unlisted.snapshots.last()
        {
            let need = snapshot.need();
            let few = (snapshot.reduce()).map_err(|next| Blocker::until(next, Stage::Submitted))?;
            unlisted.snapshots.pop();
            few.iter()
                .for_each(|earlier| self.add(operation, earlier, need));
        }
        self.unlisted = None;
        self.sort();
        Ok(())
    }

    /// Whether the operation comes after an operation that passes `test`. That can take long.
    pub(super) fn any(&self, test: &impl Fn(&Completion) -> bool) -> bool {
        let mut is_found = self.iter().any(|earlier| test(&earlier.on));
        for snapshot in self.unlisted.iter().flat_map(|rest| &rest.snapshots) {
            snapshot.for_each(|earlier| is_found |= test(earlier));
        }
        let deferred = self
            .unlisted
            .as_ref()
            .and_then(|rest| rest.deferred.as_ref());
        is_found || deferred.is_some_and(|deferred| deferred.found.lock().any(test))
    }

    /// Groups them by stream, the newest of each first.
    #[inline]
    pub(super) fn sort(&mut self) {
        self.listed.sort_unstable_by_key(|dependency| {
            (
                dependency.on.stream_id(),
                std::cmp::Reverse(dependency.on.number()),
            )
        });
    }
}
