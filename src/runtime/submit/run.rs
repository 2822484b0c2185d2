//! Submits one run: orders it, encodes it, records its fence and commits it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::commit::Encoded;
use super::order::{DeviceWaits, WINDOW, make_waits};
use crate::backend::RawStream;
use crate::completion::Wakeups;
use crate::error::Result;
use crate::runtime::encode::{self, Encoder, Obstacle, Prepared};
use crate::runtime::in_flight::Fence;
use crate::runtime::operation::{Operation, Run};
use crate::runtime::{Command, StreamState, lasting_poison};

pub(super) enum Outcome {
    Committed,
    /// The operation may begin, and takes the submit token with it.
    HostStep(Box<Operation>, RawStream),
}

impl StreamState {
    /// Submits `run`, which is next on the stream, and so leaves it empty. After an obstacle it is
    /// still there. Without an encoder it fails, once everything before it has finished.
    #[inline]
    pub(super) fn submit(
        self: &Arc<Self>,
        run: &mut Run,
        encoder: &Result<Encoder<'_>>,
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
                    weight: 0,
                    graph: None,
                };
                self.commit(std::mem::take(run), failed, wakeups);
                return Ok(Outcome::Committed);
            }
        };

        let weight = encode::weight(self.engine(), run);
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
            Ok(()) => encoder.prepare(run)?,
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
        let (result, graph) = match prepared {
            // SAFETY: the submission keeps the run until its fence has passed.
            Prepared::Plain => (unsafe { encoder.encode(run, None) }, None),
            // SAFETY: it keeps the graph too.
            Prepared::Graph(graph) => (unsafe { encoder.encode(run, Some(&graph)) }, Some(graph)),
            Prepared::Failed(error) => (Err(error), None),
        };
        let (result, fence) = match self.in_flight.lease.record(&encoder.driver, encoder.stream) {
            Ok(event) => (result, Fence::Event(event)),
            Err(error) => (result.and(Err(error)), Fence::StreamIdle),
        };
        let encoded = Encoded {
            result,
            fence,
            weight,
            graph,
        };
        self.commit(std::mem::take(run), encoded, wakeups);
        Ok(Outcome::Committed)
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
