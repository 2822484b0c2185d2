//! Submits one run: orders it, encodes it, records its fence and commits it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::commit::Encoded;
use super::order::{DeviceWaits, WINDOW, make_waits};
use crate::backend::RawStream;
use crate::completion::Wakeups;
use crate::error::Result;
use crate::runtime::automatic::Trial;
use crate::runtime::encode::{self, Encoder, Obstacle, Prepared};
use crate::runtime::in_flight::Fence;
use crate::runtime::operation::{Operation, Run};
use crate::runtime::{Command, StreamState, lasting_poison};

pub(super) enum Outcome {
    Committed,
    /// The operation may begin, and takes the submit token with it.
    HostStep(Box<Operation>, RawStream),
    /// The operations that are left, from this number on, wait for company.
    Gathering(u64),
}

/// Operations that the holder of the submit token has in hand, the oldest first.
pub(super) type Waiting = VecDeque<Box<Operation>>;

/// How a stretch of submitting has ended, and the number of the operation that was next then.
pub(super) type Stop = (Result<Outcome, Obstacle>, u64);

impl StreamState {
    /// Submits the first `length` of `waiting` as one run, or leaves them there.
    #[inline]
    pub(super) fn submit_front(
        self: &Arc<Self>,
        (waiting, length): (&mut Waiting, usize),
        encoder: &Result<Encoder<'_>>,
        trial: &mut Option<Box<Trial>>,
        wakeups: &mut Wakeups,
    ) -> Stop {
        let mut run = Run::from_iter(waiting.drain(..length));
        let number = run[0].completion.number();
        let outcome = self.submit(&mut run, encoder, trial, wakeups);
        run.into_iter()
            .rev()
            .for_each(|operation| waiting.push_front(operation));
        (outcome, number)
    }

    /// Submits `run`, which is next on the stream, and so leaves it empty. After an obstacle it is
    /// still there. Without an encoder it fails, once everything before it has finished.
    ///
    /// The `trial` ends with it, and says whether it has graphs of its own.
    #[inline]
    pub(super) fn submit(
        self: &Arc<Self>,
        run: &mut Run,
        encoder: &Result<Encoder<'_>>,
        trial: &mut Option<Box<Trial>>,
        wakeups: &mut Wakeups,
    ) -> Result<Outcome, Obstacle> {
        let Operation {
            dependencies,
            completion,
            ..
        } = &mut *run[0];
        dependencies.resolve(completion)?;
        let encoder = match encoder {
            Ok(encoder) => encoder,
            Err(error) => {
                // Those behind it have to wait for their own dependencies.
                if run.len() > 1 {
                    return Err(Obstacle::Unbatchable);
                }
                self.order_on_host(&run[0])?;
                let failed = Encoded {
                    result: Err(error.clone()),
                    fence: Fence::Passed,
                    signal: None,
                    weight: 0,
                    graph: None,
                    trial: None,
                };
                self.commit(std::mem::take(run), failed, wakeups);
                return Ok(Outcome::Committed);
            }
        };

        if !run[0].fencing.covers_previous {
            (self.in_flight).record_deferred_event(&encoder.driver, encoder.stream);
        }
        let weight =
            encode::weight(self.engine(), run) + trial.as_ref().map_or(0, |_| Trial::WEIGHT);
        let known = trial.as_ref().and_then(|trial| trial.hit());
        let needs_idle_stream =
            matches!(run[0].command, Command::Host { kind, .. } if kind.needs_idle_stream());
        let waits = if needs_idle_stream || weight > WINDOW {
            self.order_on_host(&run[0]).map(|()| DeviceWaits::new())
        } else {
            self.order_on_device(&run[0], weight)
        }?;
        let mut prepared = match run
            .iter()
            .try_for_each(|operation| self.check_may_run(operation))
        {
            Ok(()) => encoder.prepare(run, known)?,
            Err(_) if run.len() > 1 => return Err(Obstacle::Unbatchable),
            Err(error) => Prepared::Failed(error),
        };
        if !waits.is_empty() {
            self.last_to_wait.store(run[0].completion.number(), Relaxed);
            // SAFETY: the waits are for this stream's device.
            unsafe { make_waits(&encoder.driver, encoder.stream, &waits) }?;
        }
        // From here on nothing in the run can be aborted.
        match run
            .iter()
            .try_for_each(|operation| operation.completion.begin())
        {
            Ok(()) => {}
            Err(_) if run.len() > 1 => return Err(Obstacle::Unbatchable),
            Err(cancelled) => prepared = Prepared::Failed(cancelled),
        }
        if let (Prepared::Plain, Command::Host { .. }) = (&prepared, &run[0].command) {
            return Ok(Outcome::HostStep(run.remove(0), encoder.stream));
        }

        let reactor = &self.engine().reactor;
        // What starts after a failure has not caused it.
        let _under_way =
            (!reactor.health.is_failing()).then(|| reactor.launching.begin_submission());
        let (mut trial, target) = (trial.take(), (&encoder.driver, encoder.stream));
        if let Some(trial) = &mut trial {
            // SAFETY: the encoder is this device's.
            unsafe { trial.begin(reactor, target) };
        }
        let (result, graph) = match prepared {
            // SAFETY: the submission keeps the run until its fence has passed.
            Prepared::Plain => (unsafe { encoder.encode(run, None) }, None),
            // SAFETY: it keeps the graph too.
            Prepared::Graph(graph) => (unsafe { encoder.encode(run, Some(&graph)) }, Some(graph)),
            Prepared::Failed(error) => (Err(error), None),
        };
        if let Some(trial) = &mut trial {
            // SAFETY: as for its beginning.
            unsafe { trial.end(reactor, target) };
            let last = &run[run.len() - 1];
            if run.len() > 1 || last.fencing.covers_previous {
                (self.in_flight.progress).note_short_run(last.completion.number());
            }
        }
        let is_long = self.in_flight.load() == 0 && self.in_flight.progress.has_long_waits();
        // SAFETY: the stream is the driver's.
        let signal = is_long
            .then(|| unsafe { encoder.driver.signal(encoder.stream) })
            .flatten();
        let event = (!self.may_defer_event(run))
            .then(|| self.in_flight.lease.record(&encoder.driver, encoder.stream));
        let (result, fence) = match event {
            Some(Ok(event)) => (result, Fence::Event(event)),
            Some(Err(error)) => (result.and(Err(error)), Fence::Later),
            None => (result, Fence::Later),
        };
        let encoded = Encoded {
            result,
            fence,
            signal,
            weight,
            graph,
            trial,
        };
        self.commit(std::mem::take(run), encoded, wakeups);
        Ok(Outcome::Committed)
    }

    #[inline]
    fn may_defer_event(&self, run: &Run) -> bool {
        let [operation] = &run[..] else { return false };
        operation.fencing.is_deferred
            && self.group.defers_fences
            && !self.in_flight.lease.is_for_life()
            // They would have to wait on the host.
            && (operation.completion.is_detached() || !self.in_flight.has_followers())
    }

    /// For an operation whose dependencies are submitted, or come before it in its run.
    #[inline]
    fn check_may_run(&self, operation: &Operation) -> Result<()> {
        self.group.check_running()?;
        operation.completion.check_not_aborted()?;
        self.foreign_waits.verdict(&operation.completion)?;
        lasting_poison::verdict(&operation.holds)?;
        (operation.dependencies.iter()).try_for_each(|earlier| earlier.need.verdict(&earlier.on))
    }
}
