//! A job that is submitted by a thread of its own, since it calls another library.
//!
//! The stream does not drain for it. Its waits are in the driver's queue when its turn begins.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Wake, Waker};

use super::foreign_code::{CallersOut, renew_exit_handler};
use super::host_turn::TakeTurn;
use super::job::{self, Job};
use super::{Marker, StreamState};
use crate::backend::RawStream;
use crate::completion::{Completion, Stage, Wakeups};
use crate::error::{Error, Result};
use crate::runtime::reactor::{InFlight, Signal};

pub(super) struct OnForeignThread;

impl TakeTurn for OnForeignThread {
    fn needs_idle_stream(&self) -> bool {
        false
    }

    fn take_turn(self: Box<Self>, queue: Arc<StreamState>, job: Box<dyn Job>, stream: RawStream) {
        queue.note_in_hand(Some(job.queued_at()));
        let submission = Submission {
            turn: Arc::new(Turn {
                queue: queue.clone(),
                completion: job.completion().clone(),
                is_over: AtomicBool::new(false),
            }),
            job: Some(job),
            signal: Signal::StreamIdle,
            result: Err(Error::ThreadLost),
            watch_key: None,
        };
        (queue.engine().foreign.threads).run(move || submission.run(stream));
    }
}

/// Dropping it ends the turn, however far it has come.
struct Submission {
    turn: Arc<Turn>,
    job: Option<Box<dyn Job>>,
    signal: Signal,
    result: Result<()>,
    /// That of the turn among those who wait for the device to fail.
    watch_key: Option<usize>,
}

impl Submission {
    fn run(mut self, stream: RawStream) {
        self.result = self.submit(stream);
    }

    fn submit(&mut self, stream: RawStream) -> Result<()> {
        let queue = &self.turn.queue;
        let (engine, waker) = (queue.engine(), Waker::from(self.turn.clone()));
        (engine.health().failure()).watch(Stage::Done, &mut self.watch_key, &waker);

        let (header, work) = self.job.as_mut().expect("only `drop` takes it").parts();
        header.holds.push(Arc::new(CallersOut::new(engine)));
        engine.health().check()?;
        let driver = engine.context().enter()?;
        renew_exit_handler();
        // SAFETY: the stream is this driver's, and the lane keeps the job until the signal says
        // that the device is done.
        let submitted =
            unsafe { header.time(work, (&driver, stream), |work| work.submit(&driver, stream)) };
        renew_exit_handler();
        let recorded = queue.lane.record(&driver, stream);
        submitted.and(recorded.map(|event| self.signal = Signal::Event(event)))
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        if let Some(key) = self.watch_key {
            let failure = self.turn.queue.engine().health().failure();
            failure.unwatch(Stage::Done, key);
        }
        if let Some(job) = self.job.take() {
            let signal = std::mem::replace(&mut self.signal, Signal::StreamIdle);
            self.turn.end(job, signal, self.result.clone());
        }
    }
}

/// A stream's turn. As a waker, it ends that when the device fails, since the other library may
/// then never return.
struct Turn {
    queue: Arc<StreamState>,
    completion: Arc<Completion>,
    is_over: AtomicBool,
}

impl Turn {
    /// Only the first call counts.
    fn end(&self, job: Box<dyn Job>, signal: Signal, result: Result<()>) {
        if self.is_over.swap(true, Relaxed) {
            return;
        }
        if let Err(error) = result {
            job.fail(error);
        }
        let mut wakeups = Wakeups::default();
        self.completion.advance(Stage::Submitted, &mut wakeups);
        self.queue.lane.push(InFlight {
            signal,
            weight: job.weight(),
            resources: job,
        });
        self.queue.note_in_hand(None);
        self.queue.end_turn();
    }
}

impl Wake for Turn {
    fn wake(self: Arc<Self>) {
        // The job stays with its thread, so an empty one takes its place in the lane.
        let mut header = self.queue.header(Default::default(), None);
        header.completion = self.completion.clone();
        let failure = self.queue.engine().health().check();
        self.end(job::boxed(header, Marker), Signal::StreamIdle, failure);
    }
}
