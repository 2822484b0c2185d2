//! Submits a run of detached operations: as one graph if it is known to be short, or else as a miss.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::run::{Stop, Waiting};
use crate::completion::Wakeups;
use crate::error::Result;
use crate::runtime::automatic::{LONGEST_RUN, Trial};
use crate::runtime::driver_access::Privilege;
use crate::runtime::encode::{self, Encoder, Obstacle};
use crate::runtime::graph_cache::Chain;
use crate::runtime::reactor::STANDSTILL;
use crate::runtime::{Launch, StreamState};

/// The longest miss that a caller submits, while other streams use the device.
const CALLERS_LONGEST_MISS: usize = 4;
/// Between two looks at whether a paused device has become idle.
const NAP: Duration = Duration::from_micros(20);

/// How many of the oldest operations belong together, and whether more may still join them.
#[inline]
pub(super) fn next_run(waiting: &Waiting) -> (usize, bool) {
    let (mut length, mut is_open) = (0, true);
    for operation in waiting {
        let is_member = length == 0 || operation.place.joins_previous;
        if !(is_open && is_member && encode::may_group(operation)) {
            return (length.max(1), false);
        }
        length += 1;
        is_open = operation.place.is_open && !operation.completion.is_wanted();
    }
    (length, is_open)
}

impl StreamState {
    /// Submits the first `length` of `waiting`, or as many as it can.
    pub(super) fn submit_automatic(
        self: &Arc<Self>,
        (waiting, length): (&mut Waiting, usize),
        encoder: &Result<Encoder<'_>>,
        wakeups: &mut Wakeups,
    ) -> Stop {
        let Ok(target) = encoder else {
            return self.submit_front((waiting, 1), encoder, &mut None, wakeups);
        };
        let (engine, number) = (self.engine(), waiting[0].completion.number());
        // In a graph, copies would wait for room beside other streams' kernels.
        if launches(waiting, length).next().is_none() {
            return self.submit_front((waiting, 1), encoder, &mut None, wakeups);
        }
        let (history, key) = (&engine.history, encode::run_key(waiting.range(..length)));
        let known = history.find(&key);
        let is_caller = target.privilege == Privilege::Caller;

        if let Some(run) = known.as_ref().filter(|run| run.is_short()) {
            note_in_spans(waiting, length, "hit");
            let trial = &mut Some(Trial::new(run.clone(), true, self.in_flight.has_company()));
            match self.submit_front((waiting, length), encoder, trial, wakeups) {
                (Err(Obstacle::NoGraph), _) if is_caller => {
                    return (Err(Obstacle::NeedsPrivilege), number);
                }
                (Err(Obstacle::NoGraph), _) if self.may_build(&key) => {
                    return (Err(Obstacle::NoGraph), number);
                }
                (Err(Obstacle::NoGraph | Obstacle::Unbatchable), _) => {}
                stop => {
                    history.hits.fetch_add(u64::from(stop.0.is_ok()), Relaxed);
                    return stop;
                }
            }
        }
        if is_caller && length > CALLERS_LONGEST_MISS && self.in_flight.has_company() {
            return (Err(Obstacle::NeedsPrivilege), number);
        }

        history.misses.fetch_add(1, Relaxed);
        note_in_spans(waiting, length, "miss");
        if known.is_none() {
            let kernels = launches(waiting, length).map(|it| Arc::downgrade(&it.kernel));
            history.note_unknown(engine, &key, kernels);
        }
        let may_be_long = known.as_ref().is_some_and(|run| run.needs_device_clock());
        let trial = known.map(|run| Trial::new(run, false, self.in_flight.has_company()));
        let stop = self.submit_miss((waiting, length), encoder, trial, wakeups);
        if may_be_long {
            self.in_flight.progress.note_graph(0);
        }
        stop
    }

    /// Whether a pause of the device is likely to be short, and to give that run a graph.
    fn may_build(&self, key: &[usize]) -> bool {
        let engine = self.engine();
        !engine.reactor.has_standstill()
            && !engine.has_work_outside_the_reactor()
            && engine.history.budget.lock().try_begin(Instant::now())
            && engine.history.has_room_for(key)
            && !self.has_foreign_work_in_sight()
    }

    /// Whether a stream whose raw handle has been taken has work that is not ours.
    fn has_foreign_work_in_sight(&self) -> bool {
        let streams = self.engine().streams();
        let mut idle = streams.iter().filter(|stream| stream.in_flight.load() == 0);
        idle.any(|stream| stream.in_flight.lease.is_lent_and_busy())
    }

    /// Builds graphs for the run that is next. For a submitter that has the token and no guard.
    ///
    /// Building a graph can make every stream wait for all running kernels. So this pauses the
    /// device, and builds only if the work in flight then ends at once.
    pub(super) fn build_graphs(&self) {
        let (engine, waiting) = (self.engine(), self.backlog.take(LONGEST_RUN));
        let (operations, device) = (next_run(&waiting).0, engine.info().id);
        let built = tracing::field::Empty;
        let span =
            tracing::debug_span!(target: "async_hip::graph", "build", %device, operations, built);

        let began = Instant::now();
        let guard = engine.stall_guard.try_write_for(STANDSTILL);
        let mut built = 0;
        if guard.is_some()
            && self.wait_for_idle_device(began + STANDSTILL)
            && let Ok(driver) = engine.context().enter()
        {
            let run = || waiting.range(..operations);
            let (key, links) = (encode::run_key(run()), encode::links(run()));
            // SAFETY: the device is idle under the guard, and the operations keep what they use.
            built = unsafe { engine.history.build(&driver, &key, &Chain::of_run(&links)) };
        }
        drop(guard);
        (engine.history.budget.lock()).note_pause(began, Instant::now(), built > 0);
        self.backlog.put_back(waiting.into_iter());
        span.record("built", built);
    }

    fn wait_for_idle_device(&self, deadline: Instant) -> bool {
        let engine = self.engine();
        if !engine.is_idle() {
            let streams = engine.streams();
            let newest = streams.iter().flat_map(|stream| stream.in_flight.newest());
            newest.for_each(|operation| operation.demand());
        }
        while !engine.is_idle() {
            if Instant::now() >= deadline || engine.reactor.has_standstill() {
                return false;
            }
            std::thread::sleep(NAP);
        }
        !engine.health().is_failing() && !self.has_foreign_work_in_sight()
    }
}

#[inline]
fn launches(waiting: &Waiting, length: usize) -> impl Iterator<Item = &Launch> {
    (waiting.range(..length)).filter_map(|operation| operation.command.as_launch())
}

#[inline]
fn note_in_spans(waiting: &mut Waiting, length: usize, lookup: &'static str) {
    let operations = waiting.range_mut(..length);
    let stopwatches = operations.flat_map(|operation| operation.stopwatch.as_mut());
    stopwatches.for_each(|stopwatch| stopwatch.graph_lookup = Some(lookup));
}
