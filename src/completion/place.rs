//! An operation's position on its stream.

use crate::runtime::reactor::InFlightQueue;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use super::Completion;

pub(crate) struct Place {
    /// Weak, since buffers remember their last uses for as long as they live. A pending
    /// operation keeps its lane alive by other means.
    lane: Weak<InFlightQueue>,
    /// Counts the stream's operations from 1. Set once, before any other thread has the place.
    number: AtomicU64,
}

impl Place {
    #[inline]
    pub(crate) fn new(lane: &Arc<InFlightQueue>) -> Self {
        Self {
            lane: Arc::downgrade(lane),
            number: AtomicU64::new(0),
        }
    }

    #[inline]
    pub(crate) fn number(&self) -> u64 {
        self.number.load(Relaxed)
    }

    pub(crate) fn set_number(&self, number: u64) {
        self.number.store(number, Relaxed);
    }

    pub(crate) fn lane(&self) -> Option<Arc<InFlightQueue>> {
        self.lane.upgrade()
    }

    /// Tells lanes apart. The weak reference keeps the address from being reused.
    #[inline]
    pub(crate) fn stream_id(&self) -> usize {
        self.lane.as_ptr().addr()
    }
}

impl Completion {
    #[inline]
    pub(crate) fn stream_id(&self) -> Option<usize> {
        self.place.as_ref().map(Place::stream_id)
    }
}
