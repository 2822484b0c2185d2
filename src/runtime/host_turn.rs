//! An operation that the host carries out, on a stream that stands still for it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::job::Job;
use super::{Engine, Family, Request, StreamState};
use crate::backend::{Bound, RawCopy, RawEvent, RawStream, abandoned};
use crate::completion::{Completion, Stage, Wakeups};
use crate::error::{Error, Result};
use crate::runtime::reactor::{InFlight, InFlightQueue, Signal};

/// A chunk takes the copy engine some tens of microseconds, which is less than a sleep does.
const SPIN: Duration = Duration::from_micros(500);
const NAP: Duration = Duration::from_micros(100);
/// A long wait naps for this fraction of its time so far, up to the longest nap.
const NAP_SHARE: u32 = 100;
const LONGEST_NAP: Duration = Duration::from_millis(5);

pub(super) type HostWork = Box<dyn TakeTurn>;

/// Takes a job, and with it the stream's turn, away from the thread that submits.
pub(super) trait TakeTurn: Send {
    /// Whether everything before the job must have finished, and not just be waited for by the stream.
    fn needs_idle_stream(&self) -> bool;

    /// Must be quick.
    fn take_turn(self: Box<Self>, queue: Arc<StreamState>, job: Box<dyn Job>, stream: RawStream);
}

impl<F: FnOnce(HostStep) + Send> TakeTurn for F {
    fn needs_idle_stream(&self) -> bool {
        true
    }

    fn take_turn(self: Box<Self>, queue: Arc<StreamState>, job: Box<dyn Job>, stream: RawStream) {
        self(HostStep::begin(queue, job, stream));
    }
}

/// A stream's turn, and the job whose it is. Dropping it ends both, as a failure.
pub(crate) struct HostStep {
    queue: Arc<StreamState>,
    job: Option<Box<dyn Job>>,
    stream: RawStream,
    result: Result<()>,
}

impl HostStep {
    pub(super) fn begin(queue: Arc<StreamState>, job: Box<dyn Job>, stream: RawStream) -> Self {
        queue.note_in_hand(Some(job.queued_at()));
        Self {
            queue,
            job: Some(job),
            stream,
            result: Err(Error::ThreadLost),
        }
    }

    /// The idle driver stream, for use until the turn ends.
    pub(crate) fn stream(&self) -> BlockingStream {
        BlockingStream {
            engine: self.queue.engine().clone(),
            lane: self.queue.lane.clone(),
            stream: self.stream,
        }
    }

    /// Whether work that goes in steps should take another: nobody has aborted it, the device
    /// works, and no shutdown's deadline has passed.
    pub(crate) fn check_wanted(&self) -> Result<()> {
        self.queue.group.check_running()?;
        if self.completion().is_stop_requested() {
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    /// A family for work within this operation, which was queued with `uses` as a member of
    /// `outer`. It must be closed, and its members be over, before the operation goes on or ends.
    pub(crate) fn open_family(
        &self,
        call_number: u64,
        uses: &Request<'_>,
        outer: Option<Arc<Family>>,
    ) -> Arc<Family> {
        Family::new(self.completion().clone(), call_number, uses, outer)
    }

    fn completion(&self) -> &Arc<Completion> {
        let job = self.job.as_ref().expect("only `drop` takes the job");
        job.completion()
    }

    pub(crate) fn finish(mut self, result: Result<()>) {
        self.result = result;
    }
}

impl Drop for HostStep {
    fn drop(&mut self) {
        let Some(job) = self.job.take() else { return };
        if let Err(error) = &self.result {
            job.fail(error.clone());
        }
        // The outcome is final only now.
        let mut wakeups = Wakeups::default();
        job.completion().advance(Stage::Submitted, &mut wakeups);
        // Going through the lane keeps its numbering whole, and its order of completion.
        self.queue.lane.push(InFlight {
            signal: Signal::Finished,
            weight: 0,
            resources: job,
        });
        self.queue.note_in_hand(None);
        self.queue.end_turn();
        self.queue.lane.poll();
    }
}

/// A driver stream on which the library's own threads work, and wait for each step.
#[derive(Clone)]
pub(crate) struct BlockingStream {
    engine: Arc<Engine>,
    lane: Arc<InFlightQueue>,
    stream: RawStream,
}

impl BlockingStream {
    /// A stream that nothing else uses. Slow.
    pub(crate) fn open(engine: &Arc<Engine>) -> Result<Self> {
        let lane = InFlightQueue::unwatched(engine.reactor.clone());
        Ok(Self {
            stream: engine.lease_blocking(&lane)?,
            engine: engine.clone(),
            lane,
        })
    }

    /// Copies, and returns once the device has let go of both sides, or after an error that has
    /// [`abandoned`] them.
    ///
    /// # Safety
    ///
    /// Both ranges are valid until this returns, and nothing else uses them in conflict.
    pub(crate) unsafe fn copy(&self, copy: RawCopy) -> Result<()> {
        let quick_calls = self.engine.stall_guard.read();
        self.engine.slow_call(|driver| {
            // SAFETY: the lane owns the stream, and this call waits for the copy, which may be
            // under way even if its own call fails.
            let submitted = unsafe { driver.copy(self.stream, copy) };
            let event = self.lane.record(driver, self.stream).ok();
            drop(quick_calls);
            wait_until(|| self.has_finished(driver, event.as_deref()))
                .inspect_err(|_| abandoned::abandon(copy))?;
            event.into_iter().for_each(|event| self.lane.recycle(event));
            submitted
        })
    }

    /// Has `submit` launch kernels, and returns once the device is done with all that it has put on
    /// the stream, also after an error. A fault names `kernel`.
    pub(crate) fn run(
        &self,
        may_stall: bool,
        kernel: &str,
        submit: impl FnOnce(&Bound<'_>, RawStream) -> Result<()>,
    ) -> Result<()> {
        let engine = &self.engine;
        let guard = engine.submitters_guard(may_stall);
        let _running = engine.reactor.note_running(kernel);
        let (submitted, event) = engine.slow_call(|driver| {
            engine.busy_turns.fetch_add(1, Relaxed);
            let submitted = submit(driver, self.stream);
            Ok((submitted, self.lane.record(driver, self.stream).ok()))
        })?;
        drop(guard);
        // A call for each query, since a process that exits waits for calls that are under way.
        let waited = wait_until(|| {
            match engine.slow_call(|driver| self.has_finished(driver, event.as_deref())) {
                // Only binding failed, and the kernels may still be running.
                Err(Error::Driver { .. }) => Ok(false),
                answer => answer,
            }
        });
        engine.busy_turns.fetch_sub(1, Relaxed);
        waited?;
        event.into_iter().for_each(|event| self.lane.recycle(event));
        submitted.or_else(|error| engine.slow_call(|_| Err(error)))
    }

    fn has_finished(&self, driver: &Bound<'_>, event: Option<&RawEvent>) -> Result<bool> {
        // SAFETY: the lane owns both handles.
        let answer = unsafe {
            match event {
                Some(event) => driver.query_event(*event),
                None => driver.query_stream(self.stream),
            }
        };
        // With no way to learn when the work ends, the device is as good as lost.
        answer.map_err(|error| {
            if !matches!(error, Error::ShutDown | Error::Forked) {
                // As it is, since only a real fault stops the other streams' copies.
                self.engine.report_failure(error.clone());
            }
            error.into_fault()
        })
    }
}

fn wait_until(mut has_finished: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !has_finished()? {
        match started.elapsed() {
            waited if waited < SPIN => std::thread::yield_now(),
            waited => std::thread::sleep((waited / NAP_SHARE).clamp(NAP, LONGEST_NAP)),
        }
    }
    Ok(())
}
