//! What a pool's lock guards: its counts of bytes, its cache and the requests that wait.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, VecDeque};
use std::sync::{Arc, Weak};

use parking_lot::MutexGuard;

use super::upstream::Block;
use crate::completion::Completion;
use crate::error::{Error, Result};

pub(super) type Locked<'a> = MutexGuard<'a, State>;

/// A request whose memory has not come yet.
pub(super) struct Waiter {
    pub size: usize,
    /// By the pool's [clock](State::clock).
    pub requested_at: u64,
    /// It fails rather than wait for dropped memory.
    pub never_waits: bool,
    pub arrival: Arc<Completion>,
    /// Gone once no buffer and no operation has the allocation, which abandons the request.
    pub recipient: Weak<dyn Recipient>,
}

/// The allocation that a waiter's memory is for.
pub(super) trait Recipient: Send + Sync {
    /// Takes the address of memory that already counts as in use, or the failure.
    fn receive(&self, state: &mut State, answer: &Result<usize>);
}

#[derive(Default)]
pub(super) struct State {
    /// Bytes of allocations that have an owner, even if their memory has not come yet.
    pub owned: usize,
    /// Bytes of allocations that have their memory, even if they have no owner left.
    pub in_use: usize,
    pub cached: usize,
    /// Bytes that have left the cache for a [slow free](super::slow_frees).
    pub freeing: usize,
    /// A token for each slow free, which lives until that free has ended.
    pub frees: Vec<Weak<()>>,
    /// Counts the blocks that have entered the cache.
    pub stores: u64,
    /// Whether a request has missed a large cache, which must therefore shrink.
    pub must_shrink: bool,
    pub waiting_bytes: usize,
    /// Addresses by size. The lowest goes first, whatever the order in which they came back. So a
    /// repeated request gets the same addresses, and its graphs need no update.
    cache: BTreeMap<usize, BinaryHeap<Reverse<usize>>>,
    /// Only the worker removes any, since it keeps indices while the lock is released.
    pub waiting: VecDeque<Waiter>,
    /// Whether one of those may have been abandoned.
    pub has_abandoned: bool,
    /// Counts the allocations that have memory but no owner, and lost that before every request
    /// that waits.
    draining_early: usize,
    /// For each other such allocation, the time at which it lost its owner.
    draining: BTreeSet<u64>,
    /// Counts requests and drops, to tell which came first, and whether the pool is idle.
    pub clock: u64,
    /// The size of a block that `allocate_if_cached` did not find.
    pub wanted_spare: Option<usize>,
    pub has_worker: bool,
    pub is_closed: bool,
}

impl State {
    pub(super) fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    /// Counts a new request, and returns its time.
    pub(super) fn commit(&mut self, size: usize) -> u64 {
        self.owned += size;
        self.tick()
    }

    /// Whether a new block would fit beside those that exist.
    pub(super) fn has_room(&self, size: usize, limit: usize) -> bool {
        size <= limit - self.in_use - self.cached - self.freeing
    }

    /// How many blocks are cached or being freed.
    pub(super) fn unused_blocks(&self) -> usize {
        self.cache.values().map(BinaryHeap::len).sum::<usize>() + self.frees.len()
    }

    pub(super) fn push_waiting(&mut self, waiter: Waiter) {
        self.waiting_bytes = self.waiting_bytes.saturating_add(waiter.size);
        self.waiting.push_back(waiter);
    }

    pub(super) fn take_waiting(&mut self, index: usize) -> Option<Waiter> {
        let waiter = self.waiting.remove(index)?;
        self.waiting_bytes = self.waiting_bytes.saturating_sub(waiter.size);
        Some(waiter)
    }

    /// Notes an allocation that has memory, and lost its last owner at `disowned_at`.
    pub(super) fn add_draining(&mut self, disowned_at: u64) {
        if self.waiting.is_empty() {
            self.draining_early += 1;
        } else {
            self.draining.insert(disowned_at);
        }
    }

    pub(super) fn remove_draining(&mut self, disowned_at: u64) {
        if !self.draining.remove(&disowned_at) {
            self.draining_early -= 1;
        }
    }

    pub(super) fn store(&mut self, block: Block) {
        self.cached += block.size;
        self.stores += 1;
        self.cache
            .entry(block.size)
            .or_default()
            .push(Reverse(block.address));
    }

    pub(super) fn take_cached(&mut self, size: usize) -> Option<usize> {
        // An emptied list stays, since the block is likely to come back.
        let Reverse(address) = self.cache.get_mut(&size)?.pop()?;
        self.cached -= size;
        self.in_use += size;
        Some(address)
    }

    pub(super) fn evict_largest(&mut self) -> Option<Block> {
        loop {
            let mut largest = self.cache.last_entry()?;
            if let Some(Reverse(address)) = largest.get_mut().pop() {
                let size = *largest.key();
                self.cached -= size;
                return Some(Block { address, size });
            }
            largest.remove();
        }
    }
}

/// Whether memory is sure to come back that the first request may wait for.
pub(super) fn can_expect_memory(state: &State) -> bool {
    let requested_at = state.waiting[0].requested_at;
    state.draining_early > 0 || state.draining.first().is_some_and(|&at| at < requested_at)
}

pub(super) fn answer_first(state: &mut Locked<'_>, answer: Result<usize>) {
    answer_at(state, 0, answer);
}

pub(super) fn answer_at(state: &mut Locked<'_>, index: usize, answer: Result<usize>) {
    let Some(waiter) = state.take_waiting(index) else {
        return;
    };
    let recipient = waiter.recipient.upgrade();
    if let Some(recipient) = &recipient {
        recipient.receive(state, &answer);
    } else if let Ok(address) = answer {
        let size = waiter.size;
        state.in_use -= size;
        state.store(Block { address, size });
    }
    // Waking, and dropping what may be the allocation's last holder, both need the lock released.
    MutexGuard::unlocked(state, move || {
        drop(recipient);
        waiter.arrival.finish(answer.map(drop));
    });
}

/// Removes the requests that nobody wants any more, so that they hold up no others.
pub(super) fn remove_abandoned(state: &mut Locked<'_>) {
    let mut arrivals = Vec::new();
    state.waiting.retain(|waiter| {
        let is_wanted = waiter.recipient.strong_count() > 0;
        if !is_wanted {
            arrivals.push(waiter.arrival.clone());
        }
        is_wanted
    });
    let sizes = state.waiting.iter().map(|waiter| waiter.size);
    state.waiting_bytes = sizes.fold(0, usize::saturating_add);
    state.has_abandoned = false;
    MutexGuard::unlocked(state, move || {
        for arrival in arrivals {
            arrival.finish(Err(Error::Cancelled));
        }
    });
}
