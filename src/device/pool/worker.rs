//! The thread that makes a pool's slow calls. It runs while requests wait or memory is cached.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::MutexGuard;

use super::free_wait::{FreeWait, RETRY};
use super::shared::Shared;
use super::state::{Locked, State, answer_first, can_expect_memory, remove_abandoned};
use super::upstream::Block;
use crate::error::Error;

/// How many blocks are put in the cache after a miss.
const SPARES: usize = 8;

/// Makes the worker look at the pool's state, and starts it if it is not running.
pub(super) fn wake(pool: &Arc<Shared>, mut state: Locked<'_>) {
    let is_running = std::mem::replace(&mut state.has_worker, true);
    drop(state);
    if is_running {
        pool.worker_wakeup.notify_one();
    } else {
        let worker = Worker {
            pool: pool.clone(),
            has_finished: false,
        };
        pool.worker.run(move || worker.run());
    }
}

struct Worker {
    pool: Arc<Shared>,
    has_finished: bool,
}

impl Worker {
    fn run(mut self) {
        let pool = &self.pool;
        let mut state = pool.state.lock();
        let mut last_use = (state.clock, Instant::now());
        let mut wait = None::<FreeWait>;
        loop {
            if state.has_abandoned {
                remove_abandoned(&mut state);
                wait.iter_mut().for_each(FreeWait::restart_search);
                continue;
            }
            if !state.waiting.is_empty() {
                wait = pool.serve_first(&mut state, wait);
                continue;
            }
            if let Some(size) = state.wanted_spare.take() {
                pool.prefill(&mut state, size);
                continue;
            }
            state.must_shrink &= pool.has_large_cache(&state);
            if state.cached == 0 {
                break;
            }
            if state.clock != last_use.0 {
                last_use = (state.clock, Instant::now());
            }
            let until_idle = pool.trim_after.saturating_sub(last_use.1.elapsed());
            if !until_idle.is_zero() && !state.is_closed && !state.must_shrink {
                pool.worker_wakeup.wait_for(&mut state, until_idle);
            } else if !pool.evict(&mut state, true) && state.waiting.is_empty() {
                pool.worker_wakeup.wait_for(&mut state, RETRY);
            }
        }
        state.has_worker = false;
        drop(state);
        self.has_finished = true;
    }
}

impl Drop for Worker {
    /// Fails the requests of a worker that never started, or panicked.
    fn drop(&mut self) {
        if self.has_finished || crate::sys::is_forked() {
            return;
        }
        let mut state = self.pool.state.lock();
        while !state.waiting.is_empty() {
            answer_first(&mut state, Err(Error::ThreadLost));
        }
        state.has_worker = false;
    }
}

impl Shared {
    /// Takes one step toward answering the request that has waited longest. Takes and returns the
    /// slow frees that have been started for it.
    fn serve_first(
        self: &Arc<Self>,
        state: &mut Locked<'_>,
        wait: Option<FreeWait>,
    ) -> Option<FreeWait> {
        let size = state.waiting[0].size;
        let mut wait = wait.filter(|it| it.is_for(&state.waiting[0]));
        if let Some(address) = state.take_cached(size) {
            answer_first(state, Ok(address));
            return None;
        }
        if let Some(pending) = wait.as_mut().filter(|it| it.is_pending()) {
            self.serve_others(state, pending);
            return wait;
        }
        if size > self.limit - state.in_use {
            debug_assert!(can_expect_memory(state), "the request was let in for that");
            self.await_dropped_memory(state);
            return None;
        }
        let has_slow_frees = self.upstream.has_slow_frees();
        if !state.has_room(size, self.limit) {
            if has_slow_frees {
                return Some(self.free_within_limit(state, wait));
            }
            self.evict(state, false);
            return None;
        }
        // Other users of the device need memory too, so a large cache shrinks on each miss.
        if self.has_large_cache(state) {
            state.must_shrink = has_slow_frees;
            if !has_slow_frees && self.evict(state, true) {
                return None;
            }
        }

        match self.allocate_block(state, size) {
            Err(refusal @ Error::OutOfMemory { .. }) if has_slow_frees => {
                return self.free_on_device(state, wait, refusal);
            }
            Err(refusal @ Error::OutOfMemory { .. }) => self.handle_shortage(state, refusal),
            answer => answer_first(state, answer),
        }
        None
    }

    /// The driver has no memory for the first request, on a backend whose frees are not slow.
    fn handle_shortage(self: &Arc<Self>, state: &mut Locked<'_>, refusal: Error) {
        let size = state.waiting[0].size;
        if let Some(address) = state.take_cached(size) {
            answer_first(state, Ok(address));
        } else if state.cached > 0 {
            while self.evict(state, false) {}
        } else if can_expect_memory(state) {
            self.await_dropped_memory(state);
        } else {
            answer_first(state, Err(refusal));
        }
    }

    fn has_large_cache(&self, state: &State) -> bool {
        state.cached > self.limit / 4
    }

    fn prefill(&self, state: &mut Locked<'_>, size: usize) {
        for _ in 0..SPARES {
            if !state.has_room(size, self.limit) {
                break;
            }
            let Ok(address) = self.allocate_block(state, size) else {
                break;
            };
            state.in_use -= size;
            state.store(Block { address, size });
        }
        state.wanted_spare = None;
        state.tick();
    }

    /// Frees one cached block, or starts to, and returns whether it did.
    fn evict(self: &Arc<Self>, state: &mut Locked<'_>, can_wait: bool) -> bool {
        // One slow free at a time, so that a kernel that starts now keeps only one block from use.
        if can_wait && (state.freeing > 0 || !self.upstream.is_quiet()) {
            return false;
        }
        if self.upstream.has_slow_frees() {
            return self.start_frees(state, 1) > 0;
        }
        let Some(block) = state.evict_largest() else {
            return false;
        };
        match MutexGuard::unlocked(state, || self.upstream.free(block, can_wait)) {
            Some(kept) => {
                state.store(kept);
                false
            }
            None => true,
        }
    }
}
