//! The state of one stream: its backlog and its in-flight queue.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};
use std::time::Instant;

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use slab::Slab;

use super::automatic::Sequence;
use super::backlog::Backlog;
use super::foreign_waits::ForeignWaits;
use super::in_flight::InFlightQueue;
use super::lease::StreamLease;
use super::member_count::MemberCount;
use super::operation::Operation;
use super::reactor::Progress;
use super::unreported::StreamErrors;
use super::{Engine, Group};
use crate::backend::Priority;
use crate::completion::{Completion, SpendBudget, Stage, Wait};
use crate::error::{Error, Result};
use crate::sys;
use crate::trace::{Description, Names, OperationSpan};

/// `ready` waits until the backlog is shorter than this, or than half its limit.
const COMFORTABLE_BACKLOG: usize = 4096;

static NEXT_ID: AtomicU64 = AtomicU64::new(1);
/// Every stream of the process.
static REGISTRY: Mutex<Slab<Weak<StreamState>>> = Mutex::new(Slab::new());

/// While it has pending work, the holder of its submit token or its submissions keep it alive.
pub(crate) struct StreamState {
    /// Its number in spans and timelines, which no other stream of the process has.
    pub id: u64,
    pub unreported: Arc<StreamErrors>,
    pub(super) group: Arc<Group>,
    pub(super) in_flight: Arc<InFlightQueue>,
    /// The padding also parts the other fields from the reference count. Callers and the reactor
    /// write both all the time, while a submitter reads those fields.
    pub(super) backlog: CachePadded<Backlog<Box<Operation>, Summary>>,
    pub(super) foreign_waits: ForeignWaits,
    /// The number of the last operation for which the driver stream was made to wait.
    pub(super) last_to_wait: AtomicU64,
    key_in_registry: Option<usize>,
    is_for_a_scope: AtomicBool,
}

/// What changes under the backlog's lock.
#[derive(Default)]
pub(super) struct Summary {
    pub newest: Option<Arc<Completion>>,
    /// The newest operation that was queued as a [follower](super::follower).
    pub follower: Option<Arc<Completion>>,
    pub sequence: Sequence,
    pub members: MemberCount,
    /// How many tasks have joined another's operation that is not submitted yet.
    pub joiners: usize,
    /// When the oldest operation that a submitter or a host step has in hand was queued.
    pub in_hand_since: Option<Instant>,
}

impl Summary {
    /// The newest operation, if that has yet to enter the trackers.
    #[inline]
    pub(super) fn newest_follower(&mut self) -> Option<&Arc<Completion>> {
        self.follower.take_if(|follower| !follower.is_held());
        self.follower.as_ref()
    }
}

impl StreamState {
    pub(crate) fn new(group: Arc<Group>, priority: Priority) -> Arc<Self> {
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let unreported = Arc::new(StreamErrors::new(group.unreported.clone(), id));
        let lease = StreamLease::new(group.engine.reactor.clone(), priority);
        let progress = Progress::new(group.settings.polling, group.settings.warn_after);
        Arc::new_cyclic(|stream: &Weak<Self>| Self {
            id,
            in_flight: InFlightQueue::new(
                lease,
                progress,
                (id, stream.clone()),
                Arc::downgrade(&unreported),
            ),
            unreported,
            group,
            backlog: Backlog::new(Summary::default()).into(),
            foreign_waits: ForeignWaits::default(),
            last_to_wait: AtomicU64::new(0),
            key_in_registry: (!sys::is_forked()).then(|| REGISTRY.lock().insert(stream.clone())),
            is_for_a_scope: AtomicBool::new(false),
        })
    }

    /// Every stream of the process that is open or has work pending.
    pub(crate) fn all() -> Vec<Arc<Self>> {
        let registry = REGISTRY.lock();
        registry.iter().filter_map(|(_, it)| it.upgrade()).collect()
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.group.engine
    }

    /// Has its operations ignore reservations: a scope queues a child only once that may run.
    pub(crate) fn dedicate_to_a_scope(&self) {
        self.is_for_a_scope.store(true, Relaxed);
    }

    pub(super) fn is_for_a_scope(&self) -> bool {
        self.is_for_a_scope.load(Relaxed)
    }

    pub(crate) fn priority(&self) -> Priority {
        self.in_flight.lease.priority
    }

    /// Makes the driver stream of the next operation this stream's for life.
    pub(crate) fn keep_driver_stream(&self) {
        self.in_flight.lease.extend_for_life();
    }

    /// Makes every operation from now on need the success of a wait that was just queued here, or
    /// fail with its refusal.
    pub(crate) fn rely_on(&self, wait: Result<&Arc<Completion>, &Error>) {
        if !sys::is_forked() {
            self.foreign_waits
                .add(wait, || self.in_flight.progress.queued());
        }
    }

    /// Calls the subscriber, so no lock may be held.
    pub(crate) fn open_span(
        &self,
        description: Description,
        kernels: impl Names,
    ) -> Option<OperationSpan> {
        OperationSpan::open(description, kernels, self.engine().info().id, self.id)
    }

    /// Waits until the backlog is short.
    pub(crate) async fn ready(&self) -> Result<()> {
        let room = COMFORTABLE_BACKLOG.min(self.group.settings.backlog_limit / 2);
        sys::check_not_forked()?;
        SpendBudget::default().await;
        loop {
            self.group.check_open()?;
            let in_the_way = self.backlog.inspect(|waiting, summary| {
                let index = waiting.len().checked_sub(room);
                let operation = index.map(|index| waiting[index].completion.clone());
                operation.or_else(|| summary.members.in_the_way(room))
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
        self.backlog.inspect(|_, summary| summary.newest.clone())
    }

    /// How many operations were queued here after `operation`, if that was.
    pub(crate) fn count_after(&self, operation: &Completion) -> Option<u64> {
        let is_here = operation.stream_id()? == Arc::as_ptr(&self.in_flight).addr();
        is_here.then(|| {
            self.in_flight
                .progress
                .queued()
                .saturating_sub(operation.number())
        })
    }

    pub(crate) fn pending(&self) -> u64 {
        self.in_flight.progress.pending()
    }

    /// How many operations wait for the driver, and how many it has.
    pub(crate) fn depths(&self) -> (u64, u64) {
        // In this order, as an operation that moves on meanwhile must not count twice.
        let (queued, joiners) = (self.backlog)
            .inspect(|_, summary| (self.in_flight.progress.queued(), summary.joiners));
        let (submitted, in_flight) = self.in_flight.submitted_and_in_flight();
        (queued.saturating_sub(submitted) + joiners as u64, in_flight)
    }

    pub(crate) fn oldest_queued_at(&self) -> Option<Instant> {
        // The in-flight queue last, as that is where operations go: none slips past unseen.
        let unsubmitted = self.backlog.inspect(|waiting, summary| {
            let oldest = waiting
                .front()
                .map(|it| it.queued_at.unwrap_or_else(Instant::now));
            summary.in_hand_since.or(oldest)
        });
        self.in_flight.oldest_queued_at().or(unsubmitted)
    }
}

impl Drop for StreamState {
    fn drop(&mut self) {
        if let Some(key) = self.key_in_registry
            && !sys::is_forked()
        {
            REGISTRY.lock().remove(key);
        }
    }
}

impl Engine {
    /// Its streams that are open or have work pending.
    pub(crate) fn streams(&self) -> Vec<Arc<StreamState>> {
        let mut streams = StreamState::all();
        streams.retain(|stream| std::ptr::eq(&**stream.engine(), self));
        streams
    }

    /// Whether `operation` is on one of its streams.
    pub(crate) fn runs(&self, operation: &Completion) -> bool {
        InFlightQueue::of(operation, &self.reactor).is_some()
    }
}

impl Group {
    pub(crate) fn streams(&self) -> Vec<Arc<StreamState>> {
        let mut streams = StreamState::all();
        streams.retain(|stream| std::ptr::eq(&*stream.group, self));
        streams
    }
}
