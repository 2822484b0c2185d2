//! The thread that makes a pool's slow calls. It runs while claims wait or memory is cached.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::hold_up::HoldUp;
use super::ledger::Ledger;
use super::supply::Block;
use super::{Shared, Shortfall};
use crate::error::{Error, Result};

/// How many blocks are stocked after a miss.
const SPARES: usize = 8;
/// How soon a free that was put off is tried again.
pub(super) const RETRY: Duration = Duration::from_millis(250);

pub(super) type Locked<'a> = MutexGuard<'a, Ledger>;

pub(super) struct Keeper {
    pool: Arc<Shared>,
    has_retired: bool,
}

impl Keeper {
    pub(super) fn new(pool: Arc<Shared>) -> Self {
        Self {
            pool,
            has_retired: false,
        }
    }

    pub(super) fn run(mut self) {
        let pool = &self.pool;
        let mut ledger = pool.ledger.lock();
        let mut last_use = (ledger.clock, Instant::now());
        let mut hold_up = None;
        loop {
            if !ledger.waiting.is_empty() {
                hold_up = pool.serve_first(&mut ledger, hold_up);
                continue;
            }
            if let Some(size) = ledger.wanted_spare.take() {
                pool.stock(&mut ledger, size);
                continue;
            }
            ledger.must_shrink &= pool.has_large_cache(&ledger);
            if ledger.cached == 0 {
                break;
            }
            if ledger.clock != last_use.0 {
                last_use = (ledger.clock, Instant::now());
            }
            let until_idle = pool.trim_after.saturating_sub(last_use.1.elapsed());
            if !until_idle.is_zero() && !ledger.is_closed && !ledger.must_shrink {
                pool.keeper_bell.wait_for(&mut ledger, until_idle);
            } else if !pool.evict(&mut ledger, true) && ledger.waiting.is_empty() {
                pool.keeper_bell.wait_for(&mut ledger, RETRY);
            }
        }
        ledger.has_keeper = false;
        drop(ledger);
        self.has_retired = true;
    }
}

impl Drop for Keeper {
    /// Fails the claims of a keeper that never started, or panicked.
    fn drop(&mut self) {
        if self.has_retired || crate::sys::is_forked() {
            return;
        }
        let mut ledger = self.pool.ledger.lock();
        while !ledger.waiting.is_empty() {
            answer_first(&mut ledger, Err(Error::ThreadLost));
        }
        ledger.has_keeper = false;
    }
}

impl Shared {
    /// Takes one step toward answering the claim that has waited longest. Takes and returns the
    /// slow frees that have been started for it.
    fn serve_first(
        self: &Arc<Self>,
        ledger: &mut Locked<'_>,
        hold_up: Option<HoldUp>,
    ) -> Option<HoldUp> {
        let size = ledger.waiting[0].size;
        let mut hold_up = hold_up.filter(|it| it.is_for(&ledger.waiting[0]));
        if let Some(address) = ledger.lend_cached(size) {
            answer_first(ledger, Ok(address));
            return None;
        }
        if let Some(pending) = hold_up.as_mut().filter(|it| it.is_pending()) {
            self.serve_others(ledger, pending);
            return hold_up;
        }
        if size > self.limit - ledger.lent {
            debug_assert!(can_expect_memory(ledger), "the claim was let in for that");
            self.await_dropped_memory(ledger);
            return None;
        }
        let has_slow_frees = self.supply.has_slow_frees();
        if !ledger.has_room(size, self.limit) {
            if has_slow_frees {
                return Some(self.free_within_limit(ledger, hold_up));
            }
            self.evict(ledger, false);
            return None;
        }
        // Other users of the device need memory too, so a large cache gives way as it misses.
        if self.has_large_cache(ledger) {
            ledger.must_shrink = has_slow_frees;
            if !has_slow_frees && self.evict(ledger, true) {
                return None;
            }
        }

        match self.allocate_block(ledger, size) {
            Err(refusal @ Error::OutOfMemory { .. }) if has_slow_frees => {
                return self.free_on_device(ledger, hold_up, refusal);
            }
            Err(refusal @ Error::OutOfMemory { .. }) => self.relieve_shortage(ledger, refusal),
            answer => answer_first(ledger, answer),
        }
        None
    }

    /// The driver has no memory for the first claim, and frees are prompt.
    fn relieve_shortage(self: &Arc<Self>, ledger: &mut Locked<'_>, refusal: Error) {
        if ledger.cached == 0 && !can_expect_memory(ledger) {
            self.reclaim_for_first(ledger);
        }
        let size = ledger.waiting[0].size;
        if let Some(address) = ledger.lend_cached(size) {
            answer_first(ledger, Ok(address));
        } else if ledger.cached > 0 {
            while self.evict(ledger, false) {}
        } else if can_expect_memory(ledger) {
            self.await_dropped_memory(ledger);
        } else {
            answer_first(ledger, Err(refusal));
        }
    }

    pub(super) fn reclaim_for_first(self: &Arc<Self>, ledger: &mut Locked<'_>) {
        if let Some(requested_at) = ledger.waiting[0].waiting_since {
            let shortfall = Shortfall {
                pool: self,
                requested_at,
            };
            MutexGuard::unlocked(ledger, || self.reclaimers.run(Some(&shortfall)));
        }
    }

    fn has_large_cache(&self, ledger: &Ledger) -> bool {
        ledger.cached > self.limit / 4
    }

    /// Waits for news, unless there is an impatient claim to refuse first.
    pub(super) fn await_dropped_memory(&self, ledger: &mut Locked<'_>) {
        let Some(index) = ledger.waiting.iter().position(|claim| claim.is_impatient) else {
            return self.keeper_bell.wait(ledger);
        };
        let refusal = Error::OutOfMemory {
            memory: self.supply.kind.name(),
            requested: ledger.waiting[index].size,
            reason: "a CPU task or a closure cannot wait for dropped buffers that are still in use"
                .into(),
            unsent: Default::default(),
        };
        answer_at(ledger, index, Err(refusal));
    }

    fn stock(&self, ledger: &mut Locked<'_>, size: usize) {
        for _ in 0..SPARES {
            if !ledger.has_room(size, self.limit) {
                break;
            }
            let Ok(address) = self.allocate_block(ledger, size) else {
                break;
            };
            ledger.lent -= size;
            ledger.store(Block { address, size });
        }
        ledger.wanted_spare = None;
        ledger.tick();
    }

    /// Allocates a block, for which there is room, and books it as lent.
    pub(super) fn allocate_block(&self, ledger: &mut Locked<'_>, size: usize) -> Result<usize> {
        // Only the keeper adds blocks, so the room is still there afterwards.
        let address = MutexGuard::unlocked(ledger, || self.supply.allocate(size))?;
        ledger.lent += size;
        Ok(address)
    }

    /// Frees one cached block, or starts to, and returns whether it did.
    fn evict(self: &Arc<Self>, ledger: &mut Locked<'_>, can_wait: bool) -> bool {
        // One slow free at a time, so that a kernel that starts now keeps only one block from use.
        if can_wait && (ledger.freeing > 0 || !self.supply.is_quiet()) {
            return false;
        }
        if self.supply.has_slow_frees() {
            return self.start_frees(ledger, 1) > 0;
        }
        let Some(block) = ledger.evict_largest() else {
            return false;
        };
        match MutexGuard::unlocked(ledger, || self.supply.free(block, can_wait)) {
            Some(kept) => {
                ledger.store(kept);
                false
            }
            None => true,
        }
    }
}

/// Whether memory is sure to come back that the first claim may wait for.
pub(super) fn can_expect_memory(ledger: &Ledger) -> bool {
    let requested_at = ledger.waiting[0].requested_at;
    ledger.expectations > 0 || ledger.draining.first().is_some_and(|&at| at < requested_at)
}

pub(super) fn answer_first(ledger: &mut Locked<'_>, answer: Result<usize>) {
    answer_at(ledger, 0, answer);
}

pub(super) fn answer_at(ledger: &mut Locked<'_>, index: usize, answer: Result<usize>) {
    let Some(claim) = ledger.take_waiting(index) else {
        return;
    };
    claim.settle(ledger, &answer);
    // Waking, and dropping what may be the claim's last holder, both need the lock released.
    MutexGuard::unlocked(ledger, move || {
        let arrival = claim.arrival().cloned();
        drop(claim);
        if let Some(arrival) = arrival {
            arrival.finish(answer.map(drop));
        }
    });
}
