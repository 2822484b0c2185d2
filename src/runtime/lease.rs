//! How a stream comes by a driver stream, and when the device gets more of those.
//!
//! On CUDA, creating a stream now and then waits for every running kernel, and holds up all
//! launches meanwhile. So where none is idle, work waits for one to come free.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::task::{Wake, Waker};
use std::time::Duration;

use super::dependency::Blocker;
use super::job::Job;
use super::{Engine, StreamState};
use crate::backend::{Offer, Priority, RawStream};
use crate::completion::{Completion, Stage};
use crate::error::Result;
use crate::runtime::reactor::InFlightQueue;

const NAP: Duration = Duration::from_millis(1);
/// The stock grows once no stream has come free for this many naps: those who have them may be
/// waiting for those who have not. Counting naps keeps a pause of the whole process out of it.
const PATIENCE: u32 = 100;
/// The most streams that are made at once.
const GROWTH: usize = 32;

pub(super) enum Lease {
    Held,
    /// Submitting will create the stream, which is a stalling call.
    ToCreate,
    /// Somebody else will call back.
    Awaited,
}

impl StreamState {
    /// Makes the driver stream of the next operation this stream's for life.
    pub(crate) fn keep_driver_stream(&self) {
        self.lane.keep_stream();
    }

    /// For a caller that holds the turn: where `job` can go right now, if anywhere.
    #[inline]
    pub(super) fn stream_for(&self, job: &dyn Job) -> Option<RawStream> {
        self.lane.leased_stream().or_else(|| {
            let may_lease = self.lease_blocker(job).is_none();
            may_lease.then(|| self.lane.existing_stream())?
        })
    }

    /// For the submitter. If the lease is awaited, the turn has gone with the wait.
    pub(super) fn lease(self: &Arc<Self>) -> Lease {
        if self.lane.resume_lease() {
            return Lease::Held;
        }
        while let Some(Blocker { operation, stage }) = self.first_lease_blocker() {
            if operation.wake_at(stage, &mut None, &Waker::from(self.clone())) {
                return Lease::Awaited;
            }
        }
        let queue = self.clone();
        self.engine().lease(&self.lane, move || queue.wake())
    }

    /// Notes that the driver stream has waits for `job`, which would hold up another lessee.
    pub(super) fn note_waits_for(&self, job: &dyn Job) {
        self.last_to_wait.store(number_of(job), Relaxed);
    }

    /// For the turn's holder, before `job` waits on the host.
    pub(super) fn pause_lease_for(&self, job: &dyn Job) {
        if self.last_to_wait.load(Relaxed) != number_of(job) {
            self.lane.pause_lease();
        }
    }

    fn first_lease_blocker(&self) -> Option<Blocker> {
        // Taken out, since resolving can take long.
        let mut job = self.backlog.take(1).pop_front()?;
        let header = job.parts().0;
        let unresolved = header.dependencies.resolve(&header.completion).err();
        let blocker =
            unresolved.or_else(|| Some(Blocker::until(self.lease_blocker(&*job)?, Stage::Done)));
        self.backlog.put_back(std::iter::once(job));
        blocker
    }

    /// The last streams are kept for work that can start. Else the many followers of one long
    /// kernel would take them all.
    fn lease_blocker(&self, job: &dyn Job) -> Option<Arc<Completion>> {
        if !self.lane.reactor().streams.is_scarce(self.priority()) {
            return None;
        }
        let mut earlier = job.header().dependencies.iter().map(|d| &d.on);
        earlier.find(|on| !on.has_reached(Stage::Done)).cloned()
    }
}

fn number_of(job: &dyn Job) -> u64 {
    (job.completion().place.as_ref()).map_or(0, |place| place.number())
}

impl Engine {
    /// For a lane that has no stream. `ask_again` is called if the lease is awaited.
    fn lease(
        self: &Arc<Self>,
        lane: &Arc<InFlightQueue>,
        ask_again: impl FnOnce() + Send + 'static,
    ) -> Lease {
        let (priority, lessee) = (lane.priority, lane.clone());
        let waiter = move |stream: Option<RawStream>| {
            if let Some(stream) = stream {
                lessee.lease(stream);
            }
            ask_again();
        };
        match self.reactor.streams.request(priority, waiter) {
            Offer::Idle(stream) => {
                lane.lease(stream);
                Lease::Held
            }
            Offer::Create => Lease::ToCreate,
            Offer::Wait { is_first } => {
                if is_first {
                    let growth = Growth {
                        engine: self.clone(),
                        priority,
                        is_over: false,
                    };
                    self.stream_makers.run(move || growth.run());
                }
                Lease::Awaited
            }
        }
    }

    /// Blocks until `lane`, which is the library's own, has a stream.
    pub(super) fn lease_blocking(self: &Arc<Self>, lane: &Arc<InFlightQueue>) -> Result<RawStream> {
        loop {
            if let Some(stream) = lane.leased_stream() {
                return Ok(stream);
            }
            let (sender, receiver) = mpsc::channel::<()>();
            match self.lease(lane, move || drop(sender)) {
                Lease::ToCreate => return self.stalling_call(|driver| lane.stream(driver)),
                Lease::Held | Lease::Awaited => _ = receiver.recv(),
            }
        }
    }
}

/// Watches a shortage until it is over. Dropped any sooner, it leaves nobody waiting.
struct Growth {
    engine: Arc<Engine>,
    priority: Priority,
    is_over: bool,
}

impl Growth {
    fn run(mut self) {
        let (mut returns, mut naps) = (0, 0);
        while let Some(shortage) = self.engine.reactor.streams.shortage(self.priority) {
            if std::mem::replace(&mut returns, shortage.returns) != shortage.returns {
                naps = 0;
            }
            let is_overdue = naps >= PATIENCE || self.engine.health().is_failing();
            if (is_overdue || self.engine.is_idle())
                && self.grow(shortage.waiters.min(GROWTH), is_overdue).is_err()
            {
                return;
            }
            std::thread::sleep(NAP);
            naps += 1;
        }
        self.is_over = true;
    }

    fn grow(&self, count: usize, is_overdue: bool) -> Result<()> {
        let (engine, priority) = (&self.engine, self.priority);
        engine.stalling_call(|driver| {
            // Under the guard, an idle device stays idle.
            if is_overdue || engine.is_idle() {
                for _ in 0..count {
                    (engine.reactor.streams).give_back(priority, driver.create_stream(priority)?);
                }
            }
            Ok(())
        })
    }
}

impl Drop for Growth {
    fn drop(&mut self) {
        if !self.is_over && !crate::sys::is_forked() {
            self.engine.reactor.streams.dismiss_waiters(self.priority);
        }
    }
}
