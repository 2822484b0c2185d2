//! The one way for the host to take a step in a stream's order.
//!
//! Staged copies, closures, the waves of a parent and other libraries' calls all run on a thread of
//! their own. That thread holds the stream's submit token until it finishes the step.

use std::sync::Arc;

use super::engine::{CallersOut, renew_exit_handler};
use super::stopwatch::Measurement;
use super::{BlockingStream, Group, Hold};
use crate::backend::{Bound, RawEvent, RawStream};
use crate::completion::Completion;
use crate::error::{Error, Result};

/// A guess at the entries that another library's call adds to the driver's queue. A stream's window
/// then takes about 30 calls, and the queue has room even if each adds twice as many.
const FOREIGN_WEIGHT: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HostStepKind {
    /// The library's own work, which notices a device fault by itself.
    Library,
    /// The user's code, which may take any time. It keeps all the memory that it uses valid.
    Closure,
    /// Another library's calls, which may take any time too, and only queue work on the driver stream.
    Foreign,
}

impl HostStepKind {
    /// Whether all that comes before it must have finished, and not just be waited for by the stream.
    pub(super) fn needs_idle_stream(self) -> bool {
        self != Self::Foreign
    }

    /// Whether a device fault completes the operation at once, while the step goes on.
    pub(super) fn ends_at_fault(self) -> bool {
        self != Self::Library
    }

    pub(super) fn weight(self) -> usize {
        match self {
            Self::Library | Self::Closure => 0,
            Self::Foreign => FOREIGN_WEIGHT,
        }
    }
}

/// How a step has ended.
pub(super) struct StepEnd {
    pub result: Result<()>,
    /// Follows the work that the step has left on the driver stream.
    pub event: Option<Arc<RawEvent>>,
    pub measurement: Option<Result<Measurement>>,
    /// What that work needs.
    pub holds: Vec<Hold>,
}

impl StepEnd {
    pub(super) fn failure(error: Error) -> Self {
        Self {
            result: Err(error),
            event: None,
            measurement: None,
            holds: Vec::new(),
        }
    }
}

/// A step that has begun. Dropping it ends it, as a failure.
pub(crate) struct HostStep {
    pub(super) completion: Arc<Completion>,
    pub(super) group: Arc<Group>,
    pub(super) stream: BlockingStream,
    pub(super) is_timed: bool,
    pub(super) end: StepEnd,
    pub(super) on_end: Option<Box<dyn FnOnce(StepEnd) + Send + Sync>>,
}

impl HostStep {
    /// The driver stream, for use until the step ends.
    pub(crate) fn stream(&self) -> BlockingStream {
        self.stream.clone()
    }

    /// Whether long work should go on: nobody has aborted it, the device works, and no shutdown's
    /// deadline has passed.
    pub(crate) fn check_wanted(&self) -> Result<()> {
        self.group.check_running()?;
        if self.completion.is_stop_requested() {
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    pub(crate) fn finish(mut self, result: Result<()>) {
        self.end.result = result;
    }

    /// Finishes a [foreign](HostStepKind::Foreign) step with `calls`, which may block or stall. The
    /// operation keeps `resources` until the device is done with what they have queued.
    pub(crate) fn finish_foreign(
        mut self,
        resources: Hold,
        calls: impl FnOnce(&Bound<'_>, RawStream) -> Result<()>,
    ) {
        let callers_out = Arc::new(CallersOut::new(&self.stream.engine));
        self.end.holds.extend([resources, callers_out]);
        self.end.result = self.call_foreign(calls);
    }

    fn call_foreign(
        &mut self,
        calls: impl FnOnce(&Bound<'_>, RawStream) -> Result<()>,
    ) -> Result<()> {
        let BlockingStream {
            engine,
            lease,
            stream,
        } = &self.stream;
        engine.health().check()?;
        let driver = engine.context().enter()?;
        renew_exit_handler();
        let submit = || calls(&driver, *stream);
        let submitted = if self.is_timed {
            // SAFETY: the clock, the driver and the stream are all the engine's.
            let (submitted, measurement) =
                unsafe { Measurement::on_device(&engine.clock, (&driver, *stream), 1, submit) };
            self.end.measurement = Some(measurement);
            submitted
        } else {
            submit()
        };
        renew_exit_handler();
        let recorded = lease.record(&driver, *stream);
        submitted.and(recorded.map(|event| self.end.event = Some(event)))
    }
}

impl Drop for HostStep {
    fn drop(&mut self) {
        if let Some(on_end) = self.on_end.take() {
            on_end(std::mem::replace(
                &mut self.end,
                StepEnd::failure(Error::ThreadLost),
            ));
        }
    }
}
