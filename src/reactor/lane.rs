//! One stream's operations, from their submission until they are retired.

use std::collections::{BTreeSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::polling::{Outlook, Tuning};
use super::{Completion, Polling, Reactor, Stage, Wakeups};
use crate::driver::{Bound, IdleStream, RawEvent, RawStream};
use crate::error::Result;

/// With more operations pending than this, the lane is run for throughput rather than latency.
const SHALLOW: u64 = 8;
/// After this many fruitless self-checks in a row, the lane's operations count as slow.
const MISSES_WHEN_SLOW: u8 = 2;
/// A slow lane's futures still check for themselves once in this many operations.
const RETRY_INTERVAL: u64 = 16;

/// What an operation holds until the device is done with it.
pub(crate) trait Retire: Send {
    fn queued_at(&self) -> Instant;
    fn kernel_name(&self) -> Option<&str>;
    /// Releases everything. Must be quick.
    fn retire(self: Box<Self>, has_succeeded: bool);
}

/// How to learn that an operation has finished.
pub(crate) enum Signal {
    /// Shared while another stream is told to wait for it, which keeps it from being reused.
    Event(Arc<RawEvent>),
    /// No event could be recorded, so the whole stream must drain.
    StreamIdle,
    /// It has finished, and so has everything before it.
    Finished,
}

pub(crate) struct InFlight {
    pub completion: Arc<Completion>,
    pub signal: Signal,
    /// How much of the driver's queue it takes up.
    pub weight: usize,
    pub resources: Box<dyn Retire>,
}

pub(crate) struct Lane {
    reactor: Arc<Reactor>,
    tuning: Tuning,
    warn_after: Duration,
    stream: OnceLock<RawStream>,
    fifo: Mutex<Fifo>,
    /// Held by the one thread that polls, so operations retire in order. Nobody waits for it.
    /// Inside is that thread's scratch space.
    retiring: Mutex<Vec<InFlight>>,
    load: AtomicUsize,
    // Numbers of operations: the last queued, the last retired, and the last awaited.
    queued: AtomicU64,
    retired: AtomicU64,
    demanded: AtomicU64,
    has_new_demand: AtomicBool,
    self_check_misses: AtomicU8,
}

#[derive(Default)]
struct Fifo {
    /// Consecutive operations, the oldest first.
    entries: VecDeque<InFlight>,
    /// How many have left `entries`.
    removed: u64,
    spare_events: Vec<Arc<RawEvent>>,
    is_watched: bool,
}

impl Lane {
    pub(crate) fn new(reactor: Arc<Reactor>, polling: Polling, warn_after: Duration) -> Arc<Self> {
        Arc::new(Self {
            reactor,
            tuning: polling.tuning(),
            warn_after,
            stream: OnceLock::new(),
            fifo: Mutex::default(),
            retiring: Mutex::default(),
            load: AtomicUsize::new(0),
            queued: AtomicU64::new(0),
            retired: AtomicU64::new(0),
            demanded: AtomicU64::new(0),
            has_new_demand: AtomicBool::new(false),
            self_check_misses: AtomicU8::new(0),
        })
    }

    pub(crate) fn reactor(&self) -> &Arc<Reactor> {
        &self.reactor
    }

    /// The driver's stream, if the lane has one or an idle one is to be had. One caller at a time.
    pub(crate) fn existing_stream(&self) -> Option<RawStream> {
        self.stream.get().copied().or_else(|| {
            let idle = self.reactor.streams.take()?;
            self.fifo.lock().spare_events = idle.events;
            Some(*self.stream.get_or_init(|| idle.stream))
        })
    }

    /// The driver's stream. Slow if there is none yet. One caller at a time.
    pub(crate) fn stream(&self, driver: &Bound<'_>) -> Result<RawStream> {
        match self.existing_stream() {
            Some(stream) => Ok(stream),
            None => {
                let stream = driver.create_stream()?;
                Ok(*self.stream.get_or_init(|| stream))
            }
        }
    }

    /// Marks the present end of `stream`, which is this lane's. After an error there is no mark.
    pub(crate) fn record(&self, driver: &Bound<'_>, stream: RawStream) -> Result<Arc<RawEvent>> {
        let spare = {
            let spares = &mut self.fifo.lock().spare_events;
            let unshared = spares.iter_mut().rposition(|e| Arc::get_mut(e).is_some());
            unshared.map(|index| spares.swap_remove(index))
        };
        let event = match spare {
            Some(event) => event,
            None => Arc::new(driver.create_event()?),
        };
        // SAFETY: the lane owns both handles.
        match unsafe { driver.record_event(*event, stream) } {
            Ok(()) => Ok(event),
            Err(error) => {
                self.recycle(event);
                Err(error)
            }
        }
    }

    pub(crate) fn recycle(&self, event: Arc<RawEvent>) {
        self.fifo.lock().spare_events.push(event);
    }

    pub(crate) fn note_queued(&self, number: u64) {
        self.queued.store(number, Relaxed);
    }

    /// Takes over the stream's next operation.
    pub(crate) fn push(self: &Arc<Self>, entry: InFlight) {
        self.load.fetch_add(entry.weight, Relaxed);
        self.reactor.load.fetch_add(entry.weight, SeqCst);
        let mut fifo = self.fifo.lock();
        fifo.entries.push_back(entry);
        let was_watched = std::mem::replace(&mut fifo.is_watched, true);
        drop(fifo);
        if !was_watched {
            self.reactor.inbox.post(self.clone(), self.is_awaited());
        }
    }

    /// The event of an operation that is in flight and has one.
    pub(crate) fn event_of(&self, number: u64) -> Option<Arc<RawEvent>> {
        let fifo = self.fifo.lock();
        let index = usize::try_from(number.checked_sub(fifo.removed + 1)?).ok()?;
        match &fifo.entries.get(index)?.signal {
            Signal::Event(event) => Some(event.clone()),
            Signal::StreamIdle | Signal::Finished => None,
        }
    }

    /// The weight of everything in flight.
    pub(crate) fn load(&self) -> usize {
        self.load.load(Relaxed)
    }

    pub(crate) fn newest(&self) -> Option<Arc<Completion>> {
        Some(self.fifo.lock().entries.back()?.completion.clone())
    }

    /// The operation at whose end half of those now in flight will be gone.
    pub(crate) fn halfway(&self) -> Option<Arc<Completion>> {
        let entries = &self.fifo.lock().entries;
        Some(entries.get(entries.len() / 2)?.completion.clone())
    }

    pub(crate) fn oldest_queued_at(&self) -> Option<Instant> {
        Some(self.fifo.lock().entries.front()?.resources.queued_at())
    }

    /// How many operations are queued and not retired.
    pub(crate) fn pending(&self) -> u64 {
        let retired = self.retired();
        self.queued.load(Relaxed).saturating_sub(retired)
    }

    /// Retires every operation that has finished, unless another thread is at it. Never waits.
    pub(crate) fn poll(&self) {
        let mut wakeups = Wakeups::default();
        let Some(mut finished) = self.retiring.try_lock() else {
            return;
        };
        let health = &self.reactor.health;
        let failure = health.check().err();
        let in_flight = self.fifo.lock().entries.len();
        let count = match failure {
            Some(_) => in_flight,
            None if in_flight == 0 || health.is_failing() => 0,
            None => self.count_finished(in_flight).unwrap_or_else(|error| {
                self.reactor.report_failure(error);
                0
            }),
        };
        if count == 0 {
            return;
        }

        self.remove_oldest(count, &mut finished);
        for entry in finished.drain(..) {
            if let Some(error) = &failure {
                entry.completion.fail(error.clone());
            }
            // Resources go first, so that whoever is woken finds its memory and permits free.
            // Releasing them can run a foreign waker, whose panic must not end the reactor.
            let has_succeeded = entry.completion.result().is_ok();
            drop(catch_unwind(AssertUnwindSafe(|| {
                entry.resources.retire(has_succeeded);
            })));
            self.retired.fetch_add(1, SeqCst);
            entry.completion.advance(Stage::Done, &mut wakeups);
        }
    }

    /// A stream runs in order, so a search finds the boundary with few queries. While nothing
    /// has finished it takes one.
    fn count_finished(&self, in_flight: usize) -> Result<usize> {
        let driver = self.reactor.context.enter()?;
        if !self.has_finished(&driver, 0)? {
            return Ok(0);
        }
        let (mut finished, mut at_most) = (1, in_flight);
        let mut guess = in_flight;
        while finished < at_most {
            if self.has_finished(&driver, guess - 1)? {
                finished = guess;
            } else {
                at_most = guess - 1;
            }
            guess = (finished + at_most).div_ceil(2);
        }
        Ok(finished)
    }

    /// Only for the thread that holds `retiring`, as no other removes entries.
    fn has_finished(&self, driver: &Bound<'_>, index: usize) -> Result<bool> {
        let event = match &self.fifo.lock().entries[index].signal {
            Signal::Finished => return Ok(true),
            Signal::Event(event) => Some(**event),
            Signal::StreamIdle => None,
        };
        match (event, self.stream.get()) {
            // SAFETY: the lane owns the event.
            (Some(event), _) => unsafe { driver.query_event(event) },
            // SAFETY: the lane owns the stream.
            (None, Some(&stream)) => unsafe { driver.query_stream(stream) },
            (None, None) => Ok(true),
        }
    }

    fn remove_oldest(&self, count: usize, removed: &mut Vec<InFlight>) {
        let fifo = &mut *self.fifo.lock();
        let mut weight = 0;
        for mut entry in fifo.entries.drain(..count) {
            weight += entry.weight;
            if let Signal::Event(event) = std::mem::replace(&mut entry.signal, Signal::Finished) {
                fifo.spare_events.push(event);
            }
            removed.push(entry);
        }
        fifo.removed += count as u64;
        self.load.fetch_sub(weight, Relaxed);
        self.reactor.load.fetch_sub(weight, SeqCst);
    }
}

/// What the reactor and self-checking futures need to decide when to poll.
impl Lane {
    /// Notes that somebody waits for operation `number`.
    pub(super) fn demand(&self, number: u64) {
        // The reactor reads `retired` before `demanded`, and this does the reverse, so one of the
        // two sees the other.
        if self.demanded.fetch_max(number, SeqCst) <= self.retired() {
            self.has_new_demand.store(true, SeqCst);
            self.reactor.inbox.ring();
        }
    }

    pub(super) fn take_new_demand(&self) -> bool {
        self.has_new_demand.load(Relaxed) && self.has_new_demand.swap(false, SeqCst)
    }

    pub(super) fn retired(&self) -> u64 {
        self.retired.load(SeqCst)
    }

    pub(super) fn is_awaited(&self) -> bool {
        self.retired() < self.demanded.load(SeqCst)
    }

    pub(super) fn unwatch_if_empty(&self) -> bool {
        let mut fifo = self.fifo.lock();
        fifo.is_watched = !fifo.entries.is_empty();
        !fifo.is_watched
    }

    pub(super) fn tuning(&self) -> &Tuning {
        &self.tuning
    }

    pub(super) fn warn_after(&self) -> Duration {
        self.warn_after
    }

    pub(super) fn pause(&self, waited: Duration) -> Duration {
        self.tuning.pause(&Outlook {
            waited,
            is_deep: self.pending() > SHALLOW,
            is_slow: self.is_slow(),
        })
    }

    pub(super) fn deserves_self_check(&self) -> bool {
        !self.tuning.self_check.is_zero()
            && self.pending() <= SHALLOW
            && (!self.is_slow() || self.retired() % RETRY_INTERVAL < self.pending())
    }

    pub(super) fn note_self_check(&self, has_found_it_done: bool) {
        let misses = self.self_check_misses.load(Relaxed).saturating_add(1);
        let misses = if has_found_it_done { 0 } else { misses };
        self.self_check_misses.store(misses, Relaxed);
    }

    fn is_slow(&self) -> bool {
        self.self_check_misses.load(Relaxed) >= MISSES_WHEN_SLOW
    }

    pub(super) fn collect_kernel_names(&self, names: &mut BTreeSet<String>) {
        let entries = &self.fifo.lock().entries;
        let kernels = entries.iter().filter_map(|e| e.resources.kernel_name());
        names.extend(kernels.map(str::to_owned));
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        // The reactor holds every lane that has work in flight, so this one's stream is idle.
        if let Some(stream) = self.stream.take() {
            let events = std::mem::take(&mut self.fifo.get_mut().spare_events);
            self.reactor
                .streams
                .give_back(IdleStream { stream, events });
        }
    }
}
