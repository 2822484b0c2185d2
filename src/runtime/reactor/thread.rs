//! The reactor thread: one for each device.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::inbox::Inbox;
use super::launching::Launching;
use super::polling::DOZE;
use super::watch::Watch;
use super::{Counters, Health, Source};
use crate::backend::{Context, EventPool, StreamPool};
use crate::error::{Error, Result};
use crate::sys::{self, Workers};

/// How many times an idle reactor dozes before it parks. Until then, new work need not wake it.
const DOZES_BEFORE_PARKING: u32 = 8;
const CORES_PER_RETIRER: usize = 4;
const MOST_RETIRERS: usize = 4;
/// A stream that finishes nothing for this long has a long kernel.
pub(crate) const STANDSTILL: Duration = Duration::from_millis(5);

pub(crate) struct Reactor {
    pub context: Arc<Context>,
    pub health: Health,
    pub streams: StreamPool,
    pub events: EventPool,
    pub timing_events: EventPool,
    pub counters: CachePadded<Counters>,
    pub inbox: CachePadded<Inbox<Arc<dyn Source>>>,
    /// The weight of everything in flight, on all streams.
    pub load: CachePadded<AtomicUsize>,
    pub launching: CachePadded<Launching>,
    /// They retire long runs, which one thread could not keep up with. Absent on few cores.
    pub retirers: Option<Workers>,
    has_standstill: AtomicBool,
}

impl Reactor {
    pub(crate) fn start(context: Arc<Context>) -> Result<Arc<Self>> {
        let retirers = (sys::cores() / CORES_PER_RETIRER).min(MOST_RETIRERS);
        let reactor = Arc::new(Self {
            streams: StreamPool::new(context.clone())?,
            events: EventPool::new(context.clone(), |driver| driver.create_event()),
            timing_events: EventPool::new(context.clone(), |driver| driver.create_timing_event()),
            context,
            health: Health::new(),
            counters: CachePadded::default(),
            inbox: Inbox::new().into(),
            load: CachePadded::default(),
            launching: CachePadded::default(),
            retirers: (retirers > 1).then(|| Workers::on_demand("hip-retire", retirers)),
            has_standstill: AtomicBool::new(false),
        });
        let for_thread = reactor.clone();
        sys::spawn("hip-reactor", move || for_thread.run())?;
        Ok(reactor)
    }

    /// Lets the thread end once nothing is in flight.
    pub(crate) fn stop(&self) {
        if !sys::is_forked() {
            self.inbox.close();
        }
    }

    pub(crate) fn load(&self) -> usize {
        self.load.load(SeqCst)
    }

    /// Whether any stream was at a [`STANDSTILL`] when the reactor last looked.
    pub(crate) fn has_standstill(&self) -> bool {
        self.has_standstill.load(Relaxed)
    }

    /// Fails the device, and with it everything in flight.
    pub(crate) fn report_failure(&self, error: Error) {
        self.health.report(error);
        self.inbox.ring();
    }

    /// Whether the device has failed, and the memory of its unfinished copies must be
    /// [abandoned](crate::backend::abandoned).
    pub(crate) fn may_still_copy(&self) -> bool {
        self.health.may_still_copy(&self.context)
    }

    fn run(&self) {
        sys::sharpen_timers();
        let mut watches: Vec<Watch> = Vec::new();
        let mut arrivals = Vec::new();
        let mut pause = None;
        let mut dozes = 0;
        let device = self.context.info().id;
        while self.inbox.collect(pause, &mut arrivals) {
            if pause != Some(Duration::ZERO) {
                self.counters.note_wakeup();
            }
            let now = Instant::now();
            watches.extend(arrivals.drain(..).map(|source| Watch::new(source, now)));
            self.health.publish(device, || {
                let mut names = self.launching.settle();
                // A stream may have arrived between the collection and the report.
                self.inbox.collect(Some(Duration::ZERO), &mut arrivals);
                watches.extend(arrivals.drain(..).map(|source| Watch::new(source, now)));
                for watch in &watches {
                    watch.source.name_kernels(&mut names);
                }
                names.into_iter().collect()
            });

            let is_failing = self.health.is_failing();
            watches.retain_mut(|watch| watch.visit(now, is_failing, device));
            let has_standstill = watches.iter().any(|watch| watch.waited >= STANDSTILL);
            if has_standstill != self.has_standstill() {
                self.has_standstill.store(has_standstill, Relaxed);
            }

            pause = match watches.iter().map(|watch| watch.due).min() {
                Some(due) => {
                    dozes = 0;
                    Some(due.saturating_duration_since(Instant::now()))
                }
                None if dozes < DOZES_BEFORE_PARKING => {
                    dozes += 1;
                    Some(DOZE)
                }
                None => None,
            };
        }
    }
}
