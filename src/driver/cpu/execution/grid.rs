//! One launch, whose blocks any number of threads claim in order.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::RwLock;
use smallvec::SmallVec;

use super::{Health, block, host};
use crate::driver::cpu::abi::{self, RunLanes};
use crate::driver::{Geometry, Priority};
use crate::os;

/// Enough claims to even out blocks of unequal length, and few enough not to contend.
const CLAIMS_PER_CORE: u64 = 32;

#[derive(Clone)]
pub(in crate::driver::cpu) struct Launch {
    pub run_lanes: RunLanes,
    pub geometry: Geometry,
    pub arguments: SmallVec<[u8; 64]>,
}

impl Launch {
    pub(super) fn blocks(&self) -> u64 {
        self.geometry.grid.map(u64::from).iter().product()
    }

    /// Runs the numbered blocks, or stops early with the device failing.
    ///
    /// # Safety
    /// The kernel and the memory that it uses are valid.
    pub(super) unsafe fn run_blocks(&self, numbers: std::ops::Range<u64>, health: &Health) {
        let [width, height, _] = self.geometry.grid.map(u64::from);
        for number in numbers.take_while(|_| !health.is_failing()) {
            let row = number / width;
            let block = abi::Block {
                host: &host::HOST,
                arguments: self.arguments.as_ptr(),
                grid_size: self.geometry.grid,
                size: self.geometry.block,
                index: [number % width, row % height, row / height].map(|index| index as u32),
            };
            // SAFETY: the caller's promise.
            unsafe { block::run(self.run_lanes, &block, health) };
        }
    }
}

pub(super) struct Grid {
    launch: Launch,
    pub priority: Priority,
    health: Arc<Health>,
    blocks: u64,
    next_block: AtomicU64,
    /// Threads hold the read side while they claim and run blocks.
    working: RwLock<()>,
}

impl Grid {
    /// # Safety
    /// The kernel and the memory that it uses stay valid until [`Self::finish`] has returned.
    pub(super) unsafe fn new(launch: Launch, priority: Priority, health: Arc<Health>) -> Self {
        Self {
            blocks: launch.blocks(),
            launch,
            priority,
            health,
            next_block: AtomicU64::new(0),
            working: RwLock::new(()),
        }
    }

    pub(super) fn has_unclaimed_blocks(&self) -> bool {
        self.next_block.load(Relaxed) < self.blocks && !self.health.is_failing()
    }

    /// Runs blocks until none is left to claim, or the thread is wanted elsewhere.
    pub(super) fn work(&self, is_called_away: impl Fn() -> bool) {
        let _working = self.working.read();
        let claim = self.blocks.div_ceil(os::cores() as u64 * CLAIMS_PER_CORE);
        while self.has_unclaimed_blocks() && !is_called_away() {
            let first = self.next_block.fetch_add(claim, Relaxed);
            let numbers = first..self.blocks.min(first + claim);
            // SAFETY: `finish` cannot have returned if the claim holds any block that may run.
            unsafe { self.launch.run_blocks(numbers, &self.health) };
        }
    }

    /// Works, then waits for the blocks that other threads have claimed.
    pub(super) fn finish(&self) {
        self.work(|| false);
        drop(self.working.write());
    }
}
