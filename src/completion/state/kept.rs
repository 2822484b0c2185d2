//! Resources that are given to an operation after it was queued.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::{Completion, DONE, KEEPS};

impl Completion {
    /// Keeps `resource` until the work has finished, and drops it before the work counts as done.
    /// Dropping it must be quick, and must not panic.
    pub(crate) fn keep(&self, resource: &Arc<dyn Any + Send + Sync>) {
        let mut waiters = self.waiters.lock();
        let mark = |state: u16| (state & DONE == 0).then_some(state | KEEPS);
        if self.state.fetch_update(AcqRel, Acquire, mark).is_ok() {
            let kept = &mut waiters.rare.get_or_insert_default().kept;
            kept.get_or_insert_default().0.push(resource.clone());
        }
    }

    /// Sets `bits`, and returns the state before. If they end the work, it first drops what is kept.
    #[inline]
    pub(super) fn release_and_set(&self, bits: u16) -> u16 {
        let obstacle = if bits & DONE == 0 { 0 } else { KEEPS };
        let set = |state: u16| (state & obstacle == 0).then_some(state | bits);
        loop {
            match self.state.fetch_update(AcqRel, Acquire, set) {
                Ok(before) => return before,
                Err(_) => self.release_kept(),
            }
        }
    }

    #[cold]
    fn release_kept(&self) {
        let mut waiters = self.waiters.lock();
        self.state.fetch_and(!KEEPS, Release);
        let kept = waiters.rare.as_mut().and_then(|rare| rare.kept.take());
        drop(waiters);
        drop(kept);
    }
}
