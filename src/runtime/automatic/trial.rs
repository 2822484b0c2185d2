//! Finds out whether one execution of a run is short.
//!
//! The host's clock costs nothing, but also counts the time in queues and the time until somebody
//! looks. So the device's clock is read too wherever that is likely to matter.

use std::sync::Arc;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::KnownRun;
use crate::backend::{Bound, RawStream};
use crate::runtime::clock::Stamp;
use crate::runtime::reactor::Reactor;

/// Work on another stream can wait this much longer because of a graph.
const LIMIT: Duration = Duration::from_millis(1);

pub(in crate::runtime) struct Trial {
    run: Arc<KnownRun>,
    is_hit: bool,
    uses_device_clock: bool,
    /// When the driver was about to get the run.
    began: Option<Instant>,
    /// How long that took, up to the limit. The device may have been waiting for the host meanwhile.
    submitting: Duration,
    stamps: SmallVec<[Stamp; 2]>,
}

impl Trial {
    /// How many entries of the driver's queue it takes up, at most.
    pub(in crate::runtime) const WEIGHT: usize = 2;

    /// With `is_hit`, the run is to leave as one of its own graphs.
    pub(in crate::runtime) fn new(
        run: Arc<KnownRun>,
        is_hit: bool,
        is_device_busy: bool,
    ) -> Box<Self> {
        Box::new(Self {
            uses_device_clock: is_device_busy || run.needs_device_clock(),
            run,
            is_hit,
            began: None,
            submitting: Duration::ZERO,
            stamps: SmallVec::new(),
        })
    }

    /// The run, if it is to leave as one of its own graphs.
    #[inline]
    pub(in crate::runtime) fn hit(&self) -> Option<&KnownRun> {
        self.is_hit.then_some(&*self.run)
    }

    /// For just before the driver gets the run's first operation. Later calls do nothing.
    ///
    /// # Safety
    ///
    /// `reactor`, `driver` and `stream` are one device's.
    pub(in crate::runtime) unsafe fn begin(
        &mut self,
        reactor: &Arc<Reactor>,
        target: (&Bound<'_>, RawStream),
    ) {
        if self.began.is_none() {
            self.began = Some(Instant::now());
            // Making an event here could take long.
            self.uses_device_clock &= !reactor.timing_events.is_low();
            // SAFETY: the caller's promise.
            unsafe { self.stamp(reactor, target) };
        }
    }

    /// For just after the driver has got the last one.
    ///
    /// # Safety
    ///
    /// As for [`begin`](Self::begin).
    pub(in crate::runtime) unsafe fn end(
        &mut self,
        reactor: &Arc<Reactor>,
        target: (&Bound<'_>, RawStream),
    ) {
        // SAFETY: the caller's promise.
        unsafe { self.stamp(reactor, target) };
        self.submitting = self.elapsed().min(LIMIT);
    }

    /// # Safety
    ///
    /// As for [`begin`](Self::begin).
    unsafe fn stamp(&mut self, reactor: &Arc<Reactor>, (driver, stream): (&Bound<'_>, RawStream)) {
        if self.uses_device_clock {
            // SAFETY: the caller's promise.
            (self.stamps).extend(unsafe { Stamp::record(reactor, driver, stream) });
        }
    }

    fn elapsed(&self) -> Duration {
        self.began.map_or(Duration::MAX, |began| began.elapsed())
    }

    /// An execution whose length is unknown counts as long.
    ///
    /// # Safety
    ///
    /// The stream has passed the run's end.
    pub(in crate::runtime) unsafe fn conclude(&self) {
        let is_short = |time: Duration| time < LIMIT + self.submitting;
        let is_plainly_short = is_short(self.elapsed());
        let on_device = || match &self.stamps[..] {
            // SAFETY: the caller's promise.
            [start, end] => unsafe { start.time_until(end) }.ok(),
            _ => None,
        };
        self.run.note_host_clock(is_plainly_short);
        (self.run).note_execution(is_plainly_short || on_device().is_some_and(is_short));
    }
}
