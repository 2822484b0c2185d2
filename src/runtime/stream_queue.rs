//! Where an operation takes its place on a stream.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use crossbeam_utils::CachePadded;
use smallvec::SmallVec;

use super::backlog::Backlog;
use super::crowd::Crowd;
use super::dependency::{Dependencies, Listing};
use super::foreign_waits::ForeignWaits;
use super::host_turn::HostWork;
use super::job::{self, Header, Job};
use super::stopwatch::Stopwatch;
use super::unreported::StreamErrors;
use super::{Engine, Group, Hold, Need, Request, Work, tracker, waits};
use crate::backend::Priority;
use crate::completion::{self, Completion, Pace, Place, Stage, Wait};
use crate::error::{Error, Result};
use crate::runtime::reactor::InFlightQueue;
use crate::sys;
use crate::trace;

/// `ready` waits until the backlog is shorter than this, or than half its limit.
const COMFORTABLE_BACKLOG: usize = 4096;

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

pub(crate) struct StreamState {
    /// Its number in spans and timelines, which no other stream of the process has.
    pub id: u64,
    pub unreported: Arc<StreamErrors>,
    pub(super) group: Arc<Group>,
    pub(super) lane: Arc<InFlightQueue>,
    /// The padding also parts the other fields from the reference count. Callers and the reactor
    /// write both all the time, while the submitter reads those fields.
    pub(super) backlog: CachePadded<Backlog<Box<dyn Job>, Books>>,
    pub(super) foreign_waits: ForeignWaits,
    /// The number of the last job for which the driver stream was made to wait.
    pub(super) last_to_wait: AtomicU64,
    key_in_engine: Option<usize>,
    is_for_a_scope: AtomicBool,
}

#[derive(Default)]
pub(super) struct Books {
    pub newest: Option<Arc<Completion>>,
    /// The newest operation that was queued as a [follower](super::follower).
    follower: Option<Arc<Completion>>,
    pub crowd: Crowd,
    /// How many operations have joined another's job that is not submitted yet.
    pub joiners: usize,
    /// When the oldest job that the submitter or a staging thread has in hand was queued.
    pub in_hand_since: Option<Instant>,
}

impl Books {
    /// The newest operation, if that has yet to enter the trackers.
    #[inline]
    pub(super) fn newest_follower(&mut self) -> Option<&Arc<Completion>> {
        self.follower.take_if(|follower| !follower.is_held());
        self.follower.as_ref()
    }
}

impl StreamState {
    pub(crate) fn new(group: Arc<Group>, priority: Priority) -> Arc<Self> {
        let (reactor, settings) = (group.engine.reactor.clone(), &group.settings);
        let lane = InFlightQueue::new(reactor, priority, settings.polling, settings.warn_after);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        Arc::new_cyclic(|queue| Self {
            id,
            unreported: Arc::new(StreamErrors::new(group.unreported.clone(), id)),
            key_in_engine: (!sys::is_forked())
                .then(|| group.engine.queues.lock().insert(queue.clone())),
            is_for_a_scope: AtomicBool::new(false),
            group,
            lane,
            foreign_waits: ForeignWaits::default(),
            last_to_wait: AtomicU64::new(0),
            backlog: Backlog::new(Books::default()).into(),
        })
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.group.engine
    }

    /// Has its operations ignore reservations: a scope queues a child only in that child's turn.
    pub(crate) fn dedicate_to_a_scope(&self) {
        self.is_for_a_scope.store(true, Relaxed);
    }

    pub(super) fn is_for_a_scope(&self) -> bool {
        self.is_for_a_scope.load(Relaxed)
    }

    pub(crate) fn priority(&self) -> Priority {
        self.lane.priority
    }

    /// Queues `work`, to run only if all of `stated` succeed. After an error nothing has been
    /// touched.
    pub(crate) fn enqueue(
        self: &Arc<Self>,
        mut request: Request<'_>,
        stated: &[Arc<Completion>],
        work: impl Work,
    ) -> Result<Arc<Completion>> {
        let header = self.header(std::mem::take(&mut request.holds), request.host_work.take());
        let completion = header.completion.clone();
        let mut job = job::boxed(header, work);
        let mut span = None;
        if request.is_timed || trace::is_on() {
            let (header, work) = job.parts();
            span = self.open_span(work.describe(), |names: &mut _| work.name_kernels(names));
            header.stopwatch = Stopwatch::start(request.is_timed, span.clone());
        }
        self.enqueue_job(job, &request, stated)
            .inspect_err(|error| span.iter().for_each(|span| span.note_error(error)))?;
        Ok(completion)
    }

    #[inline]
    pub(super) fn new_completion(&self) -> Arc<Completion> {
        Arc::new(Completion::new(Some(Place::new(&self.lane))))
    }

    #[inline]
    pub(super) fn header(
        self: &Arc<Self>,
        holds: SmallVec<[Hold; 4]>,
        host_work: Option<HostWork>,
    ) -> Header {
        Header {
            completion: self.new_completion(),
            dependencies: Dependencies::default(),
            host_work,
            queued_at: None,
            holds,
            stopwatch: None,
            queue: self.clone(),
        }
    }

    fn enqueue_job(
        self: &Arc<Self>,
        job: Box<dyn Job>,
        request: &Request<'_>,
        stated: &[Arc<Completion>],
    ) -> Result<()> {
        sys::check_not_forked()?;
        let pace = Pace::begin();
        // Freeing this can wait until the device is busy with the job.
        let mut former_tail = None;
        let (mut follower, mut pending) = (None, waits::Pending::default());
        let turn = self.backlog.join(job, |job, books, ahead| {
            self.check_accepts(ahead.unwrap_or(0), || job.work().ignores_limit())?;
            let (header, work) = job.parts();
            let event = request.after.map(|(operation, _)| operation);
            let after = books.newest_follower().into_iter().chain(event);
            if self.may_have_to_follow(&request.accesses, after.clone()) {
                follower = self.reserve(&header.completion, work, request, after, &mut pending)?;
            }
            header.queued_at = pace.began_at();
            if ahead.is_some() {
                header.stamp();
            }
            let Header {
                completion,
                dependencies,
                ..
            } = header;
            if let Some(place) = &completion.place {
                place.set_number(self.lane.attention.note_queued());
            }
            if let Some(follower) = &follower {
                follower.hold_back(dependencies);
                books.follower = Some(completion.clone());
            } else {
                let listing = Listing(dependencies, completion);
                tracker::link(&request.accesses, completion, listing, drop);
            }
            if let Some((operation, need)) = request.after {
                dependencies.add(completion, operation, need);
            }
            for operation in stated {
                dependencies.add(completion, operation, Need::Success);
            }
            dependencies.sort();
            former_tail = books.newest.replace(completion.clone());
            Ok::<_, Error>(())
        })?;
        if let Some(follower) = follower {
            follower.start_waiting();
        }
        if let Some(job) = turn {
            self.submit_or_hand_over(job, &pace);
        }
        Ok(())
    }

    /// Runs under the backlog's lock, so a shutdown that has seen the tail has seen everything.
    pub(super) fn check_accepts(
        &self,
        waiting: usize,
        is_exempt: impl FnOnce() -> bool,
    ) -> Result<()> {
        self.group.check_open()?;
        let limit = self.group.settings.backlog_limit;
        if waiting >= limit && !is_exempt() {
            return Err(Error::Overloaded {
                what: "operations in a stream's backlog (`backlog_limit`)",
                limit,
                unsent: Default::default(),
            });
        }
        Ok(())
    }

    /// Waits until the backlog is short.
    pub(crate) async fn ready(&self) -> Result<()> {
        let room = COMFORTABLE_BACKLOG.min(self.group.settings.backlog_limit / 2);
        sys::check_not_forked()?;
        completion::spend_budget().await;
        loop {
            self.group.check_open()?;
            let in_the_way = self.backlog.inspect(|jobs, books| {
                let job = jobs.len().checked_sub(room).map(|index| &jobs[index]);
                let job = job.map(|job| job.header().completion.clone());
                job.or_else(|| books.crowd.in_the_way(room))
            });
            let Some(operation) = in_the_way else {
                return Ok(());
            };
            // That operation's own failure is no concern here.
            let moved_on = Wait::new(operation, Stage::Submitted);
            drop(self.group.while_open(moved_on).await?);
        }
    }

    /// The operation that was queued last.
    pub(crate) fn tail(&self) -> Option<Arc<Completion>> {
        self.backlog.inspect(|_, books| books.newest.clone())
    }

    /// How many operations were queued here after `operation`, if that was.
    pub(crate) fn count_after(&self, operation: &Completion) -> Option<u64> {
        let place = operation.place.as_ref()?;
        let is_here = place.stream_id() == Arc::as_ptr(&self.lane).addr();
        is_here.then(|| self.lane.attention.queued().saturating_sub(place.number()))
    }

    pub(crate) fn pending(&self) -> u64 {
        self.lane.attention.pending()
    }

    /// How many operations wait for the driver, and how many jobs it has.
    pub(crate) fn depths(&self) -> (u64, u64) {
        // In this order, as a job that moves on meanwhile must not count twice.
        let (queued, joiners) =
            (self.backlog).inspect(|_, books| (self.lane.attention.queued(), books.joiners));
        let (submitted, in_flight) = self.lane.submitted_and_in_flight();
        (queued.saturating_sub(submitted) + joiners as u64, in_flight)
    }

    pub(crate) fn oldest_queued_at(&self) -> Option<Instant> {
        // The lane last, as that is where operations go: none slips past unseen.
        let unsubmitted = self.backlog.inspect(|jobs, books| {
            let waiting = jobs.front().map(|job| job.queued_at());
            books.in_hand_since.or(waiting)
        });
        self.lane.oldest_queued_at().or(unsubmitted)
    }
}

impl Drop for StreamState {
    fn drop(&mut self) {
        if let Some(key) = self.key_in_engine
            && !sys::is_forked()
        {
            self.group.engine.queues.lock().remove(key);
        }
    }
}
