//! The poison that scratch memory is born with.

use std::sync::{Arc, LazyLock};

use crate::completion::Completion;
use crate::error::Error;

/// All buffers share it, so that being born poisoned costs only a reference count. It has no
/// future, and so is never reported as a lost error.
static FAILED_WRITE: LazyLock<Arc<Completion>> = LazyLock::new(|| {
    let write = Completion::new(None);
    write.finish(Err(Error::NeverWritten.into_poison(Some("scratch"))));
    Arc::new(write)
});

/// What a tracker has in place of the write that never was.
#[inline]
pub(super) fn failed_write() -> Arc<Completion> {
    FAILED_WRITE.clone()
}
