//! The streams whose operations are gathering, and when those have waited long enough.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::runtime::gathering::Gathering;

/// An unoptimised call takes about ten times as long.
const SLOWNESS: u32 = if cfg!(debug_assertions) { 10 } else { 1 };
/// How long operations wait for the next call.
const PATIENCE: Duration = Duration::from_micros(20).saturating_mul(SLOWNESS);
/// How long they wait in all, while calls keep coming.
const LONGEST_WAIT: Duration = Duration::from_micros(150).saturating_mul(SLOWNESS);
/// Each look takes some 5 µs, often of the caller's core. So the naps between them grow to this for
/// as long as programs end their runs by themselves.
const LONGEST_NAP: Duration = Duration::from_micros(120).saturating_mul(SLOWNESS);
/// The least time between two looks.
const TICK: Duration = Duration::from_micros(10).saturating_mul(SLOWNESS);

/// A stream with a backlog.
pub(crate) trait Drain: Send + Sync {
    /// Submits a share of the backlog, and passes the submit token on.
    fn drain(self: Arc<Self>);

    /// Where its token is parked, and the number of its newest operation.
    fn gathering(&self) -> (&Gathering, u64);
}

#[derive(Default)]
pub(super) struct Gatherers {
    streams: Vec<Gatherer>,
    looked_at: Option<Instant>,
    /// Since the last one that ended a run.
    looks_in_vain: u32,
}

struct Gatherer {
    stream: Arc<dyn Drain>,
    newest: LastChange,
    parkings: LastChange,
}

struct LastChange(u64, Instant);

impl LastChange {
    /// For how long it has had `value`.
    fn age(&mut self, value: u64, now: Instant) -> Duration {
        if self.0 != value {
            *self = Self(value, now);
        }
        now.saturating_duration_since(self.1)
    }
}

impl Gatherers {
    pub(super) fn is_empty(&self) -> bool {
        self.streams.is_empty()
    }

    /// How long to sleep until the next look.
    pub(super) fn nap(&self) -> Duration {
        (PATIENCE + (PATIENCE / 16).saturating_mul(self.looks_in_vain)).min(LONGEST_NAP)
    }

    pub(super) fn add(&mut self, stream: Arc<dyn Drain>) {
        let ((gathering, newest), now) = (stream.gathering(), Instant::now());
        self.streams.push(Gatherer {
            newest: LastChange(newest, now),
            parkings: LastChange(gathering.parkings(), now),
            stream,
        });
    }

    /// Gives `drain` each stream that has waited long enough, with its token. Returns those that
    /// have stopped gathering, which may be the last of their device.
    pub(super) fn look(&mut self, mut drain: impl FnMut(Arc<dyn Drain>)) -> Vec<Arc<dyn Drain>> {
        let now = Instant::now();
        if self.looked_at.is_some_and(|then| now < then + TICK) {
            return Vec::new();
        }
        self.looked_at = Some(now);
        self.looks_in_vain = self.looks_in_vain.saturating_add(1);
        let gone = self.streams.extract_if(.., |it| {
            let (gathering, newest) = it.stream.gathering();
            let is_quiet = it.newest.age(newest, now) >= PATIENCE;
            let is_late = it.parkings.age(gathering.parkings(), now) >= LONGEST_WAIT;
            if (is_quiet || is_late) && gathering.flush(newest) {
                self.looks_in_vain = 0;
                drain(it.stream.clone());
            }
            (is_quiet || is_late) && gathering.unwatch()
        });
        gone.map(|it| it.stream).collect()
    }
}
