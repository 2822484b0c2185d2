//! Passing the submit token on.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Wake, Waker};
use std::time::Instant;

use crate::runtime::StreamState;
use crate::runtime::dependency::Blocker;

impl StreamState {
    /// Gives the token up, or to the submitters if operations are waiting.
    #[inline]
    pub(super) fn release_token(self: &Arc<Self>) {
        if !self.backlog.try_release_token() {
            self.wake_by_ref();
        }
    }

    /// Leaves the token with what operation `number`, which is back in the backlog, waits for.
    pub(super) fn wait_for(self: &Arc<Self>, number: u64, Blocker { operation, stage }: Blocker) {
        // A driver stream that has waits for this operation would hold up another lessee.
        if self.last_to_wait.load(Relaxed) != number {
            self.in_flight.pause_lease();
        }
        // The waker fires exactly once, so it can hold the token.
        if !operation.wake_at(stage, &mut None, &Waker::from(self.clone())) {
            self.wake_by_ref();
        }
    }

    /// Puts the token aside while the operations from number `oldest` on, which are in the
    /// backlog, wait for company.
    pub(in crate::runtime) fn park_token(self: &Arc<Self>, oldest: u64) {
        let parked = self.in_flight.gathering.park(oldest);
        if parked.is_unwatched {
            self.engine().submitters.watch(self.clone());
        }
        if parked.is_reclaimed {
            self.wake_by_ref();
        }
    }

    /// Notes when the oldest operation that the token's holder has in hand was queued.
    pub(super) fn note_in_hand(&self, since: Option<Instant>) {
        self.backlog
            .inspect(|_, summary| summary.in_hand_since = since);
    }
}

/// Waking a stream gives its token to the submitters.
impl Wake for StreamState {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.engine().submitters.hand_over(self.clone());
    }
}
