//! Owners that keep memory only for speed, and give it up rather than let a claim fail.

use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;

use super::Shared;

pub(crate) trait Reclaim: Send + Sync {
    /// Drops the owners that it can do without. Must be quick, and may not claim memory.
    fn reclaim(&self, shortfall: Option<&Shortfall<'_>>);
}

/// The driver has had no memory for a claim that was let in. What is reclaimed now was dropped after
/// that claim, which therefore waits for it only by an [`Expectation`].
pub(crate) struct Shortfall<'a> {
    pub(super) pool: &'a Arc<Shared>,
    pub requested_at: Instant,
}

impl Shortfall<'_> {
    /// It must be dropped without help from work that was queued since `requested_at`.
    pub(crate) fn expect_memory(&self) -> Expectation {
        self.pool.ledger.lock().expectations += 1;
        Expectation(self.pool.clone())
    }
}

/// Keeps claims waiting until it is dropped, and the loader has let go of what it had by then.
pub(crate) struct Expectation(Arc<Shared>);

impl Drop for Expectation {
    fn drop(&mut self) {
        let pool = self.0.clone();
        self.0.supply.engine.loader.run(move || {
            pool.ledger.lock().expectations -= 1;
            pool.keeper_bell.notify_one();
        });
    }
}

#[derive(Default)]
pub(super) struct Reclaimers(Mutex<Vec<Weak<dyn Reclaim>>>);

impl Reclaimers {
    pub(super) fn add(&self, reclaimer: Weak<dyn Reclaim>) {
        crate::sys::push_pruned(&mut self.0.lock(), reclaimer, |old| old.strong_count() > 0);
    }

    /// The pool's ledger must not be locked.
    pub(super) fn run(&self, shortfall: Option<&Shortfall<'_>>) {
        let all = Vec::from_iter(self.0.lock().iter().filter_map(Weak::upgrade));
        all.iter()
            .for_each(|reclaimer| reclaimer.reclaim(shortfall));
    }
}
