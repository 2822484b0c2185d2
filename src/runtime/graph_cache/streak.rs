//! Tells whether one stream has a device's launches to itself.
//!
//! Threads that launch at the same time slow each other down more with graphs than without.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// How many launches in a row a stream must have made.
pub(super) const LENGTH: usize = 4;
/// A stream's id is an address, whose lowest bits are free for the count.
const COUNT: usize = align_of::<usize>() - 1;

/// The stream that launched last, and how many times. A lost update only changes a heuristic.
#[derive(Default)]
pub(super) struct Streak(AtomicUsize);

impl Streak {
    /// Notes a launch on `stream`, and returns whether the last few were all on it too.
    #[inline]
    pub(super) fn note_launch(&self, stream: usize) -> bool {
        let last = self.0.load(Relaxed);
        let count = if last & !COUNT == stream {
            last & COUNT
        } else {
            0
        };
        if count < LENGTH {
            self.0.store(stream | (count + 1), Relaxed);
        }
        count == LENGTH
    }
}
