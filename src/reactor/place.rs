//! An operation's position on its stream.

use std::sync::{Arc, Weak};

use super::Lane;

pub(crate) struct Place {
    /// Weak, since buffers remember their last uses for as long as they live. A pending
    /// operation keeps its lane alive by other means.
    lane: Weak<Lane>,
    /// Counts the stream's operations from 1.
    pub number: u64,
}

impl Place {
    pub(crate) fn new(lane: &Arc<Lane>, number: u64) -> Self {
        Self {
            lane: Arc::downgrade(lane),
            number,
        }
    }

    pub(crate) fn lane(&self) -> Option<Arc<Lane>> {
        self.lane.upgrade()
    }

    /// Tells lanes apart. The weak reference keeps the address from being reused.
    pub(crate) fn lane_id(&self) -> usize {
        self.lane.as_ptr().addr()
    }
}
