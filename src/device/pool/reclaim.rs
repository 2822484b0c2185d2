//! Owners that keep memory only for speed, and give it up rather than let a request fail.

use std::sync::Weak;
use std::time::Instant;

use parking_lot::Mutex;

pub(crate) trait Reclaim: Send + Sync {
    /// Drops the memory that it can do without. Must be quick, and may not allocate from a pool.
    fn reclaim(&self, shortfall: Option<&Shortfall<'_>>);
}

/// The driver has no memory for a request that is within the pool's limit. Memory that is reclaimed
/// now is dropped after that request, so the request waits for it only if told to expect it.
pub(crate) struct Shortfall<'a> {
    pub(super) expect: &'a dyn Fn() -> Expectation,
    pub requested_at: Instant,
}

/// Keeps requests waiting until it is dropped.
pub(crate) type Expectation = Box<dyn Send + Sync>;

impl Shortfall<'_> {
    /// The result must be dropped without help from work that was queued since `requested_at`.
    pub(crate) fn expect_memory(&self) -> Expectation {
        (self.expect)()
    }
}

#[derive(Default)]
pub(super) struct Reclaimers(Mutex<Vec<Weak<dyn Reclaim>>>);

impl Reclaimers {
    pub(super) fn add(&self, reclaimer: Weak<dyn Reclaim>) {
        crate::sys::push_pruned(&mut self.0.lock(), reclaimer, |old| old.strong_count() > 0);
    }

    /// The pool must not be locked.
    pub(super) fn run(&self, shortfall: Option<&Shortfall<'_>>) {
        let all = Vec::from_iter(self.0.lock().iter().filter_map(Weak::upgrade));
        all.iter()
            .for_each(|reclaimer| reclaimer.reclaim(shortfall));
    }
}
