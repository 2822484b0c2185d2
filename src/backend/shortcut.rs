//! Ready-made graphs that launch one kernel for less than a launch costs.
//!
//! A driver runs the launches of one graph one after the other, even on different streams. So a
//! stream has a shortcut to itself for as long as anything that went through it is in flight.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crossbeam_utils::CachePadded;

/// Says which of a device's shortcuts are in use.
pub(crate) struct Shortcuts {
    is_taken: Vec<CachePadded<AtomicBool>>,
    /// Where the next search starts, so that streams settle on different shortcuts.
    cursor: AtomicUsize,
}

/// The use of one shortcut, until this is dropped.
pub(crate) struct Shortcut {
    pub index: usize,
    is_taken: &'static AtomicBool,
}

impl Shortcuts {
    pub(crate) fn new(count: usize) -> Self {
        Self {
            is_taken: (0..count).map(|_| CachePadded::default()).collect(),
            cursor: AtomicUsize::new(0),
        }
    }

    /// A free one. That at `preferred` may be set up for the caller already.
    #[inline]
    pub(crate) fn claim(&'static self, preferred: usize) -> Option<Shortcut> {
        self.try_claim(preferred).or_else(|| self.search())
    }

    fn search(&'static self) -> Option<Shortcut> {
        // With all taken, a full search would cost each launch more than a shortcut saves.
        const TRIES: usize = 8;
        let mut indices = (0..TRIES).map(|_| self.cursor.fetch_add(1, Relaxed));
        indices.find_map(|index| self.try_claim(index.checked_rem(self.is_taken.len())?))
    }

    #[inline]
    fn try_claim(&'static self, index: usize) -> Option<Shortcut> {
        let is_taken = self.is_taken.get(index)?;
        (!is_taken.swap(true, Acquire)).then(|| Shortcut { index, is_taken })
    }
}

impl Drop for Shortcut {
    #[inline]
    fn drop(&mut self) {
        self.is_taken.store(false, Release);
    }
}
