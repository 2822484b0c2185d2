//! Reads a device's clock through timing events, and sets it against the host's.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::lease::StreamLease;
use super::reactor::Reactor;
use crate::backend::{Bound, Priority, RawEvent, RawStream};
use crate::error::Result;

/// Drivers give differences with 24 bits, and the two clocks drift, so an anchor is soon replaced.
const ANCHOR_LIFE: Duration = Duration::from_millis(500);

pub(crate) struct Clock {
    /// Has an idle stream, for anchors. Used under `anchor`'s lock.
    lease: Arc<StreamLease>,
    is_in_use: AtomicBool,
    anchor: Mutex<Option<Arc<Anchor>>>,
}

/// The time that a stream takes over some work.
pub(super) struct Interval {
    /// When the work was about to go to the driver.
    pub recorded: Instant,
    anchor: Arc<Anchor>,
    stamps: [Stamp; 2],
    on_host: OnceLock<Option<[Instant; 2]>>,
}

/// A moment that is known on both clocks.
struct Anchor {
    stamp: Stamp,
    /// Never later than the truth. It moves on whenever an operation shows that it is too early.
    on_host: Mutex<Instant>,
}

/// A recorded timing event.
pub(super) struct Stamp {
    event: Arc<RawEvent>,
    reactor: Arc<Reactor>,
}

impl Clock {
    pub(super) fn new(reactor: &Arc<Reactor>) -> Self {
        let lease = StreamLease::new(reactor.clone(), Priority::Normal);
        // Later there may be none left.
        lease.stream_or_idle();
        Self {
            lease,
            is_in_use: AtomicBool::new(false),
            anchor: Mutex::default(),
        }
    }

    pub(super) fn is_in_use(&self) -> bool {
        self.is_in_use.load(Relaxed)
    }

    /// Whether [`measure`](Self::measure) may have to create a stream.
    pub(super) fn may_stall(&self) -> bool {
        !self.is_in_use()
    }

    /// Calls `submit` between two stamps, and also if they fail.
    ///
    /// # Safety
    ///
    /// `driver` and `stream` are this device's.
    pub(super) unsafe fn measure<T>(
        &self,
        driver: &Bound<'_>,
        stream: RawStream,
        submit: impl FnOnce() -> T,
    ) -> (T, Result<Interval>) {
        // SAFETY: the caller's promise.
        let stamp = || unsafe { Stamp::record(&self.lease.reactor, driver, stream) };
        let start = (self.anchor(driver)).and_then(|anchor| Ok((anchor, Instant::now(), stamp()?)));
        let outcome = submit();
        let interval = start.and_then(|(anchor, recorded, start)| {
            Ok(Interval {
                recorded,
                anchor,
                stamps: [start, stamp()?],
                on_host: OnceLock::new(),
            })
        });
        (outcome, interval)
    }

    /// A recent anchor. `driver` is this device's.
    fn anchor(&self, driver: &Bound<'_>) -> Result<Arc<Anchor>> {
        let mut anchor = self.anchor.lock();
        let is_fresh = |anchor: &&Arc<Anchor>| anchor.on_host.lock().elapsed() < ANCHOR_LIFE;
        if let Some(fresh) = anchor.as_ref().filter(is_fresh) {
            return Ok(fresh.clone());
        }
        let stream = self.lease.stream_or_new(driver)?;
        self.is_in_use.store(true, Relaxed);
        let on_host = Mutex::new(Instant::now());
        // SAFETY: the lease owns the stream.
        let stamp = unsafe { Stamp::record(&self.lease.reactor, driver, stream) }?;
        Ok(anchor.insert(Arc::new(Anchor { stamp, on_host })).clone())
    }
}

impl Stamp {
    /// Notes the time at which `stream` gets to its present end.
    ///
    /// # Safety
    ///
    /// `reactor`, `driver` and `stream` are one device's.
    pub(super) unsafe fn record(
        reactor: &Arc<Reactor>,
        driver: &Bound<'_>,
        stream: RawStream,
    ) -> Result<Self> {
        let (event, reactor) = (reactor.timing_events.take(driver)?, reactor.clone());
        let stamp = Self { event, reactor };
        // SAFETY: the stamp owns the event. The caller answers for the stream.
        unsafe { driver.record_event(*stamp.event, stream) }?;
        Ok(stamp)
    }

    /// # Safety
    ///
    /// Both are of one device, and have been reached.
    pub(super) unsafe fn time_until(&self, end: &Self) -> Result<Duration> {
        let driver = self.reactor.context.enter()?;
        // SAFETY: the caller's promise, and stamps own their events.
        let seconds = unsafe { driver.seconds_between(*self.event, *end.event) }?;
        Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
    }
}

impl Interval {
    /// Its start and end by the host's clock. Only once the stream has passed it, or has failed.
    pub(super) fn on_host(&self) -> Option<[Instant; 2]> {
        let health = &self.anchor.stamp.reactor.health;
        let place = || self.anchor.place(&self.stamps, self.recorded).ok();
        *self
            .on_host
            .get_or_init(|| (!health.is_failing()).then(place)?)
    }
}

impl Anchor {
    /// The host's times for two stamps that were recorded after `recorded`, and are both reached.
    fn place(&self, [start, end]: &[Stamp; 2], recorded: Instant) -> Result<[Instant; 2]> {
        let driver = self.stamp.reactor.context.enter()?;
        let seconds = |from: &Stamp, to: &Stamp| {
            // SAFETY: stamps own their events, and each pair below is known to be reached.
            unsafe { driver.seconds_between(*from.event, *to.event) }
        };
        let span = |seconds: f64| Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let duration = span(seconds(start, end)?);

        // SAFETY: the stamp owns its event.
        let started = if unsafe { driver.query_event(*self.stamp.event) }? {
            let offset = seconds(&self.stamp, start)?;
            let mut on_host = self.on_host.lock();
            let estimate = (*on_host + span(offset)).checked_sub(span(-offset));
            let estimate = estimate.unwrap_or(recorded);
            *on_host += recorded.saturating_duration_since(estimate);
            estimate
        } else {
            recorded
        };
        let latest = Instant::now().checked_sub(duration).unwrap_or(recorded);
        let started = started.min(latest).max(recorded);
        Ok([started, started + duration])
    }
}

impl Drop for Stamp {
    fn drop(&mut self) {
        self.reactor.timing_events.give_back([self.event.clone()]);
    }
}
