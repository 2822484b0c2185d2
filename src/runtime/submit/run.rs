//! Submits one run: orders it, encodes it, records its fence and commits it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::commit::Encoded;
use super::order::{DeviceWaits, WINDOW, make_waits};
use crate::backend::{RawStream, Signal};
use crate::completion::Wakeups;
use crate::error::Result;
use crate::runtime::automatic::Trial;
use crate::runtime::driver_access::Privilege;
use crate::runtime::encode::{self, Encoder, Obstacle, Prepared};
use crate::runtime::in_flight::Fence;
use crate::runtime::operation::{Operation, Run};
use crate::runtime::{Command, StreamState, lasting_poison};

/// The most weight that a caller submits at once.
const CALLERS_WEIGHT: usize = 64;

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

        let weight =
            encode::weight(self.engine(), run) + trial.as_ref().map_or(0, |_| Trial::WEIGHT);
        if encoder.privilege == Privilege::Caller && weight > CALLERS_WEIGHT {
            return Err(Obstacle::NeedsPrivilege);
        }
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
        let is_hit = trial.as_ref().is_some_and(|trial| trial.hit().is_some());
        let (graph, progress) = match &prepared {
            Prepared::Graph(graph) => (Some(&**graph), None),
            Prepared::Signalling(graph, signal) => (Some(&**graph), Some(*signal)),
            Prepared::Plain | Prepared::Failed(_) => (None, None),
        };
        let result = match &prepared {
            Prepared::Failed(error) => Err(error.clone()),
            // SAFETY: the submission keeps the run and the graph until its fence has passed.
            _ => unsafe { encoder.encode(run, graph) },
        };
        if let Some(trial) = &mut trial {
            // SAFETY: as for its beginning.
            unsafe { trial.end(reactor, target) };
        }
        if is_hit || progress.is_some() {
            (self.in_flight.progress).note_graph(run[run.len() - 1].completion.number());
        }
        let signal = progress
            .is_none()
            .then(|| self.signal_if_long(encoder))
            .flatten();
        let (result, fence) = match self.in_flight.lease.record(&encoder.driver, encoder.stream) {
            Ok(event) => (result, Fence::Event(event)),
            Err(error) => (result.and(Err(error)), Fence::StreamIdle),
        };
        if let (Some(progress), Ok(())) = (progress, &result) {
            self.commit_all_but_the_last(run, progress, wakeups);
        }
        let graph = match prepared {
            Prepared::Graph(graph) | Prepared::Signalling(graph, _) => Some(graph),
            Prepared::Plain | Prepared::Failed(_) => None,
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

    /// Has the stream raise a signal at its present end, if the wait for that will be long.
    #[inline]
    fn signal_if_long(&self, encoder: &Encoder<'_>) -> Option<Signal> {
        let is_long = self.in_flight.progress.has_long_waits() && self.in_flight.load() == 0;
        let signal = is_long.then(|| encoder.driver.new_signal())??;
        // SAFETY: the stream and the signal are the driver's.
        unsafe { encoder.driver.raise_signal(encoder.stream, &signal) }.then_some(signal)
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
