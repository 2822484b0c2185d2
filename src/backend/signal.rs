//! Words in pinned memory that a stream can raise. Reading one is cheaper than asking the driver.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

const FREE: u32 = 0;
const TAKEN: u32 = 1;

/// Only a hint: the driver still has to say that the work has finished, and without a fault.
pub(crate) struct Signal(&'static AtomicU32);

impl Signal {
    /// What the stream writes.
    pub(super) const RAISED: u32 = 2;

    /// One of `words`, which were zero at first, unless all are in use.
    pub(super) fn take(words: &'static [AtomicU32]) -> Option<Self> {
        let take = |word: &&AtomicU32| word.compare_exchange(FREE, TAKEN, Relaxed, Relaxed).is_ok();
        words.iter().find(take).map(Self)
    }

    pub(super) fn address(&self) -> usize {
        self.0.as_ptr().expose_provenance()
    }

    #[inline]
    pub(crate) fn is_raised(&self) -> bool {
        self.0.load(Relaxed) != TAKEN
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        self.0.store(FREE, Relaxed);
    }
}
