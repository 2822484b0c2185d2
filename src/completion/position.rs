//! An operation's position on its stream.

use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// What finds out that a stream's operations have finished.
pub(crate) trait Poller: Any + Send + Sync {
    /// Notes that somebody waits for the operation with this number.
    fn demand(&self, number: u64);

    /// Lets go of the operations that wait for company. With `may_submit` this thread, which holds
    /// no lock, may take them to the driver.
    fn flush(&self, may_submit: bool);

    /// Completes the operations that have finished, after asking up to `queries` times whether the
    /// oldest has. Never waits.
    fn poll(&self, queries: usize);

    /// How long a future on this thread should poll for itself, if at all.
    fn self_check_time(&self, is_submitted: bool) -> Option<Duration>;

    /// Notes whether such a check has seen its operation finish.
    fn note_self_check(&self, has_succeeded: bool);
}

pub(crate) struct Position {
    /// Weak, since buffers remember their last uses for as long as they live.
    poller: Weak<dyn Poller>,
    /// The address of `poller`, which takes some arithmetic to get from it.
    stream_id: usize,
    /// Counts the stream's operations from 1. Set once, before any other thread can read it.
    number: AtomicU64,
}

impl Position {
    #[inline]
    pub(crate) fn new(poller: Weak<dyn Poller>) -> Self {
        Self {
            stream_id: poller.as_ptr().addr(),
            poller,
            number: AtomicU64::new(0),
        }
    }

    #[inline]
    pub(crate) fn number(&self) -> u64 {
        self.number.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set_number(&self, number: u64) {
        self.number.store(number, Relaxed);
    }

    /// Present for as long as the stream has work in flight.
    pub(crate) fn poller(&self) -> Option<Arc<dyn Poller>> {
        self.poller.upgrade()
    }

    /// Tells streams apart. The weak reference keeps the address from being reused.
    #[inline]
    pub(crate) fn stream_id(&self) -> usize {
        self.stream_id
    }
}
