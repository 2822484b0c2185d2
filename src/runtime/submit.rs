//! What the holder of a stream's turn does: it hands jobs to the driver, in order.

use std::collections::VecDeque;
use std::iter::once;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Instant;

use smallvec::SmallVec;

use super::dependency::Blocker;
use super::job::{Header, Job};
use super::lease::Lease;
use super::{StreamState, ruined};
use crate::backend::{Bound, RawStream};
use crate::completion::{Completion, Pace, Stage, Wakeups};
use crate::error::Result;
use crate::runtime::reactor::{InFlight, Signal};
use crate::sys;

/// The most weight that one stream has in flight. A launch blocks once the driver's queue is
/// full, which on CUDA is at about 1,020 entries.
const WINDOW: usize = 512;
/// Streams share hardware queues, so above this weight on the whole device, only the submitter
/// takes the risk of finding one full.
const CALLERS_DEVICE_LOAD: usize = 768;
/// How many jobs of one stream the submitter sends before it serves the next stream.
const SHARE: usize = 64;

/// Where jobs go, or why they cannot.
type Target<'a> = Result<(Bound<'a>, RawStream)>;

pub(super) enum Outcome {
    Submitted,
    /// The turn has gone with the job.
    RunningOnHost,
    Blocked(Box<dyn Job>, Blocker),
}

impl StreamState {
    /// Submits `job` from the caller's thread if nothing can block, and passes the turn on.
    pub(super) fn submit_or_hand_over(self: &Arc<Self>, job: Box<dyn Job>, pace: &Pace) {
        let engine = self.engine();
        if self.group.settings.callers_submit
            && pace.may_submit()
            && !job.may_stall()
            && job.header().dependencies.is_resolved()
            && job.weight() <= SHARE
            && engine.reactor.load() < CALLERS_DEVICE_LOAD
            && engine.has_events(job.header().stopwatch.is_some())
            && let Some(stream) = self.stream_for(&*job)
            && let Some(entry) = engine.callers.try_enter()
            && let Some(guard) = engine.stall_guard.try_read()
            && !engine.foreign.keeps_callers_out()
            && engine.context().admits_this_thread()
        {
            let mut wakeups = Wakeups::default();
            let target = engine.context().enter().map(|driver| (driver, stream));
            let outcome = self.submit(job, &target, &mut wakeups);
            drop((target, guard, entry));
            self.pass_turn(outcome);
        } else {
            self.put_back(job);
            self.wake_by_ref();
        }
    }

    /// The submitter's share of the work: at most `SHARE` jobs, or one batch.
    pub(super) fn drain(self: &Arc<Self>) {
        let engine = self.engine();
        let mut wakeups = Wakeups::default();
        let may_stall = |job: &(dyn Job + 'static)| job.may_stall();
        let (first_may_stall, mut is_in_run) = self.backlog.inspect(|jobs, books| {
            books.in_hand_since = jobs.front().map(|job| job.queued_at());
            let first = jobs.front().map(|job| &**job);
            let may_batch = |job| self.may_batch(job);
            (first.is_some_and(may_stall), first.is_some_and(may_batch))
        });
        let needs_stream = match self.lease() {
            Lease::Held => false,
            Lease::ToCreate => true,
            Lease::Awaited => return,
        };
        engine.refill_events();
        if is_in_run && let Some(outcome) = self.submit_batch() {
            return self.end_drain(outcome);
        }
        let stalls = first_may_stall || needs_stream;
        let guard = engine.submitters_guard(stalls);
        let target = engine.context().enter().and_then(|driver| {
            let stream = self.lane.stream(&driver)?;
            Ok((driver, stream))
        });

        let mut may_follow = |job: &(dyn Job + 'static)| {
            let was_in_run = std::mem::replace(&mut is_in_run, self.may_batch(job));
            !may_stall(job) && (was_in_run || !is_in_run)
        };
        let mut jobs = self.take_from_backlog(if stalls { 1 } else { SHARE });
        let mut outcome = Outcome::Submitted;
        while matches!(outcome, Outcome::Submitted)
            && let Some(job) = jobs.pop_front_if(|job| stalls || may_follow(&**job))
        {
            // Another thread made these jobs. Fetch the next ones while the driver is at work.
            if let (Some(next), Some(after_next)) = (jobs.front(), jobs.get(1)) {
                sys::prefetch(Arc::as_ptr(next.completion()), size_of::<Completion>());
                sys::prefetch(&raw const **after_next, size_of_val(&**after_next));
            }
            if job.header().host_work.is_some() {
                // The turn may be gone when `submit` returns.
                self.backlog.put_back(jobs.drain(..));
            }
            outcome = self.submit(job, &target, &mut wakeups);
        }
        if !jobs.is_empty() {
            self.backlog.put_back(jobs.into_iter());
        }
        drop((target, guard));
        self.end_drain(outcome);
    }

    pub(super) fn take_from_backlog(&self, most: usize) -> VecDeque<Box<dyn Job>> {
        // Jobs that come back must not push a producer that has awaited `ready` over the limit.
        let half = self.group.settings.backlog_limit / 2;
        self.backlog.take(most.min(half))
    }

    fn end_drain(self: &Arc<Self>, outcome: Outcome) {
        if matches!(outcome, Outcome::Submitted) {
            self.note_in_hand(None);
        }
        self.pass_turn(outcome);
    }

    pub(super) fn note_in_hand(&self, since: Option<Instant>) {
        self.backlog.inspect(|_, books| books.in_hand_since = since);
    }

    fn pass_turn(self: &Arc<Self>, outcome: Outcome) {
        match outcome {
            Outcome::Submitted => self.end_turn(),
            Outcome::RunningOnHost => {}
            Outcome::Blocked(job, Blocker { operation, stage }) => {
                self.pause_lease_for(&*job);
                self.put_back(job);
                // The waker fires exactly once, so it can hold the turn.
                if !operation.wake_at(stage, &mut None, &Waker::from(self.clone())) {
                    self.wake_by_ref();
                }
            }
        }
    }

    fn put_back(&self, mut job: Box<dyn Job>) {
        job.parts().0.stamp();
        self.backlog.put_back(once(job));
    }

    pub(super) fn end_turn(self: &Arc<Self>) {
        if !self.backlog.try_end_turn() {
            self.wake_by_ref();
        }
    }

    fn submit(
        self: &Arc<Self>,
        mut job: Box<dyn Job>,
        target: &Target<'_>,
        wakeups: &mut Wakeups,
    ) -> Outcome {
        let header = job.parts().0;
        if let Err(blocker) = header.dependencies.resolve(&header.completion) {
            return Outcome::Blocked(job, blocker);
        }
        let weight = job.weight();
        let host_work = job.header().host_work.as_ref();
        let is_on_device =
            !host_work.is_some_and(|host| host.needs_idle_stream()) && weight <= WINDOW;
        let cleared = match target {
            Ok((driver, stream)) if is_on_device => self
                .check_window(weight)
                .and_then(|()| self.order_on_device(&*job, driver, *stream)),
            _ => self.order_on_host(&*job),
        };
        let mut has_memory = || {
            job.parts()
                .1
                .await_memory()
                .as_ref()
                .map_or(Ok(()), await_done)
        };
        if let Err(blocker) = cleared.and_then(|()| has_memory()) {
            return Outcome::Blocked(job, blocker);
        }

        // A job that fails from here on has still made its waits, and still records its event:
        // later jobs count on it to stand for everything that came before.
        let (header, work) = job.parts();
        let verdict = self.verdict(header);

        let _submission = self.lane.reactor().begin_submission();
        let mut shortcut = None;
        let signal = match target {
            Err(error) => {
                header.fail(work, error.clone());
                Signal::Finished
            }
            Ok((driver, stream)) => {
                if verdict.is_ok()
                    && let Some(start) = header.host_work.take()
                {
                    if let Some(stopwatch) = &mut header.stopwatch {
                        stopwatch.note_start_on_host();
                    }
                    start.take_turn(self.clone(), job, *stream);
                    return Outcome::RunningOnHost;
                }
                // SAFETY: the stream is this driver's, and the lane keeps the job until the
                // signal says that the device is done.
                let result = verdict.and_then(|()| unsafe {
                    let (target, follows_others) =
                        ((driver, *stream), header.follows_other_streams());
                    header.time(work, target, |work| {
                        self.submit_work(work, target, follows_others, &mut shortcut)
                    })
                });
                let event = self.lane.record(driver, *stream);
                if let Some(error) = result.as_ref().err().or(event.as_ref().err()) {
                    header.fail(work, error.clone());
                }
                event.map_or(Signal::StreamIdle, Signal::Event)
            }
        };
        // A stream that looks for the event in the moment before the push waits on the host.
        if let Some(members) = work.members() {
            members.follow_submission(&header.completion, wakeups);
            self.note_joiners_submitted(members.len() - 1);
        }
        header.completion.advance(Stage::Submitted, wakeups);
        header.stamp();
        let entry = InFlight {
            signal,
            weight,
            resources: job,
        };
        self.lane.push_all(std::iter::empty(), entry, shortcut);
        Outcome::Submitted
    }

    /// Whether a job may run. From here on it cannot be aborted.
    #[inline]
    pub(super) fn verdict(&self, header: &Header) -> Result<()> {
        self.group.check_running()?;
        header.completion.begin()?;
        self.foreign_waits.verdict(&header.completion)?;
        ruined::verdict(&header.holds)?;
        header
            .dependencies
            .iter()
            .try_for_each(|d| d.need.verdict(&d.on))
    }

    pub(super) fn check_window(&self, weight: usize) -> Result<(), Blocker> {
        if self.lane.load() + weight <= WINDOW {
            return Ok(());
        }
        self.lane.halfway().map_or(Ok(()), |o| await_done(&o))
    }

    /// Makes the stream wait for what the job needs from other streams of this device.
    ///
    /// Work on another device is awaited by the host. A wait in the device would never end, or
    /// end with wrong data and no error, if that other device failed. So is all work while
    /// driver streams are scarce, or the followers of one long kernel would keep the last of them.
    fn order_on_device(
        &self,
        job: &dyn Job,
        driver: &Bound<'_>,
        stream: RawStream,
    ) -> Result<(), Blocker> {
        if job.header().dependencies.is_empty() {
            return Ok(());
        }
        let own_lane = Some(Arc::as_ptr(&self.lane).addr());
        let mut last_lane = None;
        let mut on_device = SmallVec::<[_; 4]>::new();
        for dependency in job.header().dependencies.iter() {
            let (operation, stream_id) = (&dependency.on, dependency.on.stream_id());
            // The newest operation of a lane comes first, and stands for the others.
            let is_covered =
                stream_id.is_some() && (stream_id == own_lane || stream_id == last_lane);
            last_lane = stream_id;
            if is_covered || operation.has_reached(Stage::Done) {
                continue;
            }
            let sibling = operation.place.as_ref().and_then(|place| {
                let lane = place.lane()?;
                Arc::ptr_eq(lane.reactor(), self.lane.reactor()).then_some((lane, place.number()))
            });
            let Some((lane, number)) = sibling.filter(|_| !self.lane.must_spare_streams()) else {
                await_done(operation)?;
                continue;
            };
            await_stage(operation, Stage::Submitted)?;
            match lane.event_of(number) {
                Some(event) => on_device.push((event, lane, operation)),
                None => await_done(operation)?,
            }
        }
        // Only now, or a job that is blocked again and again would fill the queue with waits.
        for (event, _owner, operation) in &on_device {
            self.note_waits_for(job);
            // SAFETY: `_owner` owns the event and this lane the stream, both from this driver.
            if unsafe { driver.wait_event(stream, **event) }.is_err() {
                await_done(operation)?;
            }
        }
        Ok(())
    }

    /// Requires that everything before the job has finished.
    fn order_on_host(&self, job: &dyn Job) -> Result<(), Blocker> {
        let newest = self.lane.newest();
        let dependencies = job.header().dependencies.iter().map(|d| &d.on);
        newest.iter().chain(dependencies).try_for_each(await_done)
    }
}

fn await_stage(operation: &Arc<Completion>, stage: Stage) -> Result<(), Blocker> {
    if operation.has_reached(stage) {
        return Ok(());
    }
    let operation = operation.clone();
    Err(Blocker { operation, stage })
}

fn await_done(operation: &Arc<Completion>) -> Result<(), Blocker> {
    await_stage(operation, Stage::Done)
}

/// Waking a queue gives its turn to the submitter.
impl Wake for StreamState {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.engine().submitters.hand_over(self.clone());
    }
}
