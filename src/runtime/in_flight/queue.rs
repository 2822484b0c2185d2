//! One stream's submissions in flight, and the search for those that have finished.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::fifo::Fifo;
use super::retire::Retirer;
use super::{Fence, Submission};
use crate::backend::{Bound, RawEvent};
use crate::completion::{Completion, Poller, Wakeups};
use crate::error::{Error, Result};
use crate::runtime::gathering::Gathering;
use crate::runtime::lease::StreamLease;
use crate::runtime::reactor::{Progress, Reactor, Source};
use crate::runtime::unreported::StreamErrors;

/// While the device keeps up with the submitter, all but about this many submissions are finished.
const USUAL_LAG: usize = 6;

/// Retiring this many operations takes longer than handing them to another thread.
const LONG_RETIREMENT: u64 = 12;
/// A device with this much weight in flight is in no danger of running dry.
const BUSY_LOAD: usize = 16;

/// The stream that fills a queue.
pub(in crate::runtime) trait Feeder: Send + Sync {
    /// Takes the submit token, which was parked. See [`Poller::flush`].
    fn resume(self: Arc<Self>, may_submit: bool);
}

pub(in crate::runtime) struct InFlightQueue {
    pub lease: Arc<StreamLease>,
    pub progress: Progress,
    pub gathering: Gathering,
    /// Alive while the token is parked.
    feeder: Weak<dyn Feeder>,
    fifo: Fifo<Submission>,
    /// Held by the one thread that polls, so operations retire in order. Nobody waits for it.
    retirer: Mutex<Retirer>,
    /// The weight of the submissions.
    load: AtomicUsize,
    /// Another thread has been asked to retire what has finished.
    is_with_retirers: AtomicBool,
}

impl InFlightQueue {
    pub(crate) fn new(
        lease: Arc<StreamLease>,
        progress: Progress,
        (stream, feeder): (u64, Weak<dyn Feeder>),
        unreported: Weak<StreamErrors>,
    ) -> Arc<Self> {
        Arc::new(Self {
            lease,
            progress,
            gathering: Gathering::new(),
            feeder,
            fifo: Fifo::new(),
            retirer: Mutex::new(Retirer::new(stream, unreported)),
            load: AtomicUsize::new(0),
            is_with_retirers: AtomicBool::new(false),
        })
    }

    /// That of `operation`, if it is on a stream of the device that has `reactor`.
    pub(crate) fn of(operation: &Completion, reactor: &Reactor) -> Option<Arc<Self>> {
        let poller: Arc<dyn Any + Send + Sync> = operation.position.as_ref()?.poller()?;
        let queue = poller.downcast::<Self>().ok();
        queue.filter(|queue| std::ptr::eq(queue.reactor(), reactor))
    }

    #[inline]
    fn reactor(&self) -> &Reactor {
        &self.lease.reactor
    }

    /// Only for the stream's commit point.
    #[inline]
    pub(crate) fn push(self: &Arc<Self>, submission: Submission, wakeups: &mut Wakeups) {
        self.reactor().load.fetch_add(submission.weight, SeqCst);
        self.load.fetch_add(submission.weight, Relaxed);
        if self.fifo.commit(submission, wakeups) {
            let is_urgent = self.progress.is_awaited();
            self.reactor().inbox.post(self.clone(), is_urgent);
        }
    }

    /// The weight of everything in flight.
    #[inline]
    pub(crate) fn load(&self) -> usize {
        self.load.load(Relaxed)
    }

    /// Whether other streams keep the device busy.
    pub(crate) fn has_company(&self) -> bool {
        self.reactor().load().saturating_sub(self.load()) >= BUSY_LOAD
    }

    /// The event of an operation that is in flight and has one.
    pub(crate) fn event_of(&self, number: u64) -> Option<Arc<RawEvent>> {
        self.fifo
            .find(number, |submission| match &submission.fence {
                Fence::Event(event) => Some(event.clone()),
                Fence::Signal(_) | Fence::StreamIdle | Fence::Passed => None,
            })?
    }

    /// How many operations have come here so far, and how many are still here.
    pub(crate) fn submitted_and_in_flight(&self) -> (u64, u64) {
        self.fifo.inspect(|fifo| {
            let submitted = fifo
                .entries
                .back()
                .map_or(fifo.removed, |newest| newest.last_number);
            (submitted, submitted - fifo.removed)
        })
    }

    pub(crate) fn newest(&self) -> Option<Arc<Completion>> {
        self.fifo.inspect(|fifo| fifo.entries.back()?.last())
    }

    /// The operation at whose end half of the submissions now in flight will be gone.
    pub(crate) fn halfway(&self) -> Option<Arc<Completion>> {
        self.fifo
            .inspect(|fifo| fifo.entries.get(fifo.entries.len() / 2)?.last())
    }

    pub(crate) fn oldest_queued_at(&self) -> Option<Instant> {
        self.fifo
            .inspect(|fifo| fifo.entries.front()?.operations.first()?.queued_at)
    }

    /// For the holder of the submit token, before it waits on the host.
    pub(crate) fn pause_lease(&self) {
        self.lease.pause();
        if !self.fifo.inspect(|fifo| fifo.is_registered) || self.lease.is_scarce() {
            self.end_lease_if_idle();
        }
    }

    fn end_lease_if_idle(&self) {
        self.lease.end_if(|is_paused| {
            self.fifo.inspect(|fifo| {
                fifo.removed >= self.progress.queued() || is_paused && fifo.entries.is_empty()
            })
        });
    }

    /// A stream runs in order, so a search finds the boundary. Each query slows down whoever is
    /// submitting, so with many in flight a good guess will do: the next poll gets the rest.
    fn count_finished(&self, in_flight: usize, queries: usize) -> Result<usize> {
        let driver = self.reactor().context.enter()?;
        let likely = in_flight.saturating_sub(USUAL_LAG);
        if likely > USUAL_LAG && self.has_passed(&driver, likely - 1, 1)? {
            return Ok(likely);
        }
        if !self.has_passed(&driver, 0, queries)? {
            return Ok(0);
        }
        let (mut finished, mut at_most) = (1, in_flight);
        let mut guess = in_flight;
        while finished < at_most {
            if self.has_passed(&driver, guess - 1, 1)? {
                finished = guess;
            } else {
                at_most = guess - 1;
            }
            guess = (finished + at_most).div_ceil(2);
        }
        Ok(finished)
    }

    /// Asks about the fence at `index`. Only for the thread that has the retirer, as no other
    /// removes submissions.
    fn has_passed(&self, driver: &Bound<'_>, index: usize, queries: usize) -> Result<bool> {
        let fence = self.fifo.inspect(|fifo| {
            let mut fences = fifo.entries.range(index..).map(|it| &it.fence);
            // Only the driver can say that a signal will never come.
            match fences.find(|it| !matches!(it, Fence::Signal(level) if !level.is_reached())) {
                Some(Fence::Passed | Fence::Signal(_)) => None,
                Some(Fence::Event(event)) => Some(Some(**event)),
                Some(Fence::StreamIdle) | None => Some(None),
            }
        });
        let Some(event) = fence else { return Ok(true) };
        for _ in 0..queries {
            let has_passed = match event {
                // SAFETY: a submission owns the event.
                Some(event) => unsafe { driver.query_event(event) }?,
                None => match self.lease.stream() {
                    // SAFETY: the lease lasts for as long as there are submissions.
                    Some(stream) => unsafe { driver.query_stream(stream) }?,
                    None => true,
                },
            };
            if has_passed {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Retires the submissions that have finished, unless their number passes `is_too_much`.
    /// Returns whether it has passed.
    #[inline]
    fn poll_unless(&self, queries: usize, is_too_much: impl FnOnce(usize) -> bool) -> bool {
        let reactor = self.reactor();
        if !reactor.context.admits_this_thread() {
            return false;
        }
        let mut wakeups = Wakeups::default();
        let Some(mut retirer) = self.retirer.try_lock() else {
            return false;
        };
        let failure = reactor.health.check().err();
        let (in_flight, is_unsignalled) = self.fifo.inspect(|fifo| {
            let signal = fifo
                .entries
                .front()
                .and_then(|oldest| oldest.signal.as_ref());
            (
                fifo.entries.len(),
                signal.is_some_and(|it| !it.level(1).is_reached()),
            )
        });
        let count = match failure {
            Some(_) => in_flight,
            None if in_flight == 0 || reactor.health.is_failing() => 0,
            None if is_unsignalled && retirer.may_trust_signal() => 0,
            None => (self.count_finished(in_flight, queries)).unwrap_or_else(|error| {
                // An exit does not stop the device, so nothing may be handed back.
                if !matches!(error, Error::ShutDown | Error::Forked) {
                    reactor.report_failure(error);
                }
                0
            }),
        };
        if count > 0 {
            if failure.is_none() && is_too_much(count) {
                return true;
            }
            self.remove_oldest(count, &mut retirer.finished);
            retirer.retire((reactor, &self.progress), failure.as_ref(), &mut wakeups);
        }
        false
    }

    fn remove_oldest(&self, count: usize, removed: &mut Vec<Submission>) {
        self.fifo.remove_oldest(count, removed);
        let weight = removed.iter().map(|submission| submission.weight).sum();
        self.load.fetch_sub(weight, Relaxed);
        self.reactor().load.fetch_sub(weight, SeqCst);
        self.lease
            .recycle(removed.iter_mut().filter_map(|submission| {
                match std::mem::replace(&mut submission.fence, Fence::Passed) {
                    Fence::Event(event) => Some(event),
                    Fence::Signal(_) | Fence::StreamIdle | Fence::Passed => None,
                }
            }));
        // Otherwise the lease lasts while the queue is registered, as more work often follows at once.
        if self.lease.is_scarce() {
            self.end_lease_if_idle();
        }
    }
}

impl Poller for InFlightQueue {
    fn demand(&self, number: u64) {
        if self.progress.note_demand(number) {
            self.reactor().inbox.ring();
        }
    }

    #[inline]
    fn flush(&self, may_submit: bool) {
        let newest = self.progress.queued();
        // The stream comes first: once the token is claimed, nothing else keeps it alive.
        if self.gathering.flushed() < newest
            && let Some(feeder) = self.feeder.upgrade()
            && self.gathering.flush(newest)
        {
            feeder.resume(may_submit);
        }
    }

    fn poll(&self, queries: usize) {
        self.poll_unless(queries, |_| false);
    }

    fn self_check_time(&self, is_submitted: bool) -> Option<Duration> {
        let time = (self.progress).self_check_time(is_submitted, || !self.has_company());
        time.filter(|_| self.reactor().context.admits_this_thread())
    }

    fn note_self_check(&self, has_succeeded: bool) {
        self.progress.note_self_check(has_succeeded);
    }
}

impl Source for InFlightQueue {
    fn progress(&self) -> &Progress {
        &self.progress
    }

    fn poll_briefly(self: Arc<Self>) {
        let Some(retirers) = &self.reactor().retirers else {
            return self.poll(1);
        };
        let is_long = |count: usize| {
            let operations = self
                .fifo
                .inspect(|it| it.entries[count - 1].last_number - it.removed);
            operations >= LONG_RETIREMENT && self.has_company()
        };
        // If they have not come to it by the next look, they are behind.
        if self.is_with_retirers.swap(false, Relaxed) {
            self.poll(1);
        } else if self.poll_unless(1, is_long) {
            self.is_with_retirers.store(true, Relaxed);
            let queue = self.clone();
            retirers.run(move || {
                queue.poll(1);
                queue.is_with_retirers.store(false, Relaxed);
            });
        }
    }

    fn deregister_if_empty(&self) -> bool {
        let is_empty = self.fifo.deregister_if_empty();
        if is_empty {
            self.end_lease_if_idle();
        }
        is_empty
    }

    fn name_kernels(&self, names: &mut BTreeSet<String>) {
        self.fifo.inspect(|fifo| {
            let operations = fifo.entries.iter().flat_map(|entry| &entry.operations);
            operations.for_each(|operation| operation.command.name_kernels(names));
        });
    }
}
