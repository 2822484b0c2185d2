//! Chooses the encoder for a run.
//!
//! Encoding has two phases. The first gets what the run needs and puts nothing on the stream, so
//! the run can still go back to the backlog. After the second, it must be committed.

use std::sync::Arc;

use super::{direct, graph, tasks};
use crate::backend::{Bound, RawStream, Signal};
use crate::completion::{Stage, first_done};
use crate::error::{Error, Result};
use crate::runtime::automatic::KnownRun;
use crate::runtime::dependency::Blocker;
use crate::runtime::driver_access::Privilege;
use crate::runtime::operation::Run;
use crate::runtime::stopwatch::Measurement;
use crate::runtime::{Command, Engine, Executable, Miss};

/// A driver stream, in the hands of the thread that has its submit token.
pub(in crate::runtime) struct Encoder<'a> {
    pub engine: &'a Engine,
    /// The engine's, as is the stream.
    pub driver: Bound<'a>,
    pub stream: RawStream,
    pub privilege: Privilege,
    pub launches_as_graphs: bool,
}

/// What the first phase has found.
pub(in crate::runtime) enum Prepared<'a> {
    /// The run needs no graph.
    Plain,
    Graph(Arc<Executable>),
    /// The graph raises the signal by one level after each launch but the last.
    Signalling(Arc<Executable>, &'a Signal),
    /// It will not run.
    Failed(Error),
}

/// Why a run cannot be submitted now.
pub(in crate::runtime) enum Obstacle {
    Blocked(Blocker),
    /// It needs a thread with a higher [`Privilege`].
    NeedsPrivilege,
    /// It is a batch, and its launches must go one by one after all.
    Unbatchable,
    /// It is an automatic run, and none of its graphs is free.
    NoGraph,
}

impl From<Blocker> for Obstacle {
    fn from(blocker: Blocker) -> Self {
        Self::Blocked(blocker)
    }
}

impl Encoder<'_> {
    /// The first phase, for a run whose dependencies are met. An automatic one is `known`.
    #[inline]
    pub(crate) fn prepare(
        &self,
        run: &mut Run,
        known: Option<&KnownRun>,
    ) -> Result<Prepared<'_>, Obstacle> {
        let is_timed = run.iter().any(|operation| operation.stopwatch.is_some());
        let may_stall = run[0].command.may_stall() || is_timed && self.engine.clock.may_stall();
        if may_stall && self.privilege < Privilege::Stalling {
            return Err(Obstacle::NeedsPrivilege);
        }
        let is_batch = run.len() > 1;
        match &mut run[0].command {
            _ if is_batch => {}
            Command::Launch(_) if self.launches_as_graphs => {}
            Command::Replay(_) => {}
            Command::Tasks(tasks) => return Ok(tasks::prepare(tasks).map(|()| Prepared::Plain)?),
            _ => return Ok(Prepared::Plain),
        }
        // SAFETY: the driver is the engine's, and the run's dependencies are met.
        match unsafe { graph::acquire(self.engine, &self.driver, self.privilege, (run, known)) } {
            Ok((graph, None)) => Ok(Prepared::Graph(graph)),
            Ok((graph, Some(signal))) => Ok(Prepared::Signalling(graph, signal)),
            Err(_) if known.is_some() => Err(Obstacle::NoGraph),
            Err(Miss::NeedsPrivilege) => Err(Obstacle::NeedsPrivilege),
            Err(_) if is_batch => Err(Obstacle::Unbatchable),
            Err(Miss::Busy(users)) => Err(Blocker::until(first_done(users), Stage::Done).into()),
            Err(Miss::NotStocked) => Ok(Prepared::Plain),
            Err(Miss::Failed(error)) => Ok(Prepared::Failed(error)),
        }
    }

    /// The second phase. It also times the run, if anybody wants that.
    ///
    /// # Safety
    ///
    /// [`prepare`](Self::prepare) has just passed `run`, and given `graph`. Both live until the
    /// device is done with all that this puts on the stream, also after an error.
    #[inline]
    pub(crate) unsafe fn encode(&self, run: &mut Run, graph: Option<&Executable>) -> Result<()> {
        if run.iter().all(|operation| operation.stopwatch.is_none()) {
            // SAFETY: the caller's promise.
            return unsafe { self.encode_untimed(run, graph) };
        }
        let (target, count) = (
            (&self.driver, self.stream),
            run.len().max(run[0].members().len()),
        );
        // SAFETY: the caller's promise, and the clock is of the same device.
        let (result, mut measurement) = unsafe {
            Measurement::on_device(&self.engine.clock, target, count, || {
                self.encode_untimed(run, graph)
            })
        };
        let mut stopwatches = run
            .iter_mut()
            .filter_map(|operation| operation.stopwatch.as_mut());
        result.and(stopwatches.try_for_each(|stopwatch| stopwatch.note(&mut measurement)))
    }

    /// # Safety
    ///
    /// As for [`encode`](Self::encode).
    #[inline]
    unsafe fn encode_untimed(&self, run: &mut Run, graph: Option<&Executable>) -> Result<()> {
        let (driver, stream) = (&self.driver, self.stream);
        // Only a copy that goes alone can involve another device.
        if let Command::Copy { route, .. } = &run[0].command {
            route.check_devices()?;
        }
        // First, since HIP returns a fault that strikes during a call after queueing the work.
        run.iter_mut().for_each(|it| it.is_encoded = true);
        // SAFETY: the caller's promise.
        unsafe {
            match (graph, &mut run[0].command) {
                (Some(graph), command) => graph::launch(driver, stream, graph, command),
                (None, Command::Tasks(tasks)) => tasks::launch(driver, stream, tasks),
                (None, command) => direct::submit(driver, stream, command),
            }
        }
    }
}
