//! Finds out which of a lane's operations have finished, and retires them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::InFlightQueue;
use crate::backend::Bound;
use crate::completion::Wakeups;
use crate::error::{Error, Result};
use crate::runtime::reactor::{InFlight, Retired, Signal, Tally};

/// While the device keeps up with the submitter, all but about this many operations are finished.
const USUAL_LAG: usize = 6;

impl InFlightQueue {
    /// Retires operations that have finished, unless another thread is at it. Never waits.
    pub(crate) fn poll(&self) {
        self.poll_repeatedly(1);
    }

    /// Like `poll`, but asks up to `queries` times whether the oldest has finished.
    pub(crate) fn poll_repeatedly(&self, queries: usize) {
        if !self.reactor.context.admits_this_thread() {
            return;
        }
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
            None => self
                .count_finished(in_flight, queries)
                .unwrap_or_else(|error| {
                    // An exit does not stop the device, so nothing may be handed back.
                    if !matches!(error, Error::ShutDown | Error::Forked) {
                        self.reactor.report_failure(error);
                    }
                    0
                }),
        };
        if count == 0 {
            return;
        }

        self.remove_oldest(count, &mut finished);
        // Otherwise the lease lasts while the lane is watched, as more work often follows at once.
        if self.reactor.streams.is_scarce(self.priority) {
            self.end_lease_if_idle();
        }
        let mut tally = Tally::default();
        let mut finished = finished.drain(..);
        while let Some(entry) = finished.next() {
            if let Some(error) = &failure {
                entry.resources.completion().fail(error.clone());
            }
            // Resources go first, so that whoever is woken finds its memory and permits free.
            // Releasing them can run a foreign waker, whose panic must not end the reactor.
            let mut retired = Retired::default();
            let retire = || entry.resources.retire(&mut retired);
            drop(catch_unwind(AssertUnwindSafe(retire)));
            self.attention.note_retired();
            tally += retired.tally;
            if finished.len() == 0 {
                self.reactor.counters.add(tally);
            }
            retired.announce(failure.as_ref(), &mut wakeups);
        }
    }

    /// A stream runs in order, so a search finds the boundary. Each query slows down whoever is
    /// submitting, so with many in flight a good guess will do: the next poll gets the rest.
    fn count_finished(&self, in_flight: usize, queries: usize) -> Result<usize> {
        let driver = self.reactor.context.enter()?;
        let likely = in_flight.saturating_sub(USUAL_LAG);
        if likely > USUAL_LAG && self.has_finished(&driver, likely - 1, 1)? {
            return Ok(likely);
        }
        if !self.has_finished(&driver, 0, queries)? {
            return Ok(0);
        }
        let (mut finished, mut at_most) = (1, in_flight);
        let mut guess = in_flight;
        while finished < at_most {
            if self.has_finished(&driver, guess - 1, 1)? {
                finished = guess;
            } else {
                at_most = guess - 1;
            }
            guess = (finished + at_most).div_ceil(2);
        }
        Ok(finished)
    }

    /// Only for the thread that holds `retiring`, as no other removes entries.
    fn has_finished(&self, driver: &Bound<'_>, index: usize, queries: usize) -> Result<bool> {
        let event = match &self.fifo.lock().entries[index].signal {
            Signal::Finished => return Ok(true),
            Signal::Event(event) => Some(**event),
            Signal::Later(event) => Some(*event),
            Signal::StreamIdle => None,
        };
        for _ in 0..queries {
            let has_finished = match event {
                // SAFETY: the lane owns the event.
                Some(event) => unsafe { driver.query_event(event) }?,
                None => match self.leased_stream() {
                    // SAFETY: the lane has the stream for as long as it has the entry.
                    Some(stream) => unsafe { driver.query_stream(stream) }?,
                    None => true,
                },
            };
            if has_finished {
                return Ok(true);
            }
        }
        Ok(false)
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
        fifo.shortcut.take_if(|_| fifo.entries.is_empty());
        self.load.store(self.load() - weight, Relaxed);
        self.reactor.load.fetch_sub(weight, SeqCst);
    }
}
