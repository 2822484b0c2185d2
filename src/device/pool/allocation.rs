//! One piece of a pool's memory, from the request until its last use.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::shared::Shared;
use super::state::{Recipient, State, Waiter};
use super::upstream::Block;
use super::worker;
use crate::completion::{Completion, Stage};
use crate::error::Result;
use crate::runtime::{Hold, LateMemory, OwnedMemory};
use crate::sys;

/// The memory returns to the pool when this is dropped, so pending operations hold it.
pub(crate) struct PoolAllocation {
    pool: Arc<Shared>,
    size: usize,
    /// Zero until the memory has come.
    address: AtomicUsize,
    /// Present if the memory was not there from the start.
    arrival: Option<Arc<Completion>>,
    /// By the pool's clock, and zero while it has an owner. Changes under the pool's lock.
    disowned_at: AtomicU64,
    owners: AtomicUsize,
    /// Whether a user has asked for the address too early, and been given a null pointer.
    pub is_address_missed: AtomicBool,
}

impl PoolAllocation {
    /// `address` is zero if the memory comes later, with `arrival`.
    pub(super) fn new(
        pool: Arc<Shared>,
        size: usize,
        address: usize,
        arrival: Option<Arc<Completion>>,
    ) -> Self {
        Self {
            pool,
            size,
            address: AtomicUsize::new(address),
            arrival,
            disowned_at: AtomicU64::new(0),
            owners: AtomicUsize::new(1),
            is_address_missed: AtomicBool::new(false),
        }
    }

    /// Valid once the arrival, if there is one, has succeeded.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        self.address.load(Acquire)
    }

    pub(crate) fn arrival(&self) -> Option<&Arc<Completion>> {
        self.arrival.as_ref()
    }

    /// Has the worker forget the request, unless it has been answered.
    #[cold]
    fn abandon_request(&self) {
        if self
            .arrival()
            .is_some_and(|it| !it.has_reached(Stage::Done))
        {
            let mut state = self.pool.state.lock();
            state.has_abandoned = true;
            worker::wake(&self.pool, state);
        }
    }

    fn disown(&self, state: &mut State) {
        if self.disowned_at.load(Relaxed) != 0 {
            return;
        }
        let now = state.tick();
        self.disowned_at.store(now, Relaxed);
        state.owned -= self.size;
        if self.address() != 0 {
            state.add_draining(now);
        }
    }
}

impl Recipient for PoolAllocation {
    fn receive(&self, state: &mut State, answer: &Result<usize>) {
        match *answer {
            Ok(address) => {
                self.address.store(address, Release);
                let disowned_at = self.disowned_at.load(Relaxed);
                if disowned_at != 0 {
                    state.add_draining(disowned_at);
                }
            }
            Err(_) => self.disown(state),
        }
    }
}

impl LateMemory for PoolAllocation {
    fn address(&self) -> usize {
        self.address()
    }

    fn forbid_waiting(&self) {
        let mut state = self.pool.state.lock();
        let is_own = |waiter: &&mut Waiter| std::ptr::addr_eq(waiter.recipient.as_ptr(), self);
        if let Some(waiter) = state.waiting.iter_mut().find(is_own) {
            waiter.never_waits = true;
            worker::wake(&self.pool, state);
        }
    }
}

impl Drop for PoolAllocation {
    fn drop(&mut self) {
        let (address, size) = (self.address(), self.size);
        if sys::is_forked() {
            return;
        }
        if address == 0 {
            return self.abandon_request();
        }
        let mut state = self.pool.state.lock();
        state.tick();
        state.remove_draining(*self.disowned_at.get_mut());
        state.in_use -= size;
        let block = Block { address, size };
        if self.pool.upstream.is_unused(&block) {
            state.store(block);
        }
        // A worker that is only timing the idle period need not hear of this.
        if !state.has_worker || !state.waiting.is_empty() || state.is_closed {
            worker::wake(&self.pool, state);
        }
    }
}

/// A user's hold on an allocation. Once the last is dropped, the memory is sure to come back, and
/// other allocations may wait for it.
pub(crate) struct Owner {
    allocation: Arc<PoolAllocation>,
    is_suspended: bool,
}

impl Owner {
    pub(super) fn new(allocation: PoolAllocation) -> Self {
        Self {
            allocation: Arc::new(allocation),
            is_suspended: false,
        }
    }

    /// One more owner of an allocation that has one.
    pub(crate) fn join(allocation: &Arc<PoolAllocation>) -> Self {
        allocation.owners.fetch_add(1, Relaxed);
        Self {
            allocation: allocation.clone(),
            is_suspended: false,
        }
    }

    pub(crate) fn allocation(&self) -> &Arc<PoolAllocation> {
        &self.allocation
    }

    /// Stops counting as an owner, but keeps the memory. Allocations may then wait for it, so this must
    /// be dropped or resumed as soon as work that is already queued has finished.
    pub(crate) fn suspend(&mut self) {
        let allocation = &self.allocation;
        if std::mem::replace(&mut self.is_suspended, true)
            || allocation.owners.fetch_sub(1, AcqRel) > 1
            || sys::is_forked()
        {
            return;
        }
        let mut state = allocation.pool.state.lock();
        // Another may have resumed meanwhile.
        if allocation.owners.load(Relaxed) == 0 {
            allocation.disown(&mut state);
        }
    }

    /// Counts as an owner again, unless an allocation may be waiting for the memory, which has come.
    pub(crate) fn resume(&mut self) -> bool {
        if !self.is_suspended || sys::is_forked() {
            return !self.is_suspended;
        }
        let allocation = &self.allocation;
        let mut state = allocation.pool.state.lock();
        let disowned_at = allocation.disowned_at.load(Relaxed);
        if disowned_at != 0 {
            let limit = allocation.pool.limit;
            let all_fit = state.in_use.saturating_add(state.waiting_bytes) <= limit;
            let is_later = |other: &Waiter| other.requested_at > disowned_at;
            if !all_fit && state.waiting.iter().any(is_later)
                || allocation.size > limit - state.owned
            {
                return false;
            }
            // The worker may be expecting it, where the driver has run out.
            allocation.pool.worker_wakeup.notify_one();
            if allocation.address() != 0 {
                state.remove_draining(disowned_at);
            }
            state.owned += allocation.size;
            allocation.disowned_at.store(0, Relaxed);
        }
        allocation.owners.fetch_add(1, Relaxed);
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
        Self::join(&self.allocation)
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.suspend();
    }
}
