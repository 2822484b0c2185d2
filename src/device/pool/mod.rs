//! A bounded cache of device or pinned memory, so that steady work makes no allocating call.
//!
//! A request is decided at once: it fails if the memory that still has owners leaves no room for
//! it. Otherwise only dropped memory that the device is still using can be in its way, and it waits
//! for that and nothing else. The work on such memory was queued before the request, so the wait
//! cannot be part of a deadlock.
//!
//! The exceptions are a CPU task and a routine's closure, whose own operation may be ahead of that
//! work. Their requests for buffers fail where they would wait for dropped memory, or behind a
//! request that does. So do other requests that such code turns out to need.
//!
//! Where a free waits for running kernels, a request that needs one waits for those too. The driver
//! already has those kernels, so they wait for no request.

mod allocation;
mod free_wait;
mod shared;
mod slow_frees;
mod state;
mod upstream;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

pub(crate) use allocation::{Owner, PoolAllocation};
use shared::Shared;
use state::{State, Waiter};
pub(crate) use upstream::Kind;
use upstream::{Block, Upstream};

use crate::completion::{Awaited, Completion};
use crate::error::{Error, Result};
use crate::runtime::{Arrival, Engine, NestedWork};
use crate::sys::{self, Workers};

/// How much of one kind of memory an open device holds, in bytes.
///
/// Sizes are rounded up so that memory can be reused: small ones to a multiple of 512 bytes, and
/// larger ones by an eighth at most.
///
/// See [`MemoryUsage`](crate::MemoryUsage) for an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolUsage {
    /// In buffers, dropped ones too while the device still uses them.
    pub in_use: usize,
    /// Kept for reuse, or on its way back to the driver.
    pub cached: usize,
    /// The most that the two may come to.
    pub limit: usize,
}

/// Dropping it frees the cache. Allocations that outlive it are freed as they are released.
pub(crate) struct Pool(Arc<Shared>);

impl Pool {
    /// A pool for memory that work allocates only once it is otherwise ready to run.
    pub(crate) fn new(engine: Arc<Engine>, kind: Kind, limit: usize, trim_after: Duration) -> Self {
        Self::with(Upstream::new(engine, kind), limit, trim_after, false)
    }

    pub(crate) fn for_buffers(
        engine: Arc<Engine>,
        kind: Kind,
        limit: usize,
        trim_after: Duration,
    ) -> Self {
        Self::with(Upstream::new(engine, kind), limit, trim_after, true)
    }

    fn with(upstream: Upstream, limit: usize, trim_after: Duration, is_for_buffers: bool) -> Self {
        let pool = Arc::new(Shared {
            upstream,
            limit,
            is_for_buffers,
            trim_after,
            state: Mutex::default(),
            worker: Workers::on_demand("hip-memory", 1),
            worker_wakeup: Condvar::new(),
            free_threads: Workers::on_demand("hip-free", slow_frees::THREADS),
        });
        if pool.upstream.has_slow_frees() {
            slow_frees::register(&pool);
        }
        Self(pool)
    }

    /// Frees device memory that no pool has, without waiting for a kernel. Slow.
    ///
    /// # Safety
    ///
    /// It came from `engine`'s driver, and only an abandoned copy may still use it.
    pub(crate) unsafe fn dispose(engine: &Arc<Engine>, address: usize, size: usize) {
        let upstream = Upstream::new(engine.clone(), Kind::Device);
        let block = Block { address, size };
        if !upstream.is_unused(&block) {
            return;
        }
        if upstream.has_slow_frees() {
            let pool = Self::with(upstream, size, Duration::ZERO, false);
            pool.0.state.lock().store(block);
        } else {
            upstream.free(block, false);
        }
    }

    /// Allocates at least `bytes`, which is not zero. The memory may come later.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<Owner> {
        let pool = &self.0;
        let mut state = pool.state.lock();
        // The size is not rounded up beyond the room that is left.
        let size = size_class(bytes).min(pool.limit - state.owned);
        if size < bytes {
            let (owned, limit) = (state.owned, pool.limit);
            let device = pool.upstream.engine.info().id;
            return Err(Error::OutOfMemory {
                memory: pool.upstream.kind.name(),
                requested: bytes,
                reason: format!("buffers already hold {owned} of the limit of {limit} on {device}"),
                unsent: Default::default(),
            });
        }
        if let Some(owner) = pool.allocate_cached(&mut state, size) {
            return Ok(owner);
        }
        let arrival = Arc::new(Completion::new(None));
        let owner = Owner::new(PoolAllocation::new(
            pool.clone(),
            size,
            0,
            Some(arrival.clone()),
        ));
        let waiter = Waiter {
            size,
            requested_at: state.commit(size),
            never_waits: pool.is_for_buffers
                && (NestedWork::has_current() || Awaited::is_recording()),
            arrival: arrival.clone(),
            recipient: Arc::downgrade(owner.allocation()) as _,
        };
        state.push_waiting(waiter);
        worker::wake(pool, state);
        if pool.is_for_buffers {
            Arrival::new(arrival, Arc::downgrade(owner.allocation()) as _).register();
        }
        Ok(owner)
    }

    /// Like [`allocate`](Self::allocate), but blocks until the memory has come.
    pub(crate) fn allocate_blocking(&self, bytes: usize) -> Result<Owner> {
        let memory = self.allocate(bytes)?;
        if let Some(arrival) = memory.allocation().arrival() {
            arrival.block_until(None);
            arrival.result()?;
        }
        Ok(memory)
    }

    /// Allocates `bytes` only if the cache has them. If not, the worker fills the cache for next
    /// time.
    pub(crate) fn allocate_if_cached(&self, bytes: usize) -> Option<Owner> {
        let pool = &self.0;
        let size = size_class(bytes);
        let mut state = pool.state.lock();
        let owner = pool.allocate_cached(&mut state, size);
        if owner.is_none() && state.has_room(size, pool.limit) {
            state.wanted_spare = Some(size);
            worker::wake(pool, state);
        }
        owner
    }

    pub(crate) fn usage(&self) -> PoolUsage {
        let state = self.0.state.lock();
        PoolUsage {
            in_use: state.in_use,
            cached: state.cached + state.freeing,
            limit: self.0.limit,
        }
    }
}

impl Shared {
    fn allocate_cached(self: &Arc<Self>, state: &mut State, size: usize) -> Option<Owner> {
        // Overtaking those who wait is harmless as long as it leaves room for them all.
        let reserved = state.in_use.saturating_add(state.waiting_bytes);
        if reserved.saturating_add(size) > self.limit {
            return None;
        }
        let address = state.take_cached(size)?;
        state.commit(size);
        Some(Owner::new(PoolAllocation::new(
            self.clone(),
            size,
            address,
            None,
        )))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if sys::is_forked() {
            return;
        }
        let mut state = self.0.state.lock();
        state.is_closed = true;
        if state.cached > 0 {
            worker::wake(&self.0, state);
        }
    }
}

/// Rounds up by an eighth at most, and large sizes to the driver's own granule.
fn size_class(bytes: usize) -> usize {
    const FINEST_STEP: usize = 512;
    const COARSEST_STEP: usize = 2 << 20;
    let step = (1_usize << bytes.ilog2() >> 3).clamp(FINEST_STEP, COARSEST_STEP);
    bytes.checked_next_multiple_of(step).unwrap_or(usize::MAX)
}

#[cfg(test)]
mod tests {
    use super::size_class;

    #[test]
    fn sizes_are_rounded_up_a_little() {
        let sizes = [1, 512, 513, 4097, 1 << 20, (1 << 20) + 1, (1 << 30) + 1];
        let expected = [512, 512, 1024, 4608, 1 << 20, 9 << 17, 513 << 21];
        assert_eq!(sizes.map(size_class), expected);
        assert_eq!(size_class(usize::MAX - 1), usize::MAX);
    }
}
