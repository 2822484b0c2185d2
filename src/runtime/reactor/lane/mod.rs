//! One stream's operations, from their submission until they are retired.

mod leasing;
mod retiring;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::attention::Attention;
use super::habit::Habit;
use super::{Completion, InFlight, Polling, Reactor, Signal, Wakeups};
use crate::backend::{Bound, Priority, RawEvent, RawStream, Shortcut, take_unshared};
use crate::error::Result;

pub(crate) struct InFlightQueue {
    reactor: Arc<Reactor>,
    pub attention: Attention,
    pub habit: CachePadded<Habit>,
    pub priority: Priority,
    keeps_stream: AtomicBool,
    fifo: Mutex<Fifo>,
    /// Held by the one thread that polls, so operations retire in order. Nobody waits for it.
    /// Inside is that thread's scratch space.
    retiring: Mutex<Vec<InFlight>>,
    /// The weight of the entries. Changes under their lock.
    load: AtomicUsize,
}

#[derive(Default)]
struct Fifo {
    /// Consecutive operations, the oldest first.
    entries: VecDeque<InFlight>,
    /// How many have left `entries`.
    removed: u64,
    stream: Option<RawStream>,
    is_lease_paused: bool,
    spare_events: Vec<Arc<RawEvent>>,
    is_watched: bool,
    /// One that some of the entries went through.
    shortcut: Option<Shortcut>,
}

impl InFlightQueue {
    pub(crate) fn new(
        reactor: Arc<Reactor>,
        priority: Priority,
        polling: Polling,
        warn_after: Duration,
    ) -> Arc<Self> {
        Arc::new(Self {
            reactor,
            attention: Attention::new(polling, warn_after),
            habit: Habit::new().into(),
            priority,
            keeps_stream: AtomicBool::new(false),
            fifo: Mutex::default(),
            retiring: Mutex::default(),
            load: AtomicUsize::new(0),
        })
    }

    /// A lane that only lends its stream and events to the library itself.
    pub(crate) fn unwatched(reactor: Arc<Reactor>) -> Arc<Self> {
        Self::new(reactor, Priority::Normal, Polling::LowCpu, Duration::MAX)
    }

    pub(crate) fn reactor(&self) -> &Arc<Reactor> {
        &self.reactor
    }

    /// Marks the present end of `stream`, which is this lane's. After an error there is no mark.
    pub(crate) fn record(&self, driver: &Bound<'_>, stream: RawStream) -> Result<Arc<RawEvent>> {
        let spare = take_unshared(&mut self.fifo.lock().spare_events);
        let event = spare.map_or_else(|| self.reactor.events.take(driver), Ok)?;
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

    /// For the turn's holder, who must pass it to [`push_all`](Self::push_all): the shortcut
    /// that the stream has in flight.
    #[inline]
    pub(crate) fn take_shortcut(&self) -> Option<Shortcut> {
        self.fifo.lock().shortcut.take()
    }

    /// Takes over the stream's next operation.
    pub(crate) fn push(self: &Arc<Self>, entry: InFlight) {
        self.push_all(std::iter::empty(), entry, None);
    }

    /// Takes over operations that end with `entry`, and have no weight or event of their own. It
    /// keeps `shortcut` for as long as they may need it.
    #[inline]
    pub(crate) fn push_all(
        self: &Arc<Self>,
        before: impl Iterator<Item = InFlight>,
        entry: InFlight,
        shortcut: Option<Shortcut>,
    ) {
        self.reactor.load.fetch_add(entry.weight, SeqCst);
        let mut fifo = self.fifo.lock();
        before.for_each(|earlier| fifo.entries.push_back(earlier));
        self.load.store(self.load() + entry.weight, Relaxed);
        fifo.entries.push_back(entry);
        if shortcut.is_some() {
            fifo.shortcut = shortcut;
        }
        // The reactor had the next slot last. Fetch it while the driver is at work.
        if let Some(newest) = fifo.entries.back() {
            let next = std::ptr::from_ref(newest).wrapping_add(1);
            crate::sys::prefetch(next, size_of::<InFlight>());
        }
        let was_watched = std::mem::replace(&mut fifo.is_watched, true);
        drop(fifo);
        if !was_watched {
            let is_urgent = self.attention.is_awaited();
            self.reactor.inbox.post(self.clone(), is_urgent);
        }
    }

    /// The event of an operation that is in flight and has one.
    pub(crate) fn event_of(&self, number: u64) -> Option<Arc<RawEvent>> {
        let fifo = self.fifo.lock();
        let index = usize::try_from(number.checked_sub(fifo.removed + 1)?).ok()?;
        let mut signals = fifo.entries.iter().skip(index).map(|entry| &entry.signal);
        match signals.find(|signal| !matches!(signal, Signal::Later(_)))? {
            Signal::Event(event) => Some(event.clone()),
            _ => None,
        }
    }

    /// The weight of everything in flight.
    pub(crate) fn load(&self) -> usize {
        self.load.load(Relaxed)
    }

    /// How many jobs have come here so far, and how many are still here.
    pub(crate) fn submitted_and_in_flight(&self) -> (u64, u64) {
        let fifo = self.fifo.lock();
        let in_flight = fifo.entries.len() as u64;
        (fifo.removed + in_flight, in_flight)
    }

    pub(crate) fn newest(&self) -> Option<Arc<Completion>> {
        Some(
            self.fifo
                .lock()
                .entries
                .back()?
                .resources
                .completion()
                .clone(),
        )
    }

    /// The operation at whose end half of those now in flight will be gone.
    pub(crate) fn halfway(&self) -> Option<Arc<Completion>> {
        let entries = &self.fifo.lock().entries;
        Some(
            entries
                .get(entries.len() / 2)?
                .resources
                .completion()
                .clone(),
        )
    }

    pub(crate) fn oldest_queued_at(&self) -> Option<Instant> {
        Some(self.fifo.lock().entries.front()?.resources.queued_at())
    }

    /// Notes that somebody waits for operation `number`.
    pub(crate) fn demand(&self, number: u64) {
        if self.attention.note_demand(number) {
            self.reactor.inbox.ring();
        }
    }

    /// Wakes the oldest operation's future early, so that it can check for itself.
    pub(crate) fn alert_oldest(&self) {
        let oldest = self
            .fifo
            .lock()
            .entries
            .front()
            .map(|e| e.resources.completion().clone());
        if let Some(oldest) = oldest {
            self.attention.set_alert(true);
            oldest.wake_owner(&mut Wakeups::default());
        }
    }

    pub(crate) fn unwatch_if_empty(&self) -> bool {
        let mut fifo = self.fifo.lock();
        fifo.is_watched = !fifo.entries.is_empty();
        !fifo.is_watched
    }

    pub(crate) fn collect_kernel_names(&self, names: &mut BTreeSet<String>) {
        let entries = &self.fifo.lock().entries;
        entries.iter().for_each(|e| e.resources.name_kernels(names));
    }
}
