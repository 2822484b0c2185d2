//! An operation that the host carries out, on a stream that stands still for it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::job::Job;
use super::{Engine, StreamQueue};
use crate::driver::{RawCopy, RawStream};
use crate::error::{Error, Result};
use crate::reactor::{InFlight, Lane, Signal, Stage, Wakeups};

/// A chunk takes the copy engine some tens of microseconds, which is less than a sleep does.
const SPIN: Duration = Duration::from_micros(500);
const NAP: Duration = Duration::from_micros(100);

pub(super) type HostWork = Box<dyn FnOnce(HostTurn) + Send>;

/// A stream's turn, and the job whose it is. Dropping it ends both, as a failure.
pub(crate) struct HostTurn {
    queue: Arc<StreamQueue>,
    job: Option<Box<dyn Job>>,
    stream: RawStream,
    result: Result<()>,
}

impl HostTurn {
    pub(super) fn begin(queue: Arc<StreamQueue>, job: Box<dyn Job>, stream: RawStream) -> Self {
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

    pub(crate) fn finish(mut self, result: Result<()>) {
        self.result = result;
    }
}

impl Drop for HostTurn {
    fn drop(&mut self) {
        let Some(job) = self.job.take() else { return };
        if let Err(error) = &self.result {
            job.completion().fail(error.clone());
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

/// A driver stream on which the library's own threads copy, and wait for each copy.
#[derive(Clone)]
pub(crate) struct BlockingStream {
    engine: Arc<Engine>,
    lane: Arc<Lane>,
    stream: RawStream,
}

impl BlockingStream {
    /// A stream that nothing else uses. Stalling.
    pub(crate) fn open(engine: &Arc<Engine>) -> Result<Self> {
        let lane = Lane::unwatched(engine.reactor.clone());
        Ok(Self {
            stream: match lane.existing_stream() {
                Some(stream) => stream,
                None => engine.stalling_call(|driver| lane.stream(driver))?,
            },
            engine: engine.clone(),
            lane,
        })
    }

    /// Copies, and returns once the device has let go of both sides, also after an error.
    ///
    /// # Safety
    ///
    /// Both ranges are valid until this returns, and nothing else uses them in conflict.
    pub(crate) unsafe fn copy(&self, copy: RawCopy) -> Result<()> {
        let quick_calls = self.engine.stall_guard.read();
        self.engine.slow_call(|driver| {
            // SAFETY: the lane owns the stream, and this call waits for the copy.
            unsafe { driver.copy(self.stream, copy) }?;
            let event = self.lane.record(driver, self.stream).ok();
            drop(quick_calls);

            let started = Instant::now();
            // SAFETY: the lane owns both handles.
            let has_finished = || unsafe {
                match &event {
                    Some(event) => driver.query_event(**event),
                    None => driver.query_stream(self.stream),
                }
            };
            // With no way to learn when the copy ends, the device is as good as lost.
            while !has_finished().map_err(Error::into_fault)? {
                if started.elapsed() < SPIN {
                    std::thread::yield_now();
                } else {
                    std::thread::sleep(NAP);
                }
            }
            event.into_iter().for_each(|event| self.lane.recycle(event));
            Ok(())
        })
    }
}
