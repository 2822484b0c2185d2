//! Shares the blocks of one launch among any number of threads.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Scope};

use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;

use super::Health;
use crate::backend::Priority;
use crate::backend::owned_step::OwnedLaunch;
use crate::sys;

/// Threads take blocks in chunks. This many chunks even out blocks of unequal length, and are few
/// enough not to contend.
const CHUNKS_PER_CORE: u64 = 32;

/// How many more blocks than there are cores may run at once, and how many lanes they may have.
const MAX_EXTRA_THREADS: u64 = 1024;
const MAX_EXTRA_LANES: u64 = 1 << 16;

/// Hands out block numbers, each to one caller.
type Blocks<'a> = &'a (dyn Fn() -> Option<u64> + Sync);

pub(super) struct Grid {
    launch: OwnedLaunch,
    pub priority: Priority,
    health: Arc<Health>,
    blocks: u64,
    next_block: AtomicU64,
    /// Threads hold the read side while they take and run blocks.
    working: RwLock<()>,
    /// How many more threads may start because blocks have stalled.
    spare_threads: Mutex<u64>,
}

impl Grid {
    /// # Safety
    /// The kernel and the memory that it uses stay valid until [`Self::finish`] has returned.
    pub(super) unsafe fn new(launch: OwnedLaunch, priority: Priority, health: Arc<Health>) -> Self {
        let lanes: u64 = launch.geometry.block.map(u64::from).iter().product();
        Self {
            spare_threads: Mutex::new(MAX_EXTRA_THREADS.min(MAX_EXTRA_LANES / lanes.max(1))),
            blocks: launch.blocks(),
            launch,
            priority,
            health,
            next_block: AtomicU64::new(0),
            working: RwLock::new(()),
        }
    }

    pub(super) fn has_blocks_left(&self) -> bool {
        self.next_block.load(Relaxed) < self.blocks && !self.health.is_failing()
    }

    /// Runs blocks until none is left to take, or `should_leave` returns true.
    pub(super) fn work(&self, should_leave: impl Fn() -> bool) {
        let _working = self.working.read();
        let chunk = self.blocks.div_ceil(sys::cores() as u64 * CHUNKS_PER_CORE);
        while self.has_blocks_left() && !should_leave() {
            let first = self.next_block.fetch_add(chunk, Relaxed);
            let (next, end) = (AtomicU64::new(first), self.blocks.min(first + chunk));
            let own = || take_below(&next, end);
            let any = || own().or_else(|| take_below(&self.next_block, self.blocks));
            thread::scope(|scope| self.run_blocks(None, &own, &any, scope));
        }
    }

    /// Runs `first`, and then the blocks that `own` hands out. If a block stalls, extra threads
    /// start, which run blocks from `any`.
    fn run_blocks<'a>(
        &'a self,
        first: Option<u64>,
        own: Blocks<'_>,
        any: Blocks<'a>,
        scope: &'a Scope<'a, '_>,
    ) {
        let taken = RefCell::new(SmallVec::<[u64; 2]>::from_iter(first));
        // A GPU runs many blocks at once, so a block may wait for a later one. Each block needs a
        // thread of its own, because shared memory is thread-local. Starting two at a time needs
        // fewer rounds of stalling.
        let start_more = || {
            for number in (0..2).map_while(|_| self.block_for_spare_thread(any)) {
                let run = move || {
                    self.run_blocks(Some(number), any, any, scope);
                    *self.spare_threads.lock() += 1;
                };
                let thread = thread::Builder::new().name("hip-cpu-blocks".to_owned());
                if let Err(error) = thread.spawn_scoped(scope, run) {
                    tracing::warn!(%error, "cannot start a thread for a block that may be awaited");
                    taken.borrow_mut().push(number);
                }
            }
        };
        let next = || taken.borrow_mut().pop().or_else(own);
        while !self.health.is_failing()
            && let Some(number) = next()
        {
            // SAFETY: `finish` cannot have returned, as `work` took its lock before this block was
            // taken, and holds it until all threads of the scope have ended.
            unsafe { self.launch.run_block(number, &self.health, &start_more) };
        }
    }

    /// Takes a block and a spare thread together. Counting a thread without a block could leave
    /// none for the blocks that other threads have taken.
    fn block_for_spare_thread(&self, any: Blocks<'_>) -> Option<u64> {
        let mut spare = self.spare_threads.lock();
        let number = (*spare > 0).then(any)??;
        *spare -= 1;
        Some(number)
    }

    /// Runs blocks, then waits for those that other threads have taken.
    pub(super) fn finish(&self) {
        self.work(|| false);
        drop(self.working.write());
    }
}

fn take_below(next: &AtomicU64, end: u64) -> Option<u64> {
    Some(next.fetch_add(1, Relaxed)).filter(|&number| number < end)
}
