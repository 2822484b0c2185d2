//! A bounded cache of device or pinned memory, so that steady work makes no allocating call.
//!
//! A [`PoolAllocation`] is decided at once: it fails if the memory that its owners still hold leaves no room
//! for it. Otherwise all that can be in its way is memory that was dropped earlier and that the
//! device is still using, so it waits for that and nothing else. The work on such memory was
//! queued before the claim, which is why the wait cannot be part of a deadlock.
//!
//! The exceptions are a CPU task and a routine's closure, whose own operation may be ahead of that
//! work. Their claims on buffers' memory are *impatient*: they fail where they would wait for
//! dropped memory, or behind a claim that does.
//!
//! Where a free waits for running kernels, a claim that needs one waits for those too. They are in
//! the driver's hands, so they wait for no claim.

mod claim;
mod hold_up;
mod keeper;
mod ledger;
mod reclaim;
mod slow_frees;
mod supply;

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

pub(crate) use claim::{Owner, PoolAllocation};
use keeper::Keeper;
use ledger::Ledger;
use reclaim::Reclaimers;
pub(crate) use reclaim::{Reclaim, Shortfall};
pub(crate) use supply::Kind;
use supply::{Block, Supply};

use crate::completion::Awaited;
use crate::error::{Error, Result};
use crate::runtime::{Engine, Family};
use crate::sys::{self, Workers};

/// How much of one kind of memory an open device holds, in bytes.
///
/// Sizes are rounded up, by an eighth at most, so that memory can be reused.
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

/// Dropping it frees the cache. Claims that outlive it are freed as they are released.
pub(crate) struct Pool(Arc<Shared>);

struct Shared {
    supply: Supply,
    limit: usize,
    /// Whether work in a backlog, and so behind a parent, can hold memory that claims wait for.
    is_for_buffers: bool,
    trim_after: Duration,
    ledger: Mutex<Ledger>,
    reclaimers: Reclaimers,
    keeper: Workers,
    keeper_bell: Condvar,
    freers: Workers,
}

impl Pool {
    /// For memory that is claimed only when nothing else holds its work up.
    pub(crate) fn new(engine: Arc<Engine>, kind: Kind, limit: usize, trim_after: Duration) -> Self {
        Self::with(Supply::new(engine, kind), limit, trim_after, false)
    }

    pub(crate) fn for_buffers(
        engine: Arc<Engine>,
        kind: Kind,
        limit: usize,
        trim_after: Duration,
    ) -> Self {
        Self::with(Supply::new(engine, kind), limit, trim_after, true)
    }

    fn with(supply: Supply, limit: usize, trim_after: Duration, is_for_buffers: bool) -> Self {
        let pool = Arc::new(Shared {
            supply,
            limit,
            is_for_buffers,
            trim_after,
            ledger: Mutex::default(),
            reclaimers: Reclaimers::default(),
            keeper: Workers::on_demand("hip-memory", 1),
            keeper_bell: Condvar::new(),
            freers: Workers::on_demand("hip-free", slow_frees::THREADS),
        });
        if pool.supply.has_slow_frees() {
            slow_frees::enrol(&pool);
        }
        Self(pool)
    }

    /// Frees device memory that no pool has, without waiting for a kernel. Slow.
    ///
    /// # Safety
    ///
    /// It came from `engine`'s driver, and only an abandoned copy may still use it.
    pub(crate) unsafe fn dispose(engine: &Arc<Engine>, address: usize, size: usize) {
        let supply = Supply::new(engine.clone(), Kind::Device);
        let block = Block { address, size };
        if !supply.is_unused(&block) {
            return;
        }
        if supply.has_slow_frees() {
            let pool = Self::with(supply, size, Duration::ZERO, false);
            pool.0.ledger.lock().store(block);
        } else {
            supply.free(block, false);
        }
    }

    /// Claims at least `bytes`, which is not zero. The memory may come later.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<Owner> {
        let pool = &self.0;
        let mut ledger = pool.ledger.lock();
        if bytes > pool.limit - ledger.owned {
            MutexGuard::unlocked(&mut ledger, || pool.reclaimers.run(None));
        }
        // Rounding up never costs a request the last of the room.
        let size = size_class(bytes).min(pool.limit - ledger.owned);
        if size < bytes {
            let (owned, limit) = (ledger.owned, pool.limit);
            let device = pool.supply.engine.info().id;
            return Err(Error::OutOfMemory {
                memory: pool.supply.kind.name(),
                requested: bytes,
                reason: format!("buffers already hold {owned} of the limit of {limit} on {device}"),
                unsent: Default::default(),
            });
        }
        if let Some(owner) = pool.allocate_cached(&mut ledger, size) {
            return Ok(owner);
        }
        let mut claim = PoolAllocation::pending(pool.clone(), size, ledger.commit(size));
        claim.is_impatient =
            pool.is_for_buffers && (Family::has_current() || Awaited::is_recording());
        let owner = Owner::new(claim);
        ledger.push_waiting(owner.allocation().clone());
        pool.call_keeper(ledger);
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

    /// Claims `bytes` if the cache has them. If not, it is stocked for next time.
    pub(crate) fn allocate_if_cached(&self, bytes: usize) -> Option<Owner> {
        let pool = &self.0;
        let size = size_class(bytes);
        let mut ledger = pool.ledger.lock();
        let owner = pool.allocate_cached(&mut ledger, size);
        if owner.is_none() && ledger.has_room(size, pool.limit) {
            ledger.wanted_spare = Some(size);
            pool.call_keeper(ledger);
        }
        owner
    }

    pub(crate) fn add_reclaimer(&self, reclaimer: Weak<dyn Reclaim>) {
        self.0.reclaimers.add(reclaimer);
    }

    pub(crate) fn usage(&self) -> PoolUsage {
        let ledger = self.0.ledger.lock();
        PoolUsage {
            in_use: ledger.lent,
            cached: ledger.cached + ledger.freeing,
            limit: self.0.limit,
        }
    }
}

impl Shared {
    fn allocate_cached(self: &Arc<Self>, ledger: &mut Ledger, size: usize) -> Option<Owner> {
        // Overtaking those who wait is harmless as long as it leaves room for them all.
        let spoken_for = ledger.lent.saturating_add(ledger.waiting_bytes);
        if spoken_for.saturating_add(size) > self.limit {
            return None;
        }
        let address = ledger.lend_cached(size)?;
        ledger.commit(size);
        Some(Owner::new(PoolAllocation::backed(
            self.clone(),
            size,
            address,
        )))
    }

    /// Has the keeper look at the ledger, starting it if need be.
    fn call_keeper(self: &Arc<Self>, mut ledger: MutexGuard<'_, Ledger>) {
        let is_running = std::mem::replace(&mut ledger.has_keeper, true);
        drop(ledger);
        if is_running {
            self.keeper_bell.notify_one();
        } else {
            let keeper = Keeper::new(self.clone());
            self.keeper.run(move || keeper.run());
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if sys::is_forked() {
            return;
        }
        let mut ledger = self.0.ledger.lock();
        ledger.is_closed = true;
        if ledger.cached > 0 {
            self.0.call_keeper(ledger);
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
