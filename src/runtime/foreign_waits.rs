//! A stream's waits for other libraries' work. Where one fails, nothing tells when that work ends,
//! so all that comes after it on the stream fails too.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::StreamState;
use crate::completion::{Completion, Place};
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
    /// For the turn's holder: whether `operation`, which is next, may run.
    #[inline]
    pub(super) fn verdict(&self, operation: &Completion) -> Result<()> {
        if !self.has_open.load(Relaxed) {
            return Ok(());
        }
        let number = operation.place.as_ref().map_or(0, Place::number);
        let mut open = self.open.lock();
        let mut earlier = open.iter().filter(|(last, _)| *last < number);
        earlier.try_for_each(|(_, wait)| wait.poison())?;
        open.retain(|(last, _)| *last >= number);
        self.has_open.store(!open.is_empty(), Relaxed);
        Ok(())
    }
}

impl StreamState {
    /// Makes every operation from now on need the success of a wait that was just queued here, or
    /// fail with its refusal.
    pub(crate) fn rely_on(&self, wait: Result<&Arc<Completion>, &Error>) {
        if crate::sys::is_forked() {
            return;
        }
        let wait = wait.cloned().unwrap_or_else(|refusal| {
            let refused = Completion::new(None);
            refused.fail_as(Some("foreign work".to_owned()), refusal.clone());
            Arc::new(refused)
        });
        let waits = &self.foreign_waits;
        let mut open = waits.open.lock();
        if !open.iter().any(|(_, earlier)| earlier.result().is_err()) {
            open.push((self.lane.attention.queued(), wait));
        }
        waits.has_open.store(true, Relaxed);
    }
}
