//! A pool's accounts.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Weak};

use super::PoolAllocation;
use super::supply::Block;

#[derive(Default)]
pub(super) struct Ledger {
    /// Bytes of claims that have an owner, with or without their memory.
    pub owned: usize,
    /// Bytes of claims that have their memory, with or without an owner.
    pub lent: usize,
    pub cached: usize,
    /// Bytes that have left the cache for a [slow free](super::slow_frees).
    pub freeing: usize,
    /// Each lives until its slow free has ended.
    pub frees: Vec<Weak<()>>,
    /// Counts the blocks that have entered the cache.
    pub stores: u64,
    /// Whether a large cache has missed, and has yet to give way.
    pub must_shrink: bool,
    pub waiting_bytes: usize,
    /// Addresses by size.
    cache: BTreeMap<usize, Vec<usize>>,
    pub waiting: VecDeque<Arc<PoolAllocation>>,
    /// When each claim that has memory but no owner lost its owner.
    pub draining: BTreeSet<u64>,
    /// How many [`Expectation`](super::reclaim::Expectation)s there are.
    pub expectations: usize,
    /// Counts claims and drops, to tell which came first, and whether the pool is idle.
    pub clock: u64,
    /// The size of a block that somebody looked for in vain.
    pub wanted_spare: Option<usize>,
    pub has_keeper: bool,
    pub is_closed: bool,
}

impl Ledger {
    pub(super) fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    /// Books a new claim, and returns its time.
    pub(super) fn commit(&mut self, size: usize) -> u64 {
        self.owned += size;
        self.tick()
    }

    /// Whether a new block would fit beside those that exist.
    pub(super) fn has_room(&self, size: usize, limit: usize) -> bool {
        size <= limit - self.lent - self.cached - self.freeing
    }

    /// How many blocks are cached or being freed.
    pub(super) fn unused_blocks(&self) -> usize {
        self.cache.values().map(Vec::len).sum::<usize>() + self.frees.len()
    }

    pub(super) fn push_waiting(&mut self, claim: Arc<PoolAllocation>) {
        self.waiting_bytes = self.waiting_bytes.saturating_add(claim.size);
        self.waiting.push_back(claim);
    }

    pub(super) fn take_waiting(&mut self, index: usize) -> Option<Arc<PoolAllocation>> {
        let claim = self.waiting.remove(index)?;
        self.waiting_bytes = self.waiting_bytes.saturating_sub(claim.size);
        Some(claim)
    }

    pub(super) fn store(&mut self, block: Block) {
        self.cached += block.size;
        self.stores += 1;
        self.cache
            .entry(block.size)
            .or_default()
            .push(block.address);
    }

    pub(super) fn lend_cached(&mut self, size: usize) -> Option<usize> {
        // An emptied list stays, since the block is likely to come back.
        let address = self.cache.get_mut(&size)?.pop()?;
        self.cached -= size;
        self.lent += size;
        Some(address)
    }

    pub(super) fn evict_largest(&mut self) -> Option<Block> {
        loop {
            let mut largest = self.cache.last_entry()?;
            if let Some(address) = largest.get_mut().pop() {
                let size = *largest.key();
                self.cached -= size;
                return Some(Block { address, size });
            }
            largest.remove();
        }
    }
}
