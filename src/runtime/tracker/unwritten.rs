//! The poison that scratch memory is born with.

use std::sync::Arc;

use crate::completion::Completion;
use crate::error::Error;

thread_local! {
    /// A thread's buffers share it, so that being born poisoned costs only a reference count that
    /// few other threads write.
    static FAILED_WRITE: Arc<Completion> = new_failed_write();
}

/// What a tracker has in place of the write that never was.
#[inline]
pub(super) fn failed_write() -> Arc<Completion> {
    (FAILED_WRITE.try_with(Arc::clone)).unwrap_or_else(|_| new_failed_write())
}

/// It has no future, and so is never reported as a lost error.
#[cold]
fn new_failed_write() -> Arc<Completion> {
    let write = Completion::new(None);
    write.finish(Err(Error::never_written()));
    Arc::new(write)
}
