//! Serves the first waiting request when it needs [slow frees](super::slow_frees), and meanwhile
//! the requests behind it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;

use super::shared::Shared;
use super::slow_frees::PendingFrees;
use super::state::{Locked, Waiter, answer_at, answer_first, can_expect_memory};
use crate::error::Error;

/// How soon a free that was put off is tried again.
pub(super) const RETRY: Duration = Duration::from_millis(250);

/// Which round of frees the first request is in. Other requests refill the cache while it waits, so
/// each round is stricter than the last, and their number is limited.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    /// Frees about as much as it needs.
    First,
    /// Frees every cache, and keeps other requests from taking room that this one needs.
    Later,
    /// The same, with no dropped memory left to wait for. Other pools may take memory and cache it
    /// meanwhile, so there are several such rounds, which this counts.
    Last(u8),
}

const LAST_ROUNDS: u8 = 8;

/// The first request's wait for one round of frees.
pub(super) struct FreeWait {
    requested_at: u64,
    round: Round,
    pending: PendingFrees,
    search: Search,
    /// The smallest size that the driver has refused to the others.
    refused: usize,
}

/// A pass over the waiting requests, for those that need no free.
#[derive(Default)]
struct Search {
    passed: usize,
    passed_bytes: usize,
    /// [`State::stores`](super::state::State::stores) at the start of the pass. A block that is
    /// cached later may suit a request that was passed over.
    stores: u64,
}

impl FreeWait {
    fn new(waiter: &Waiter, round: Round, pending: PendingFrees) -> Self {
        Self {
            requested_at: waiter.requested_at,
            round,
            pending,
            search: Search::default(),
            refused: usize::MAX,
        }
    }

    pub(super) fn is_for(&self, waiter: &Waiter) -> bool {
        self.requested_at == waiter.requested_at
    }

    /// For when requests have left the queue, which moves the others.
    pub(super) fn restart_search(&mut self) {
        (self.search.passed, self.search.passed_bytes) = (0, 0);
    }

    pub(super) fn is_pending(&self) -> bool {
        let frees = &self.pending.frees;
        frees.iter().rev().any(|free| free.strong_count() > 0)
    }
}

impl Shared {
    /// The cache, or frees under way, leave the first request no room within the limit.
    pub(super) fn free_within_limit(
        self: &Arc<Self>,
        state: &mut Locked<'_>,
        earlier: Option<FreeWait>,
    ) -> FreeWait {
        let room = self.limit - state.in_use - state.cached;
        let lacking = state.waiting[0].size.saturating_sub(room);
        self.start_frees(state, lacking);
        let round = earlier.map_or(Round::First, |_| Round::Later);
        let frees = state.frees.clone();
        let ceiling = MutexGuard::unlocked(state, || self.ceiling());
        FreeWait::new(&state.waiting[0], round, PendingFrees { frees, ceiling })
    }

    /// The driver has no memory for the first request.
    pub(super) fn free_on_device(
        self: &Arc<Self>,
        state: &mut Locked<'_>,
        earlier: Option<FreeWait>,
        refusal: Error,
    ) -> Option<FreeWait> {
        let round = match earlier.as_ref().map(|it| it.round) {
            None => Round::First,
            Some(Round::Last(count)) => Round::Last(count + 1),
            Some(Round::First | Round::Later) if can_expect_memory(state) => Round::Later,
            Some(Round::First | Round::Later) => Round::Last(0),
        };
        let (size, stores) = (state.waiting[0].size, state.stores);
        if let Some(address) = state.take_cached(size) {
            answer_first(state, Ok(address));
            return None;
        }
        let bytes = if round == Round::First {
            size
        } else {
            usize::MAX
        };
        let pending = MutexGuard::unlocked(state, || self.start_frees_on_device(bytes, size));
        // Another pool's free may have ended since the driver refused.
        let may_fit = !pending.frees.is_empty() || pending.ceiling >= state.in_use + size;
        if let Round::Last(count @ 1..) = round
            && (!may_fit || count == LAST_ROUNDS)
        {
            answer_first(state, Err(refusal));
            return None;
        }
        let has_news = state.stores != stores || !can_expect_memory(state);
        let wait = FreeWait::new(&state.waiting[0], round, pending);
        if round == Round::Later && wait.pending.frees.is_empty() && !has_news {
            self.await_dropped_memory(state);
        }
        Some(wait)
    }

    /// Tries to serve one more request behind the first. After the last, waits for a change.
    pub(super) fn serve_others(&self, state: &mut Locked<'_>, wait: &mut FreeWait) {
        // A failed device's frees may never end.
        if let Err(failure) = self.upstream.engine.health().check() {
            return answer_first(state, Err(failure));
        }
        let search = &mut wait.search;
        let Some(size) = state.waiting.get(search.passed).map(|waiter| waiter.size) else {
            if search.stores == state.stores {
                self.worker_wakeup.wait_for(state, RETRY);
            } else {
                *search = Search {
                    stores: state.stores,
                    ..Search::default()
                };
            }
            return;
        };
        // Overtaking is harmless as long as it leaves room for all that are ahead.
        let wanted = search.passed_bytes.saturating_add(size);
        let ceiling = self.limit.min(wait.pending.ceiling);
        if search.passed > 0 && wanted <= ceiling.saturating_sub(state.in_use) {
            if let Some(address) = state.take_cached(size) {
                return answer_at(state, search.passed, Ok(address));
            }
            let is_fair =
                wait.round == Round::First || wanted <= self.limit - state.in_use - state.cached;
            if is_fair && size < wait.refused && state.has_room(size, self.limit) {
                match self.allocate_block(state, size) {
                    Err(Error::OutOfMemory { .. }) => wait.refused = size,
                    answer => return answer_at(state, search.passed, answer),
                }
            }
        }
        search.passed += 1;
        search.passed_bytes = wanted;
    }
}
