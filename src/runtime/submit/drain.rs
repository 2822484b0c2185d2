//! Who submits: the caller if nothing can block, and otherwise a submitter thread.

use std::sync::Arc;
use std::task::{Wake, Waker};

use smallvec::smallvec;

use super::automatic::next_run;
use super::run::{Outcome, Stop, Waiting};
use crate::backend::RawStream;
use crate::completion::{Pace, Stage, Wakeups};
use crate::error::Result;
use crate::runtime::StreamState;
use crate::runtime::automatic::LONGEST_RUN;
use crate::runtime::dependency::Blocker;
use crate::runtime::driver_access::Privilege;
use crate::runtime::encode::{self, Encoder, Obstacle};
use crate::runtime::engine::{Drain, Grant};
use crate::runtime::gathering::Gathering;
use crate::runtime::graph_cache::BATCH_LENGTHS;
use crate::runtime::in_flight::Feeder;
use crate::runtime::operation::{Operation, Run};

/// Streams share hardware queues, so above this weight on the whole device, only a submitter
/// takes the risk of finding one full.
const CALLERS_DEVICE_LOAD: usize = 768;
/// How many operations of one stream a submitter sends singly before it serves the next stream.
const SHARE: usize = 64;

impl StreamState {
    /// For a caller that has the submit token, with `operation` next on the stream.
    #[inline]
    pub(in crate::runtime) fn submit_or_hand_over(
        self: &Arc<Self>,
        operation: Box<Operation>,
        pace: &Pace,
    ) {
        let number = operation.completion.number();
        let (mut run, mut wakeups): (Run, _) = (smallvec![operation], Wakeups::default());
        let mut outcome = Err(Obstacle::NeedsPrivilege);
        if let Some((stream, _admission)) = self.admit_caller(&run[0], pace.may_submit()) {
            let encoder = self.encoder(Privilege::Caller, Some(stream));
            outcome = self.submit(&mut run, &encoder, &mut None, &mut wakeups);
        }
        if let Some(mut operation) = run.pop() {
            operation.stamp();
            self.backlog.put_back([operation].into_iter());
        }
        self.pass_token((outcome, number));
    }

    /// For a caller that has claimed the parked token.
    pub(in crate::runtime) fn submit_gathered(self: &Arc<Self>, pace: &Pace) {
        // The run, and the operation that may have ended it.
        let (mut waiting, mut wakeups) = (self.backlog.take(LONGEST_RUN + 1), Wakeups::default());
        let mut stop = (Err(Obstacle::NeedsPrivilege), 0);
        let has_time =
            pace.may_submit() || pace.may_submit_alone() && !self.in_flight.has_company();
        if let Some(first) = waiting.front()
            && self.engine().has_events(self.engine().history.is_in_use())
            && let Some((stream, _admission)) = self.admit_caller(first, has_time)
        {
            let encoder = self.encoder(Privilege::Caller, Some(stream));
            stop = self.submit_runs(&mut waiting, 2, &encoder, &mut wakeups);
        }
        if !waiting.is_empty() {
            self.backlog.put_back(waiting.into_iter());
        }
        self.pass_token(stop);
    }

    /// Lets this thread submit `operation` to the driver stream that it returns, if that cannot block.
    #[inline]
    fn admit_caller(
        &self,
        operation: &Operation,
        has_time: bool,
    ) -> Option<(RawStream, impl Sized + use<'_>)> {
        let may_submit = self.group.settings.callers_submit
            && has_time
            && self.is_light(operation)
            && self.engine().reactor.load() < CALLERS_DEVICE_LOAD;
        let stream = may_submit.then(|| self.stream_for_caller(operation))??;
        Some((stream, self.engine().try_admit_caller()?))
    }

    #[inline]
    fn is_light(&self, operation: &Operation) -> bool {
        operation.dependencies.is_resolved()
            && self.engine().has_events(operation.stopwatch.is_some())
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
            launches_as_graphs: self.group.settings.launches_as_graphs != Some(false),
        })
    }

    #[inline]
    fn pass_token(self: &Arc<Self>, (outcome, number): Stop) {
        match outcome {
            Ok(Outcome::Committed) => self.release_token(),
            Ok(Outcome::HostStep(operation, stream)) => self.begin_host_step(operation, stream),
            Ok(Outcome::Gathering(oldest)) => self.park_token(oldest),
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
        let submit =
            |length| self.submit_front((&mut waiting, length), &encoder, &mut None, &mut wakeups);
        let stop = match batch.map(submit) {
            // Everybody else is kept out of the driver meanwhile.
            None if may_stall => {
                self.submit_front((&mut waiting, 1), &encoder, &mut None, &mut wakeups)
            }
            // A whole share, or a driver that builds no graphs would be asked again for each launch.
            None | Some((Err(Obstacle::Unbatchable), _)) => {
                self.submit_runs(&mut waiting, SHARE, &encoder, &mut wakeups)
            }
            Some(stop) => stop,
        };
        if !waiting.is_empty() {
            self.backlog.put_back(waiting.into_iter());
        }
        stop
    }

    /// Submits up to `most` single operations or automatic runs.
    fn submit_runs(
        self: &Arc<Self>,
        waiting: &mut Waiting,
        most: usize,
        encoder: &Result<Encoder<'_>>,
        wakeups: &mut Wakeups,
    ) -> Stop {
        let is_caller = !matches!(encoder, Ok(it) if it.privilege > Privilege::Caller);
        let mut was_batchable = true;
        for count in 0..most {
            let Some(first) = waiting.front() else { break };
            // A run of launches that begins here may make a batch in the next share.
            let is_batchable = encode::may_batch(first);
            let begins_batch = !std::mem::replace(&mut was_batchable, is_batchable) && is_batchable;
            if begins_batch || count > 0 && is_caller && !self.is_light(first) {
                break;
            }
            let (length, is_open) = match first.place.is_open {
                true => next_run(waiting),
                false => (1, false),
            };
            if is_open {
                let (oldest, flushed) = (
                    first.completion.number(),
                    self.in_flight.gathering.flushed(),
                );
                if flushed < oldest {
                    return (Ok(Outcome::Gathering(oldest)), oldest);
                } else if flushed >= oldest + length as u64 {
                    // More of it is in the backlog.
                    break;
                }
            }
            let stop = match length {
                1 => self.submit_front((waiting, 1), encoder, &mut None, wakeups),
                _ => self.submit_automatic((waiting, length), encoder, wakeups),
            };
            if !matches!(stop.0, Ok(Outcome::Committed)) {
                return stop;
            }
        }
        (Ok(Outcome::Committed), 0)
    }

    fn take_share(&self) -> Waiting {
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
        if matches!(stop.0, Err(Obstacle::NoGraph)) {
            self.build_graphs();
            stop = self.submit_share(privilege);
        }
        if matches!(stop.0, Err(Obstacle::NeedsPrivilege)) {
            stop = self.submit_share(Privilege::Stalling);
        }
        if !matches!(stop.0, Ok(Outcome::HostStep(..))) {
            self.note_in_hand(None);
        }
        self.pass_token(stop);
    }

    fn gathering(&self) -> (&Gathering, u64) {
        (&self.in_flight.gathering, self.in_flight.progress.queued())
    }
}

impl Feeder for StreamState {
    fn resume(self: Arc<Self>, may_submit: bool) {
        match may_submit {
            true => self.submit_gathered(&Pace::begin()),
            false => self.wake(),
        }
    }
}
