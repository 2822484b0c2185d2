//! Who submits: the caller if nothing can block, and otherwise a submitter thread.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Wake, Waker};

use smallvec::smallvec;

use super::run::Outcome;
use crate::backend::RawStream;
use crate::completion::{Pace, Stage, Wakeups};
use crate::error::Result;
use crate::runtime::StreamState;
use crate::runtime::dependency::Blocker;
use crate::runtime::driver_access::Privilege;
use crate::runtime::encode::{self, Encoder, Obstacle};
use crate::runtime::engine::{Drain, Grant};
use crate::runtime::graph_cache::BATCH_LENGTHS;
use crate::runtime::operation::{Operation, Run};

/// Streams share hardware queues, so above this weight on the whole device, only a submitter
/// takes the risk of finding one full.
const CALLERS_DEVICE_LOAD: usize = 768;
/// The most weight that a caller submits.
const CALLERS_WEIGHT: usize = 64;
/// How many operations of one stream a submitter sends singly before it serves the next stream.
const SHARE: usize = 64;

/// How a stretch of submitting has ended, and the number of the operation that was next then.
type Stop = (Result<Outcome, Obstacle>, u64);

impl StreamState {
    /// For a caller that has the submit token, with `operation` next on the stream.
    #[inline]
    pub(in crate::runtime) fn submit_or_hand_over(
        self: &Arc<Self>,
        operation: Box<Operation>,
        pace: &Pace,
    ) {
        let (engine, number) = (self.engine(), operation.completion.number());
        let (mut run, mut wakeups): (Run, _) = (smallvec![operation], Wakeups::default());
        let mut outcome = Err(Obstacle::NeedsPrivilege);
        if self.group.settings.callers_submit
            && pace.may_submit()
            && run[0].dependencies.is_resolved()
            && run[0].weight() <= CALLERS_WEIGHT
            && engine.reactor.load() < CALLERS_DEVICE_LOAD
            && engine.has_events(run[0].stopwatch.is_some())
            && let Some(stream) = self.stream_for_caller(&run[0])
            && let Some(_admission) = engine.try_admit_caller()
        {
            let encoder = self.encoder(Privilege::Caller, Some(stream));
            outcome = self.submit(&mut run, &encoder, &mut wakeups);
        }
        if let Some(mut operation) = run.pop() {
            operation.stamp();
            self.backlog.put_back([operation].into_iter());
        }
        self.pass_token((outcome, number));
    }

    /// Binds the device. Without `stream` it takes the leased one, or else creates one.
    #[inline]
    fn encoder(&self, privilege: Privilege, stream: Option<RawStream>) -> Result<Encoder<'_>> {
        let engine = self.engine();
        let driver = engine.context().enter()?;
        Ok(Encoder {
            stream: stream.map_or_else(|| self.in_flight.lease.stream_or_new(&driver), Ok)?,
            engine,
            driver,
            privilege,
            launches_as_graphs: self.group.settings.launches_as_graphs,
        })
    }

    #[inline]
    fn pass_token(self: &Arc<Self>, (outcome, number): Stop) {
        match outcome {
            Ok(Outcome::Committed) => self.release_token(),
            Ok(Outcome::HostStep(operation, stream)) => self.begin_host_step(operation, stream),
            Err(Obstacle::Blocked(blocker)) => self.wait_for(number, blocker),
            Err(_) => self.wake_by_ref(),
        }
    }

    /// A submitter's share of the backlog: one batch, or up to `SHARE` single operations.
    fn submit_share(self: &Arc<Self>, privilege: Privilege) -> Stop {
        let (mut wakeups, may_stall) = (Wakeups::default(), privilege == Privilege::Stalling);
        let _guard = self.engine().lock_for(may_stall);
        let encoder = self.encoder(privilege, None);
        let mut waiting = self.take_share();
        let batch = encode::batch_length(waiting.iter().map(|it| &**it));
        let stop = match batch
            .map(|length| self.submit_front(&mut waiting, length, &encoder, &mut wakeups))
        {
            // Everybody else is kept out of the driver meanwhile.
            None if may_stall => self.submit_singly(&mut waiting, 1, &encoder, &mut wakeups),
            // A whole share, or a driver that builds no graphs would be asked again for each launch.
            None | Some((Err(Obstacle::Unbatchable), _)) => {
                self.submit_singly(&mut waiting, SHARE, &encoder, &mut wakeups)
            }
            Some(stop) => stop,
        };
        if !waiting.is_empty() {
            self.backlog.put_back(waiting.into_iter());
        }
        stop
    }

    fn submit_singly(
        self: &Arc<Self>,
        waiting: &mut VecDeque<Box<Operation>>,
        most: usize,
        encoder: &Result<Encoder<'_>>,
        wakeups: &mut Wakeups,
    ) -> Stop {
        let mut was_batchable = true;
        for _ in 0..most.min(waiting.len()) {
            // A run of launches that begins here may make a batch in the next share.
            let is_batchable = encode::may_batch(&waiting[0]);
            if !std::mem::replace(&mut was_batchable, is_batchable) && is_batchable {
                break;
            }
            let stop = self.submit_front(waiting, 1, encoder, wakeups);
            if !matches!(stop.0, Ok(Outcome::Committed)) {
                return stop;
            }
        }
        (Ok(Outcome::Committed), 0)
    }

    fn take_share(&self) -> VecDeque<Box<Operation>> {
        let may_batch = (self.backlog).inspect(|waiting, _| {
            waiting
                .front()
                .is_some_and(|oldest| encode::may_batch(oldest))
        });
        // Operations that come back must not push a producer that has awaited `ready` over the limit.
        let half = self.group.settings.backlog_limit / 2;
        self.backlog
            .take(half.min(if may_batch { BATCH_LENGTHS[0] } else { SHARE }))
    }

    /// Submits the first `length` of `waiting` as one run, or leaves them there.
    #[inline]
    fn submit_front(
        self: &Arc<Self>,
        waiting: &mut VecDeque<Box<Operation>>,
        length: usize,
        encoder: &Result<Encoder<'_>>,
        wakeups: &mut Wakeups,
    ) -> Stop {
        let mut run = Run::from_iter(waiting.drain(..length));
        let number = run[0].completion.number();
        let outcome = self.submit(&mut run, encoder, wakeups);
        run.into_iter()
            .rev()
            .for_each(|operation| waiting.push_front(operation));
        (outcome, number)
    }

    /// The driver stream that `operation` can go to right now, if there is one.
    #[inline]
    fn stream_for_caller(&self, operation: &Operation) -> Option<RawStream> {
        let lease = &self.in_flight.lease;
        let may_lease = || self.lease_blocker(operation).is_none();
        (lease.stream()).or_else(|| may_lease().then(|| lease.stream_or_idle())?)
    }

    /// For a submitter. If the stream is awaited, the token has gone with the wait.
    fn request_stream(self: &Arc<Self>) -> Grant {
        if self.in_flight.lease.resume() {
            return Grant::Held;
        }
        while let Some(Blocker { operation, stage }) = self.first_lease_blocker() {
            if operation.wake_at(stage, &mut None, &Waker::from(self.clone())) {
                return Grant::Awaited;
            }
        }
        let stream = self.clone();
        self.engine()
            .request_stream(&self.in_flight.lease, move || stream.wake())
    }

    fn first_lease_blocker(&self) -> Option<Blocker> {
        // Taken out, since resolving can take long.
        let mut first = self.backlog.take(1).pop_front()?;
        let unresolved = first.dependencies.resolve(&first.completion).err();
        let blocker = unresolved.or_else(|| self.lease_blocker(&first));
        self.backlog.put_back([first].into_iter());
        blocker
    }

    /// The last driver streams are kept for work that can start. Otherwise the many followers of
    /// one long kernel would take them all.
    fn lease_blocker(&self, operation: &Operation) -> Option<Blocker> {
        if !self.in_flight.lease.is_scarce() {
            return None;
        }
        let mut earlier = operation
            .dependencies
            .iter()
            .map(|dependency| &dependency.on);
        let unfinished = earlier.find(|on| !on.has_reached(Stage::Done))?;
        Some(Blocker::until(unfinished.clone(), Stage::Done))
    }
}

impl Drain for StreamState {
    fn drain(self: Arc<Self>) {
        self.backlog.inspect(|waiting, summary| {
            summary.in_hand_since = waiting.front().and_then(|oldest| oldest.queued_at);
        });
        let privilege = match self.request_stream() {
            Grant::Held => Privilege::Submitter,
            Grant::ToCreate => Privilege::Stalling,
            Grant::Awaited => return,
        };
        self.engine().refill_events();
        let mut stop = self.submit_share(privilege);
        if matches!(stop.0, Err(Obstacle::NeedsPrivilege)) {
            stop = self.submit_share(Privilege::Stalling);
        }
        if !matches!(stop.0, Ok(Outcome::HostStep(..))) {
            self.note_in_hand(None);
        }
        self.pass_token(stop);
    }
}
