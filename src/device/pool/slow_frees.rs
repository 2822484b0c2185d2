//! Runs frees that wait for every running kernel, as HIP's do, on threads of their own.
//!
//! Such a free blocks no other thread, so it does not take the stall guard, which would keep all
//! new work behind the longest kernel. A block stays in its cache, where it can be reused, until
//! its free starts.

use std::ptr;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};

use super::shared::Shared;
use super::state::Locked;
use super::upstream::Block;
use crate::sys;

/// On a busy device each free waits for the running kernels, so several should wait at once.
pub(super) const THREADS: usize = 8;
/// The most that a free gives back beyond its own size, since the driver cuts up larger blocks.
const DRIVER_BLOCK: usize = 2 << 20;

/// The pools that have slow frees. One may need the memory that another has cached.
static POOLS: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

pub(super) fn register(pool: &Arc<Shared>) {
    let is_live = |other: &Weak<Shared>| other.strong_count() > 0;
    sys::push_pruned(&mut POOLS.lock(), Arc::downgrade(pool), is_live);
}

/// The frees that a request waits for.
pub(super) struct PendingFrees {
    pub frees: Vec<Weak<()>>,
    /// The pool's [`ceiling`](Shared::ceiling) when they began.
    pub ceiling: usize,
}

impl Shared {
    /// Starts to free at least `bytes` of the cache, or all of it, and returns how many.
    pub(super) fn start_frees(self: &Arc<Self>, state: &mut Locked<'_>, bytes: usize) -> usize {
        let (mut frees, mut started) = (Vec::new(), 0);
        state.frees.retain(|free| free.strong_count() > 0);
        while started < bytes
            && let Some(block) = state.evict_largest()
        {
            let token = Arc::new(());
            state.frees.push(Arc::downgrade(&token));
            started += block.size;
            frees.push(Free {
                pool: self.clone(),
                under_way: Some((block, token)),
            });
        }
        state.freeing += started;
        if started > 0 {
            let run = |free: Free| self.free_threads.run(move || drop(free));
            MutexGuard::unlocked(state, || frees.into_iter().for_each(run));
        }
        started
    }

    /// Makes the device's pools free `bytes` in total, and returns their frees that are under way.
    /// Frees nothing unless that may make room for `size`. No pool may be locked.
    pub(super) fn start_frees_on_device(&self, bytes: usize, size: usize) -> PendingFrees {
        let pools = self.pools_of_device();
        let most_to_gain = |pool: &Arc<Self>| {
            let state = pool.state.lock();
            state.cached + state.freeing + state.unused_blocks() * DRIVER_BLOCK
        };
        // In this order, a free that ends meanwhile counts twice rather than not at all.
        let gain: usize = pools.iter().map(most_to_gain).sum();
        if self.free_memory() + gain < size {
            let (frees, ceiling) = (Vec::new(), 0);
            return PendingFrees { frees, ceiling };
        }
        let ceiling = self.ceiling();
        let (mut frees, mut freed) = (Vec::new(), 0);
        for pool in pools {
            let mut state = pool.state.lock();
            freed += state.freeing;
            freed += pool.start_frees(&mut state, bytes.saturating_sub(freed));
            frees.extend(state.frees.iter().cloned());
        }
        PendingFrees { frees, ceiling }
    }

    /// The most that this pool could have in use once all the device's caches are freed. No pool
    /// may be locked.
    pub(super) fn ceiling(&self) -> usize {
        // In this order, a free that ends meanwhile is left out rather than counted twice.
        let unused = self.free_memory();
        let share = |pool: Arc<Self>| {
            let state = pool.state.lock();
            let in_use = if ptr::eq(&*pool, self) {
                state.in_use
            } else {
                0
            };
            in_use + state.cached + state.freeing
        };
        unused + self.pools_of_device().into_iter().map(share).sum::<usize>()
    }

    /// A device that has failed has none.
    fn free_memory(&self) -> usize {
        let free = self
            .upstream
            .engine
            .slow_call(|driver| driver.free_memory());
        free.unwrap_or(0)
    }

    /// The pools of this pool's device, itself included.
    fn pools_of_device(&self) -> Vec<Arc<Self>> {
        let mut pools = Vec::from_iter(POOLS.lock().iter().filter_map(Weak::upgrade));
        pools.retain(|pool| Arc::ptr_eq(&pool.upstream.engine, &self.upstream.engine));
        pools
    }
}

/// Frees a block when it is dropped. If no thread can be started, the worker thus frees it itself.
struct Free {
    pool: Arc<Shared>,
    under_way: Option<(Block, Arc<()>)>,
}

impl Drop for Free {
    fn drop(&mut self) {
        let Some((block, token)) = self.under_way.take().filter(|_| !sys::is_forked()) else {
            return;
        };
        let size = block.size;
        self.pool.upstream.free(block, false);
        let mut state = self.pool.state.lock();
        state.freeing -= size;
        drop((token, state));
        for pool in self.pool.pools_of_device() {
            // Taking the lock ensures that the worker has either seen this free end, or is waiting
            // and gets the signal.
            let _state = pool.state.lock();
            pool.worker_wakeup.notify_one();
        }
    }
}
