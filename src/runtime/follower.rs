//! An operation on a stream that must come after a [reservation](super::waits).
//!
//! It takes its place on the stream at once, and enters the trackers once that reservation has. So
//! does all that is behind it, on its stream or through an event.

use std::sync::Arc;

use super::dependency::{Deferred, Dependencies, Listing};
use super::waits::{self, Call};
use super::{Command, Hold, Request, StreamState, tracker};
use crate::completion::Completion;
use crate::error::Result;

#[must_use = "it would hold up its stream for ever"]
pub(super) struct Follower {
    operation: Arc<Completion>,
    call: Arc<Call>,
    deferred: Arc<Deferred>,
    /// No allocation may wait for its memory, since it could be waiting for that very caller.
    owners: Vec<Hold>,
}

impl StreamState {
    /// Whether an operation that is queued now, after `tail`, may have to be a follower.
    #[inline]
    pub(super) fn may_have_to_follow<'a>(
        &self,
        accesses: &[super::Access<'_>],
        mut after: impl Iterator<Item = &'a Arc<Completion>>,
    ) -> bool {
        let is_contested = accesses.iter().any(|a| a.tracker.has_reservations())
            || after.any(|earlier| earlier.is_held());
        is_contested && !self.is_for_a_scope()
    }

    /// Makes an operation a follower, if it must be one. After an error nothing has been touched.
    #[cold]
    pub(super) fn reserve<'a>(
        &self,
        operation: &Arc<Completion>,
        command: &Command,
        request: &Request<'_>,
        after: impl Iterator<Item = &'a Arc<Completion>>,
        pending: &mut waits::Pending,
    ) -> Result<Option<Follower>> {
        let name = format!("{} on stream {}", command.name(), self.id);
        let mut call = Call::new(name, &request.all_accesses(), self.group.warn_after());
        call.parents.clone_from(&request.parent_calls);
        let call = Arc::new(call);
        let is_follower = waits::reserve(operation, call.clone(), after, pending)?;
        if is_follower {
            (request.missing_holds()).for_each(|memory| operation.keep(&memory));
        }
        let trackers = request.accesses.iter().map(|access| access.tracker);
        Ok(is_follower.then(|| Follower {
            operation: operation.clone(),
            call,
            deferred: Arc::default(),
            owners: trackers
                .filter_map(|tracker| tracker.own_memory())
                .chain(request.own_other_memory.map(|own| own()))
                .collect(),
        }))
    }
}

impl Follower {
    /// Keeps the operation from being submitted before it has entered the trackers.
    pub(super) fn hold_back(&self, dependencies: &mut Dependencies) {
        dependencies.defer(self.deferred.clone());
    }

    /// For when the operation has its number, and no lock is held.
    pub(super) fn start_waiting(self) {
        let operation = self.operation.clone();
        waits::follow(&operation, Box::new(move || self.enter_trackers()));
    }

    fn enter_trackers(self) {
        let (accesses, mut found) = (
            Vec::from_iter(self.call.accesses()),
            Dependencies::default(),
        );
        let listing = Listing(&mut found, &self.operation);
        tracker::link(&accesses, &self.operation, listing, drop);
        drop(self.owners);
        self.deferred.provide(found);
    }
}
