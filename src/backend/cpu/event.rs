//! An event: a place in a stream, and for a timing event the time at which it was reached.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;

use super::execution::{Point, Work};

#[derive(Default)]
pub(super) struct Event {
    /// Where it was last recorded.
    pub point: Mutex<Option<Point>>,
    /// Each record gets a cell of its own, since an earlier record may be reached after a later
    /// one.
    time: Option<Mutex<Arc<OnceLock<Instant>>>>,
}

impl Event {
    pub(super) fn with_timing() -> Self {
        Self {
            point: Mutex::default(),
            time: Some(Mutex::default()),
        }
    }

    /// The work that takes the time of a new record, if this is a timing event.
    pub(super) fn new_stamp(&self) -> Option<Work> {
        let mut time = self.time.as_ref()?.lock();
        *time = Arc::default();
        Some(Work::Stamp(time.clone()))
    }

    /// None unless both are timing events that have been reached.
    pub(super) fn seconds_until(&self, other: &Self) -> Option<f64> {
        let (from, to) = (self.time()?, other.time()?);
        // One of the two saturates at zero.
        Some((to - from).as_secs_f64() - (from - to).as_secs_f64())
    }

    fn time(&self) -> Option<Instant> {
        self.time.as_ref()?.lock().get().copied()
    }
}
