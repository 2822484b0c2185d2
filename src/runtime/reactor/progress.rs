//! How far a stream has come and who waits for it, which says when to poll it.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::time::Duration;

use parking_lot::Mutex;

use super::Polling;
use super::polling::{Outlook, SHALLOW, Tuning};

/// With more operations pending than this, the submitter will soon be waiting for room, even if no future is.
const CROWDED: u64 = 128;
/// After this many fruitless self-checks in a row, the stream's operations count as slow.
const MISSES_WHEN_SLOW: u8 = 2;
/// A slow stream's futures still check for themselves once in this many operations.
const RETRY_INTERVAL: u64 = 16;
const LONG_WAIT: Duration = Duration::from_millis(1);
/// Behind a run that has left as a graph, which is short as a rule, a self-check lasts this many times as long.
const SHORT_RUN_PATIENCE: u32 = 8;

/// On cache lines of its own, since the threads that write it are not the one that submits.
#[repr(align(128))]
pub(crate) struct Progress {
    tuning: Tuning,
    pub(crate) warn_after: Duration,
    // Numbers of operations: the last queued, the last retired, and the last awaited.
    queued: AtomicU64,
    retired: AtomicU64,
    demanded: AtomicU64,
    /// And the last of a run that has left as a graph.
    in_graph: AtomicU64,
    has_new_demand: AtomicBool,
    self_check_misses: AtomicU8,
    /// The reactor's last waits, the newest first.
    last_waits: Mutex<[Duration; 8]>,
}

impl Progress {
    pub(crate) fn new(polling: Polling, warn_after: Duration) -> Self {
        Self {
            tuning: polling.tuning(),
            warn_after,
            queued: AtomicU64::new(0),
            retired: AtomicU64::new(0),
            demanded: AtomicU64::new(0),
            in_graph: AtomicU64::new(0),
            has_new_demand: AtomicBool::new(false),
            self_check_misses: AtomicU8::new(0),
            last_waits: Mutex::default(),
        }
    }

    /// Gives out the next operation's number. One caller at a time.
    pub(crate) fn note_queued(&self) -> u64 {
        let number = self.queued() + 1;
        self.queued.store(number, Relaxed);
        number
    }

    pub(crate) fn queued(&self) -> u64 {
        self.queued.load(Relaxed)
    }

    pub(crate) fn note_retired(&self, count: u64) {
        self.retired.fetch_add(count, SeqCst);
    }

    pub(crate) fn retired(&self) -> u64 {
        self.retired.load(SeqCst)
    }

    /// How many operations are queued and not retired.
    pub(crate) fn pending(&self) -> u64 {
        let retired = self.retired();
        self.queued().saturating_sub(retired)
    }

    /// Notes that somebody waits for operation `number`. Returns whether nobody did for any before.
    pub(crate) fn note_demand(&self, number: u64) -> bool {
        // `is_awaited` reads `retired` before `demanded`, and this does the reverse, so one of the
        // two sees the other.
        let is_new = self.demanded.fetch_max(number, SeqCst) <= self.retired();
        if is_new {
            self.has_new_demand.store(true, SeqCst);
        }
        is_new
    }

    /// Whether somebody has waited for operation `number`, or for a later one.
    pub(crate) fn is_demanded(&self, number: u64) -> bool {
        self.demanded.load(Relaxed) >= number
    }

    /// Lets futures check for longer until that operation is retired. With 0, they do not.
    pub(crate) fn note_graph(&self, last_number: u64) {
        self.in_graph.store(last_number, Relaxed);
    }

    pub(crate) fn take_new_demand(&self) -> bool {
        self.has_new_demand.load(Relaxed) && self.has_new_demand.swap(false, SeqCst)
    }

    pub(crate) fn is_awaited(&self) -> bool {
        self.retired() < self.demanded.load(SeqCst) || self.pending() > CROWDED
    }

    pub(crate) fn note_wait(&self, waited: Duration) {
        let mut last_waits = self.last_waits.lock();
        last_waits.rotate_right(1);
        last_waits[0] = waited;
    }

    /// Whether its next operation will probably be waited for through many naps.
    #[inline]
    pub(crate) fn has_long_waits(&self) -> bool {
        self.is_slow()
            && self.last_waits.lock()[..2]
                .iter()
                .all(|&wait| wait >= LONG_WAIT)
    }

    /// How long the reactor leaves the stream alone, once somebody has waited that long for it.
    pub(super) fn pause(&self, waited: Duration) -> Duration {
        let waits = *self.last_waits.lock();
        self.tuning.pause(&Outlook {
            waited,
            pending: self.pending(),
            is_slow: self.is_slow(),
            recent_wait: waits[0].min(waits[1]),
            shortest_wait: waits.into_iter().min().unwrap_or_default(),
        })
    }

    /// `is_alone` says whether the stream has the device to itself.
    pub(crate) fn self_check_time(
        &self,
        is_submitted: bool,
        is_alone: impl FnOnce() -> bool,
    ) -> Option<Duration> {
        let (retired, pending) = (self.retired(), self.pending());
        let is_in_graph = self.in_graph.load(Relaxed) > retired && pending <= CROWDED;
        let time = match is_in_graph && is_alone() {
            true => self.tuning.self_check * SHORT_RUN_PATIENCE,
            false if is_submitted && pending <= SHALLOW => self.tuning.self_check,
            false => return None,
        };
        let is_promising = !self.is_slow() || retired % RETRY_INTERVAL < pending;
        Some(time).filter(|time| is_promising && !time.is_zero())
    }

    pub(crate) fn note_self_check(&self, has_found_it_done: bool) {
        let misses = self.self_check_misses.load(Relaxed).saturating_add(1);
        let misses = if has_found_it_done { 0 } else { misses };
        self.self_check_misses.store(misses, Relaxed);
    }

    fn is_slow(&self) -> bool {
        self.self_check_misses.load(Relaxed) >= MISSES_WHEN_SLOW
    }
}
