//! What the keeper does for a claim that needs [slow frees](super::slow_frees), and meanwhile for
//! the claims behind it.

use std::sync::Arc;

use parking_lot::MutexGuard;

use super::keeper::{Locked, RETRY, answer_at, answer_first, can_expect_memory};
use super::slow_frees::Relief;
use super::{PoolAllocation, Shared};
use crate::error::Error;

/// How far the first claim has got. Others refill the cache while it waits, so each round of frees
/// takes more care than the last, and there is an end to them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    /// Frees about as much as it needs.
    First,
    /// Frees every cache, and leaves no room within the limit to others that it needs itself.
    Later,
    /// The same, with no dropped memory left to wait for. Other pools may take memory and cache it
    /// meanwhile, so there are several such rounds, which this counts.
    Last(u8),
}

const LAST_ROUNDS: u8 = 8;

/// The first claim's wait for one round of frees.
pub(super) struct HoldUp {
    requested_at: u64,
    round: Round,
    relief: Relief,
    search: Search,
    /// The smallest size that the driver has refused to the others.
    refused: usize,
}

/// A pass over the waiting claims, for those that need no free.
#[derive(Default)]
struct Search {
    passed: usize,
    passed_bytes: usize,
    /// The ledger's count when it began. A block that comes later may suit a claim that was passed.
    stores: u64,
}

impl HoldUp {
    fn new(claim: &PoolAllocation, round: Round, relief: Relief) -> Self {
        Self {
            requested_at: claim.requested_at,
            round,
            relief,
            search: Search::default(),
            refused: usize::MAX,
        }
    }

    pub(super) fn is_for(&self, claim: &PoolAllocation) -> bool {
        self.requested_at == claim.requested_at
    }

    pub(super) fn is_pending(&self) -> bool {
        let frees = &self.relief.frees;
        frees.iter().rev().any(|free| free.strong_count() > 0)
    }
}

impl Shared {
    /// The cache, or frees under way, leave the first claim no room within the limit.
    pub(super) fn free_within_limit(
        self: &Arc<Self>,
        ledger: &mut Locked<'_>,
        earlier: Option<HoldUp>,
    ) -> HoldUp {
        let room = self.limit - ledger.lent - ledger.cached;
        let lacking = ledger.waiting[0].size.saturating_sub(room);
        self.start_frees(ledger, lacking);
        let round = earlier.map_or(Round::First, |_| Round::Later);
        let frees = ledger.frees.clone();
        let ceiling = MutexGuard::unlocked(ledger, || self.ceiling());
        HoldUp::new(&ledger.waiting[0], round, Relief { frees, ceiling })
    }

    /// The driver has no memory for the first claim.
    pub(super) fn free_on_device(
        self: &Arc<Self>,
        ledger: &mut Locked<'_>,
        earlier: Option<HoldUp>,
        refusal: Error,
    ) -> Option<HoldUp> {
        let round = match earlier.as_ref().map(|it| it.round) {
            None => Round::First,
            Some(Round::Last(count)) => Round::Last(count + 1),
            Some(Round::First | Round::Later) => {
                if !can_expect_memory(ledger) {
                    self.reclaim_for_first(ledger);
                }
                if can_expect_memory(ledger) {
                    Round::Later
                } else {
                    Round::Last(0)
                }
            }
        };
        let (size, stores) = (ledger.waiting[0].size, ledger.stores);
        if let Some(address) = ledger.lend_cached(size) {
            answer_first(ledger, Ok(address));
            return None;
        }
        let bytes = if round == Round::First {
            size
        } else {
            usize::MAX
        };
        let relief = MutexGuard::unlocked(ledger, || self.start_frees_on_device(bytes, size));
        // Another pool's free may have ended since the driver refused.
        let may_fit = !relief.frees.is_empty() || relief.ceiling >= ledger.lent + size;
        if let Round::Last(count @ 1..) = round
            && (!may_fit || count == LAST_ROUNDS)
        {
            answer_first(ledger, Err(refusal));
            return None;
        }
        let has_news = ledger.stores != stores || !can_expect_memory(ledger);
        let hold_up = HoldUp::new(&ledger.waiting[0], round, relief);
        if round == Round::Later && hold_up.relief.frees.is_empty() && !has_news {
            self.await_dropped_memory(ledger);
        }
        Some(hold_up)
    }

    /// Looks at one more claim behind the first, or waits for news.
    pub(super) fn serve_others(&self, ledger: &mut Locked<'_>, hold_up: &mut HoldUp) {
        // A failed device's frees may never end.
        if let Err(failure) = self.supply.engine.health().check() {
            return answer_first(ledger, Err(failure));
        }
        let search = &mut hold_up.search;
        let Some(size) = ledger.waiting.get(search.passed).map(|claim| claim.size) else {
            if search.stores == ledger.stores {
                self.keeper_bell.wait_for(ledger, RETRY);
            } else {
                *search = Search {
                    stores: ledger.stores,
                    ..Search::default()
                };
            }
            return;
        };
        // Overtaking is harmless as long as it leaves room for all that are ahead.
        let wanted = search.passed_bytes.saturating_add(size);
        let ceiling = self.limit.min(hold_up.relief.ceiling);
        if search.passed > 0 && wanted <= ceiling.saturating_sub(ledger.lent) {
            if let Some(address) = ledger.lend_cached(size) {
                return answer_at(ledger, search.passed, Ok(address));
            }
            let is_fair =
                hold_up.round == Round::First || wanted <= self.limit - ledger.lent - ledger.cached;
            if is_fair && size < hold_up.refused && ledger.has_room(size, self.limit) {
                match self.allocate_block(ledger, size) {
                    Err(Error::OutOfMemory { .. }) => hold_up.refused = size,
                    answer => return answer_at(ledger, search.passed, answer),
                }
            }
        }
        search.passed += 1;
        search.passed_bytes = wanted;
    }
}
