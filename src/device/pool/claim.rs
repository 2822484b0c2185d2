//! One piece of a pool's memory, from the request until its last use.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Instant;

use super::Shared;
use super::ledger::Ledger;
use super::supply::Block;
use crate::completion::Completion;
use crate::error::Result;
use crate::runtime::{Hold, OwnedMemory};
use crate::sys;

/// The memory returns to the pool when this is dropped, so pending operations hold it.
pub(crate) struct PoolAllocation {
    pool: Arc<Shared>,
    pub(super) size: usize,
    /// Zero until the memory has come.
    address: AtomicUsize,
    /// Present if the memory was not there from the start.
    arrival: Option<Arc<Completion>>,
    /// By the ledger's clock.
    pub(super) requested_at: u64,
    /// The same moment, if the memory was not there from the start.
    pub(super) waiting_since: Option<Instant>,
    /// It fails rather than wait for dropped memory.
    pub(super) is_impatient: bool,
    /// By the ledger's clock, and zero while it has an owner. Changes under the ledger's lock.
    disowned_at: AtomicU64,
    owners: AtomicUsize,
}

impl PoolAllocation {
    pub(super) fn backed(pool: Arc<Shared>, size: usize, address: usize) -> Self {
        Self {
            pool,
            size,
            address: AtomicUsize::new(address),
            arrival: None,
            requested_at: 0,
            waiting_since: None,
            is_impatient: false,
            disowned_at: AtomicU64::new(0),
            owners: AtomicUsize::new(1),
        }
    }

    pub(super) fn pending(pool: Arc<Shared>, size: usize, requested_at: u64) -> Self {
        let mut claim = Self::backed(pool, size, 0);
        claim.arrival = Some(Arc::new(Completion::new(None)));
        claim.requested_at = requested_at;
        claim.waiting_since = Some(Instant::now());
        claim
    }

    /// Valid once the arrival, if there is one, has succeeded.
    pub(crate) fn address(&self) -> usize {
        self.address.load(Acquire)
    }

    pub(crate) fn arrival(&self) -> Option<&Arc<Completion>> {
        self.arrival.as_ref()
    }

    /// Books the keeper's answer. The memory already counts as lent.
    pub(super) fn settle(&self, ledger: &mut Ledger, answer: &Result<usize>) {
        match *answer {
            Ok(address) => {
                self.address.store(address, Release);
                let disowned_at = self.disowned_at.load(Relaxed);
                if disowned_at != 0 {
                    ledger.draining.insert(disowned_at);
                }
            }
            Err(_) => self.disown(ledger),
        }
    }

    fn disown(&self, ledger: &mut Ledger) {
        if self.disowned_at.load(Relaxed) != 0 {
            return;
        }
        let now = ledger.tick();
        self.disowned_at.store(now, Relaxed);
        ledger.owned -= self.size;
        if self.address() != 0 {
            ledger.draining.insert(now);
        }
    }
}

impl Drop for PoolAllocation {
    fn drop(&mut self) {
        let (address, size) = (self.address(), self.size);
        if address == 0 || sys::is_forked() {
            return;
        }
        let mut ledger = self.pool.ledger.lock();
        ledger.tick();
        ledger.draining.remove(self.disowned_at.get_mut());
        ledger.lent -= size;
        let block = Block { address, size };
        if self.pool.supply.is_unused(&block) {
            ledger.store(block);
        }
        // A keeper that is only timing the idle period need not hear of this.
        if !ledger.has_keeper || !ledger.waiting.is_empty() || ledger.is_closed {
            self.pool.call_keeper(ledger);
        }
    }
}

/// A user's hold on a claim. Once the last is dropped, the memory is sure to come back, and
/// other claims may wait for it.
pub(crate) struct Owner {
    claim: Arc<PoolAllocation>,
    is_suspended: bool,
}

impl Owner {
    pub(super) fn new(claim: PoolAllocation) -> Self {
        Self {
            claim: Arc::new(claim),
            is_suspended: false,
        }
    }

    /// One more owner of a claim that has one.
    pub(crate) fn join(claim: &Arc<PoolAllocation>) -> Self {
        claim.owners.fetch_add(1, Relaxed);
        Self {
            claim: claim.clone(),
            is_suspended: false,
        }
    }

    pub(crate) fn allocation(&self) -> &Arc<PoolAllocation> {
        &self.claim
    }

    /// Stops counting as an owner, but keeps the memory. Claims may then wait for it, so this must
    /// be dropped or resumed as soon as work that is already queued has finished.
    pub(crate) fn suspend(&mut self) {
        let claim = &self.claim;
        if std::mem::replace(&mut self.is_suspended, true)
            || claim.owners.fetch_sub(1, AcqRel) > 1
            || sys::is_forked()
        {
            return;
        }
        let mut ledger = claim.pool.ledger.lock();
        // Another may have resumed meanwhile.
        if claim.owners.load(Relaxed) == 0 {
            claim.disown(&mut ledger);
        }
    }

    /// Counts as an owner again, unless a claim may be waiting for the memory, which has come.
    pub(crate) fn resume(&mut self) -> bool {
        if !self.is_suspended || sys::is_forked() {
            return !self.is_suspended;
        }
        let claim = &self.claim;
        let mut ledger = claim.pool.ledger.lock();
        let disowned_at = claim.disowned_at.load(Relaxed);
        if disowned_at != 0 {
            let limit = claim.pool.limit;
            let all_fit = ledger.lent.saturating_add(ledger.waiting_bytes) <= limit;
            let is_later = |other: &Arc<PoolAllocation>| other.requested_at > disowned_at;
            if !all_fit && ledger.waiting.iter().any(is_later) || claim.size > limit - ledger.owned
            {
                return false;
            }
            // The keeper may be expecting it, where the driver has run out.
            claim.pool.keeper_bell.notify_one();
            ledger.draining.remove(&disowned_at);
            ledger.owned += claim.size;
            claim.disowned_at.store(0, Relaxed);
        }
        claim.owners.fetch_add(1, Relaxed);
        self.is_suspended = false;
        true
    }
}

impl OwnedMemory for PoolAllocation {
    fn own(self: Arc<Self>) -> Hold {
        Arc::new(Owner::join(&self))
    }
}

impl Clone for Owner {
    fn clone(&self) -> Self {
        Self::join(&self.claim)
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.suspend();
    }
}
