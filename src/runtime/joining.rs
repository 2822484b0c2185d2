//! Adds an operation to the job that waits last in the backlog, if that makes neither wait for more.
//!
//! So jobs grow for as long as their stream is busy, and never otherwise.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;

use super::job::{self, Header, Job};
use super::members::{Needs, Print, Prints};
use super::stopwatch::Stopwatch;
use super::stream_queue::Books;
use super::tracker::{self, Found, Predecessors};
use super::{Access, Hold, Members, Mode, Need, StreamState, Work};
use crate::completion::{Completion, Pace};
use crate::error::{Error, Result};
use crate::sys;
use crate::trace::{self, OperationSpan};

/// The most earlier operations that a member follows through one access.
const MOST_FOLLOWED: usize = 512;

/// Work that has members.
pub(crate) trait Shared: Work {
    fn roll(&self) -> &Members;
    fn roll_mut(&mut self) -> &mut Members;
}

/// One operation's part of such work.
pub(crate) trait Joiner {
    type Work: Shared;

    /// Whether it can be added to `work`, to run after all that is there or else beside it.
    fn fits(&self, work: &Self::Work, must_follow: bool) -> bool;

    fn add_to(&self, work: &mut Self::Work, must_follow: bool);

    /// New work with nothing in it. `before` is what it could not join, and now nothing will.
    fn start(&self, before: Option<&mut Self::Work>, is_stream_idle: bool) -> Self::Work;

    /// Its span. No lock is held.
    fn open_span(&self, queue: &StreamState) -> Option<OperationSpan>;

    /// Adds whatever it needs kept that is not there yet.
    fn add_holds(&self, holds: &mut SmallVec<[Hold; 4]>);
}

/// What orders an operation that may share a job.
pub(crate) struct Ties<'a> {
    pub accesses: &'a [Access<'a>],
    pub stated: &'a [Arc<Completion>],
    /// It follows all that is on the stream, whether or not they conflict.
    pub is_ordered: bool,
    /// Its completion will be used only through an [`Op`](crate::Op) that knows of twins.
    pub may_be_twin: bool,
}

impl Ties<'_> {
    /// Whether the operation may be a member. Its caller lists all that a member follows.
    #[inline]
    fn allow_sharing(&self) -> bool {
        !(self.accesses.iter()).any(|access| access.follows_more_than(MOST_FOLLOWED))
    }

    /// A twin must be sure to fail with the one before it.
    fn allow_twins(&self) -> bool {
        let carries_poison =
            |access: &Access<'_>| matches!(access.mode, Mode::Modify | Mode::Update);
        self.may_be_twin && self.stated.is_empty() && self.accesses.iter().any(carries_poison)
    }

    #[inline]
    fn twin_must_follow(&self) -> bool {
        let is_shared = |access: &Access<'_>| matches!(access.mode, Mode::Read | Mode::Update);
        self.is_ordered || !self.accesses.iter().all(is_shared)
    }
}

/// The newest job in the backlog.
type Open<'a, W> = Option<(&'a mut Header, &'a mut W)>;

/// What a newcomer depends on.
struct Findings<'a> {
    member: &'a Completion,
    /// The job that it hopes to join, and the last member there.
    job: Option<(&'a Header, &'a Arc<Completion>)>,
    conflicts_with_job: bool,
    need_of_previous: Need,
    others: Needs,
}

impl Findings<'_> {
    #[inline]
    fn note(&mut self, earlier: &Arc<Completion>, need: Need) {
        if self.job.is_some_and(|(_, last)| Arc::ptr_eq(last, earlier)) {
            self.need_of_previous = self.need_of_previous.max(need);
        } else if !need.holds_already(self.member, earlier) {
            self.others.push((earlier.clone(), need));
        }
    }

    /// Whether the job waits already for all that the newcomer must.
    fn is_covered_by(&self, job: &Header) -> bool {
        self.others.iter().all(|(earlier, _)| {
            Need::Order.holds_already(self.member, earlier)
                || (job.dependencies.iter()).any(|known| Arc::ptr_eq(&known.on, earlier))
        })
    }
}

impl Found for Findings<'_> {
    #[inline]
    fn conflict(&mut self, earlier: &Arc<Completion>, need: Need) {
        let place = |operation: &Completion| (operation.stream_id(), number_of(operation));
        self.conflicts_with_job |=
            (self.job).is_some_and(|(_, last)| place(last) == place(earlier));
        self.note(earlier, need);
    }

    #[inline]
    fn shared_update(&mut self, earlier: &Arc<Completion>) {
        self.note(earlier, Need::Data);
    }

    /// A member that follows very many has a job of its own instead: see [`Ties::allow_sharing`].
    fn many(&mut self, all: Predecessors) {
        if all.are_shared_updates() {
            all.for_each(|earlier| self.shared_update(earlier));
        } else {
            all.for_each(|earlier| self.conflict(earlier, all.need()));
        }
    }
}

fn number_of(operation: &Completion) -> u64 {
    operation.place.as_ref().map_or(0, |place| place.number())
}

fn set_number(operation: &Completion, number: u64) {
    if let Some(place) = &operation.place {
        place.set_number(number);
    }
}

fn parts_of<W: Shared>(job: &mut Box<dyn Job>) -> Open<'_, W> {
    let (header, work) = job.parts();
    Some((header, (work as &mut dyn Any).downcast_mut()?))
}

#[cold]
fn watch_member(job: &mut Header, span: Option<OperationSpan>, member: &(Arc<Completion>, u32)) {
    if span.is_some() || trace::is_recording() {
        let stopwatch = job.stopwatch.get_or_insert_with(|| Stopwatch::new(false));
        span.into_iter()
            .for_each(|span| stopwatch.add(span, Some(member.clone())));
    }
}

impl StreamState {
    /// Queues an operation that may share a job. Returns its completion, and its number among the
    /// twins there, or nothing if it needs a job of its own. Then, and after an error, nothing has
    /// been touched.
    #[inline]
    pub(crate) fn enqueue_member<J: Joiner>(
        self: &Arc<Self>,
        joiner: &J,
        ties: &Ties<'_>,
    ) -> Result<Option<(Arc<Completion>, u32)>> {
        sys::check_not_forked()?;
        if !ties.allow_sharing() {
            return Ok(None);
        }
        let limit = self.group.settings.backlog_limit;
        let is_traced = trace::is_on();
        let must_follow = |books: &mut Books| {
            self.may_have_to_follow(ties.accesses, books.newest_follower().into_iter())
        };
        // Its own job will have its span.
        if is_traced && self.backlog.inspect(|_, books| must_follow(books)) {
            return Ok(None);
        }
        let mut span = is_traced.then(|| joiner.open_span(self)).flatten();
        let joined = self.backlog.join_or_extend(|mut newest, books, ahead| {
            if must_follow(books) {
                return Ok((None, None));
            }
            let is_crowded = books.crowd.in_the_way(limit).is_some();
            let waiting = if is_crowded {
                limit
            } else {
                ahead.unwrap_or(0)
            };
            self.check_accepts(waiting, || false)?;
            let (queued, mut job) = match newest.as_deref_mut().and_then(parts_of::<J::Work>) {
                Some((header, work))
                    if ties.may_be_twin
                        && ties.stated.is_empty()
                        && work.roll().has_twin_in(ties.accesses)
                        && joiner.fits(work, ties.twin_must_follow()) =>
                {
                    joiner.add_to(work, ties.twin_must_follow());
                    joiner.add_holds(&mut header.holds);
                    (work.roll_mut().push_twin(), None)
                }
                open => {
                    let member = self.new_completion();
                    let job = self.add_member(&member, joiner, ties, open, books);
                    ((member, 0), job)
                }
            };
            books.crowd.add(&queued.0, limit);
            books.joiners += usize::from(job.is_none());
            if is_traced && let Some(job) = job.as_mut().or(newest) {
                watch_member(job.parts().0, span.take(), &queued);
            }
            Ok::<_, Error>((Some(queued), job))
        });
        let (queued, turn) =
            joined.inspect_err(|error| span.iter().for_each(|span| span.note_error(error)))?;
        if let Some(job) = turn {
            self.submit_or_hand_over(job, &Pace::begin());
        }
        Ok(queued)
    }

    pub(super) fn note_joiners_submitted(&self, count: usize) {
        if count > 0 {
            self.backlog.inspect(|_, books| books.joiners -= count);
            self.engine().reactor.counters.note_joiners_submitted(count);
        }
    }

    /// Returns a new job, unless the member has joined the open one.
    fn add_member<J: Joiner>(
        self: &Arc<Self>,
        member: &Arc<Completion>,
        joiner: &J,
        ties: &Ties<'_>,
        mut open: Open<'_, J::Work>,
        books: &mut Books,
    ) -> Option<Box<dyn Job>> {
        let job = open
            .as_ref()
            .and_then(|(h, work)| Some((&**h, work.roll().last()?)));
        let findings = Findings {
            member,
            job,
            conflicts_with_job: ties.is_ordered,
            need_of_previous: Need::Order,
            others: Needs::new(),
        };
        // The member needs its number before anybody can find it.
        let (findings, uses, joins) =
            tracker::link(ties.accesses, member, findings, |mut found| {
                (ties.stated.iter()).for_each(|earlier| found.conflict(earlier, Need::Success));
                let joined = open.as_ref().filter(|(header, work)| {
                    joiner.fits(work, found.conflicts_with_job) && found.is_covered_by(header)
                });
                let number = joined.map(|(header, _)| number_of(&header.completion));
                set_number(
                    member,
                    number.unwrap_or_else(|| self.lane.attention.note_queued()),
                );
                let mut uses = Prints::new();
                if ties.allow_twins() {
                    uses.extend(ties.accesses.iter().map(Print::of));
                }
                (found, uses, number.is_some())
            });
        let (must_follow, mut others) = (findings.conflicts_with_job, findings.others);
        let mut need_of_previous = findings.need_of_previous;
        if let Some((_, last)) = job.filter(|_| !joins) {
            let need = std::mem::replace(&mut need_of_previous, Need::Order);
            others.push((last.clone(), need));
        }
        let enrol = |header: &mut Header, work: &mut J::Work, others: Needs| {
            joiner.add_to(work, must_follow);
            joiner.add_holds(&mut header.holds);
            (work.roll_mut()).push(member.clone(), need_of_previous, others, uses);
        };
        if let Some((header, work)) = open.as_mut().filter(|_| joins) {
            enrol(header, work, others);
            return None;
        }

        let mut header = self.header(SmallVec::new(), None);
        set_number(&header.completion, number_of(member));
        for (earlier, _) in &others {
            header.dependencies.add(member, earlier, Need::Order);
        }
        header.dependencies.sort();
        let is_idle = self.pending() == 1;
        if !is_idle {
            header.stamp();
        }
        let mut work = joiner.start(open.map(|(_, work)| work), is_idle);
        enrol(&mut header, &mut work, others);
        books.newest = Some(header.completion.clone());
        Some(job::boxed(header, work))
    }
}
