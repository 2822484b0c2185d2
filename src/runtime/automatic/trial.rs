//! Finds out whether one execution of a run is short.
//!
//! The host's clock costs nothing, but also counts the time in queues and the time until somebody
//! looks. So the device's clock is read too wherever that is likely to matter.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::KnownRun;
use crate::backend::{Bound, RawStream};
use crate::runtime::KernelCode;
use crate::runtime::clock::Stamp;
use crate::runtime::reactor::Reactor;

/// Work on another stream can wait this much longer because operations share a fence.
pub(in crate::runtime) const LONGEST_SHARED_FENCE: Duration = Duration::from_millis(1);

pub(in crate::runtime) struct Trial {
    run: Arc<KnownRun>,
    /// Those of a miss, each once. Its time is an upper bound of theirs.
    kernels: Option<Vec<Weak<KernelCode>>>,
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

    pub(in crate::runtime) fn of_graph(run: Arc<KnownRun>, is_device_busy: bool) -> Box<Self> {
        Self::new(run, None, is_device_busy)
    }

    /// Unless it `is_measured`, it may find out no more than that the run is short.
    pub(in crate::runtime) fn of_miss(
        run: Arc<KnownRun>,
        kernels: Vec<Weak<KernelCode>>,
        is_measured: bool,
    ) -> Box<Self> {
        Self::new(run, Some(kernels), is_measured)
    }

    fn new(
        run: Arc<KnownRun>,
        kernels: Option<Vec<Weak<KernelCode>>>,
        is_measured: bool,
    ) -> Box<Self> {
        let uses_device_clock = is_measured || run.needs_device_clock();
        Box::new(Self {
            run,
            kernels,
            uses_device_clock,
            began: None,
            submitting: Duration::ZERO,
            stamps: SmallVec::new(),
        })
    }

    /// The run, if it is to leave as one of its own graphs.
    #[inline]
    pub(in crate::runtime) fn hit(&self) -> Option<&KnownRun> {
        self.kernels.is_none().then_some(&*self.run)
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
        self.submitting = self.elapsed().min(LONGEST_SHARED_FENCE);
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
        let is_short = |time: Duration| time < LONGEST_SHARED_FENCE + self.submitting;
        let on_host = self.elapsed();
        let on_device = match &self.stamps[..] {
            [start, end] if !is_short(on_host) || self.kernels.is_some() => {
                // SAFETY: the caller's promise.
                unsafe { start.time_until(end) }.ok()
            }
            _ => None,
        };
        let time = on_device.unwrap_or(on_host);
        self.run.note_host_clock(is_short(on_host));
        self.run.note_execution(is_short(time));
        if on_device.is_some() && self.kernels.is_some() || !is_short(time) {
            let kernels = self.kernels.as_ref().unwrap_or(&self.run.kernels).iter();
            (kernels.flat_map(Weak::upgrade)).for_each(|kernel| kernel.time_bound.note_run(time));
        }
    }
}
