//! What a stream's recent launches say about its next one.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::backend::RawFunction;

/// Only the holder of the stream's turn uses it.
pub(crate) struct Habit {
    function: AtomicUsize,
    shortcut: AtomicUsize,
}

impl Habit {
    pub(super) fn new() -> Self {
        Self {
            function: AtomicUsize::new(0),
            shortcut: AtomicUsize::new(usize::MAX),
        }
    }

    /// Notes a launch. Returns whether the last one was of the same kernel.
    #[inline]
    pub(crate) fn note_launch(&self, function: RawFunction) -> bool {
        let repeats = self.function.load(Relaxed) == function.0;
        self.function.store(function.0, Relaxed);
        repeats
    }

    /// The index of the shortcut that it had last.
    #[inline]
    pub(crate) fn last_shortcut(&self) -> usize {
        self.shortcut.load(Relaxed)
    }

    #[inline]
    pub(crate) fn note_shortcut(&self, index: usize) {
        self.shortcut.store(index, Relaxed);
    }
}
