//! Words in pinned memory that a stream can raise. Reading one is cheaper than asking the driver.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Pattern, Step};

const FREE: u32 = 0;
/// Level 0. Each further level is one more.
const TAKEN: u32 = 1;

/// After a fault it stays as it is, so whoever waits for it must also ask the driver now and then.
pub(crate) struct Signal(&'static AtomicU32);

/// One level of a [`Signal`]. It means something only until that is lowered or dropped.
#[derive(Clone, Copy)]
pub(crate) struct Level(&'static AtomicU32, u32);

impl Signal {
    /// One of `words`, which were zero at first, unless all are in use.
    pub(super) fn take(words: &'static [AtomicU32]) -> Option<Self> {
        let take = |word: &&AtomicU32| word.compare_exchange(FREE, TAKEN, Relaxed, Relaxed).is_ok();
        words.iter().find(take).map(Self)
    }

    /// The address that a stream writes to raise it to `level`, and the value.
    pub(super) fn write_of(&self, level: u32) -> (usize, u32) {
        (self.0.as_ptr().expose_provenance(), TAKEN + level)
    }

    /// The step of a graph that raises it to `level`.
    #[inline]
    pub(crate) fn step_to(&self, level: u32) -> Step<'static> {
        let (address, value) = self.write_of(level);
        Step::Fill {
            address,
            pattern: Pattern::U32(value),
            count: 1,
        }
    }

    /// For when no write of it is pending.
    pub(crate) fn lower(&self) {
        self.0.store(TAKEN, Release);
    }

    #[inline]
    pub(crate) fn level(&self, level: u32) -> Level {
        Level(self.0, TAKEN + level)
    }
}

impl Level {
    #[inline]
    pub(crate) fn is_reached(self) -> bool {
        self.0.load(Acquire) >= self.1
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        self.0.store(FREE, Relaxed);
    }
}
