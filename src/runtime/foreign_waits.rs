//! A stream's waits for other libraries' work. Where one fails, nothing tells when that work ends,
//! so all that comes after it on the stream fails too.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::completion::Completion;
use crate::error::{Error, Result};

#[derive(Default)]
pub(super) struct ForeignWaits {
    /// Those not yet known to have succeeded, each with the number of the last operation that
    /// does not come after it.
    open: Mutex<Vec<(u64, Arc<Completion>)>>,
    /// The backlog's lock orders a store before the submission of any later operation.
    has_open: AtomicBool,
}

impl ForeignWaits {
    /// For the holder of the submit token: whether `operation`, which is next, may run.
    #[inline]
    pub(super) fn verdict(&self, operation: &Completion) -> Result<()> {
        if !self.has_open.load(Relaxed) {
            return Ok(());
        }
        let number = operation.number();
        let mut open = self.open.lock();
        let mut earlier = open.iter().filter(|(last, _)| *last < number);
        earlier.try_for_each(|(_, wait)| wait.poison())?;
        open.retain(|(last, _)| *last >= number);
        self.has_open.store(!open.is_empty(), Relaxed);
        Ok(())
    }

    /// Makes the operations after number `last` need the success of `wait`, or fail with its refusal.
    pub(super) fn add(&self, wait: Result<&Arc<Completion>, &Error>, last: impl FnOnce() -> u64) {
        let wait = wait.cloned().unwrap_or_else(|refusal| {
            let refused = Completion::new(None);
            refused.fail_as(Some("foreign work".to_owned()), refusal.clone());
            Arc::new(refused)
        });
        let mut open = self.open.lock();
        if !open.iter().any(|(_, earlier)| earlier.result().is_err()) {
            open.push((last(), wait));
        }
        self.has_open.store(true, Relaxed);
    }
}
