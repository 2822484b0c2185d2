//! Operations that share one job, and so one place on their stream.
//!
//! Each *member* has its own completion, which the trackers know, so it is ordered, aborted and
//! poisoned by itself. A newcomer joins the job that waits last in the backlog if that makes
//! neither wait for more. So jobs grow for as long as the stream is busy, and never otherwise.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;

use super::job::{self, Header, Job};
use super::tracker::{self, Found};
use super::{Access, Hold, Need, StreamQueue, Work};
use crate::error::{Error, Result};
use crate::os;
use crate::reactor::{Completion, Pace, Stage, Wakeups, prefetching};

/// The backlog's limit counts members in steps of this many.
const CROWD_STEP: usize = 256;

#[derive(Default)]
pub(crate) struct Members {
    completions: Vec<Arc<Completion>>,
    /// Whose failure fails which member, by rising index.
    needs: Vec<(u32, Earlier, Need)>,
}

enum Earlier {
    /// The usual one, which saves counting a reference.
    PreviousMember,
    Other(Arc<Completion>),
}

impl Members {
    pub(crate) fn with_capacity(members: usize) -> Self {
        Self {
            completions: Vec::with_capacity(members),
            needs: Vec::new(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.completions.len()
    }

    /// Ends the time in which members can be aborted. Returns the indices of those that may not
    /// run, which have now failed.
    pub(crate) fn begin(&self) -> Vec<usize> {
        let (mut needs, mut failed) = (self.needs.iter().peekable(), Vec::new());
        for (index, member) in prefetching(&self.completions).enumerate() {
            let mut verdict = member.begin();
            while let Some((_, earlier, need)) = needs.next_if(|(own, ..)| *own as usize == index) {
                let earlier = match earlier {
                    Earlier::PreviousMember => &self.completions[index - 1],
                    Earlier::Other(earlier) => earlier,
                };
                verdict = verdict.and_then(|()| need.verdict(earlier));
            }
            if let Err(error) = verdict {
                member.fail(error);
                failed.push(index);
            }
        }
        failed
    }

    pub(super) fn follow_submission(&self, job: &Completion, wakeups: &mut Wakeups) {
        // First, since any member stands for the others of its place.
        if let Err(error) = job.result() {
            self.completions.iter().for_each(|m| m.fail(error.clone()));
        }
        for member in &self.completions {
            member.advance(Stage::Submitted, wakeups);
        }
    }

    pub(super) fn take(&mut self) -> Vec<Arc<Completion>> {
        std::mem::take(&mut self.completions)
    }
}

/// Work that has members.
pub(crate) trait Shared: Work {
    fn roll(&self) -> &Members;
}

/// One operation's part of such work.
pub(crate) trait Joiner {
    type Work: Shared;

    /// Whether it can be added to `work`, to run after all that is there or else beside it.
    fn fits(&self, work: &Self::Work, must_follow: bool) -> bool;

    fn add_to(&self, work: &mut Self::Work, must_follow: bool);

    /// New work with nothing in it. `before` is what it could not join, and now nothing will.
    fn start(&self, before: Option<&mut Self::Work>, is_stream_idle: bool) -> Self::Work;

    /// Adds whatever it needs kept that is not there yet.
    fn add_holds(&self, holds: &mut SmallVec<[Hold; 4]>);
}

/// Every so many-th member that has yet to be submitted.
#[derive(Default)]
pub(super) struct Crowd {
    milestones: VecDeque<Arc<Completion>>,
    since_last: usize,
    step: usize,
}

impl Crowd {
    fn add(&mut self, member: &Arc<Completion>, limit: usize) {
        self.since_last += 1;
        self.step = CROWD_STEP.min(limit.div_ceil(4));
        if self.since_last >= self.step {
            self.since_last = 0;
            self.forget_submitted();
            self.milestones.push_back(member.clone());
        }
    }

    fn forget_submitted(&mut self) {
        let is_gone = |member: &mut Arc<Completion>| member.has_reached(Stage::Submitted);
        while self.milestones.pop_front_if(is_gone).is_some() {}
    }

    /// A member to wait for, if about `room` or more are waiting.
    pub(super) fn in_the_way(&mut self, room: usize) -> Option<Arc<Completion>> {
        if self.milestones.len() * self.step >= room {
            self.forget_submitted();
        }
        let is_crowded = self.milestones.len() * self.step >= room;
        self.milestones.front().filter(|_| is_crowded).cloned()
    }
}

/// What a newcomer depends on.
struct Findings<'a> {
    member: &'a Completion,
    /// The job that it hopes to join, and the last member there.
    job: Option<(&'a Header, &'a Arc<Completion>)>,
    conflicts_with_job: bool,
    need_of_previous: Need,
    others: SmallVec<[(Arc<Completion>, Need); 2]>,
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
        let place = |operation: &Completion| (operation.lane_id(), number_of(operation));
        self.conflicts_with_job |=
            (self.job).is_some_and(|(_, last)| place(last) == place(earlier));
        self.note(earlier, need);
    }

    #[inline]
    fn shared_update(&mut self, earlier: &Arc<Completion>) {
        self.note(earlier, Need::Data);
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

fn parts_of<W: Shared>(job: &mut Box<dyn Job>) -> Option<(&mut Header, &mut W)> {
    let (header, work) = job.parts();
    Some((header, (work as &mut dyn Any).downcast_mut()?))
}

impl StreamQueue {
    /// Queues an operation that may share a job, and run beside the others there unless it
    /// conflicts with one or `is_ordered`. After an error nothing has been touched.
    #[inline]
    pub(crate) fn enqueue_member<J: Joiner>(
        self: &Arc<Self>,
        joiner: &J,
        accesses: &[Access<'_>],
        stated: &[Arc<Completion>],
        is_ordered: bool,
    ) -> Result<Arc<Completion>> {
        os::check_not_forked()?;
        let member = self.new_completion();
        let limit = self.group.settings.backlog_limit;
        let turn = self.backlog.join_or_extend(|newest, books, ahead| {
            let is_crowded = books.crowd.in_the_way(limit).is_some();
            self.check_accepts(if is_crowded {
                limit
            } else {
                ahead.unwrap_or(0)
            })?;
            books.crowd.add(&member, limit);

            let mut open = newest.and_then(parts_of::<J::Work>);
            let job = open
                .as_ref()
                .and_then(|(h, work)| Some((&**h, work.roll().completions.last()?)));
            let findings = Findings {
                member: &member,
                job,
                conflicts_with_job: is_ordered,
                need_of_previous: Need::Order,
                others: SmallVec::new(),
            };
            // The member needs its number before anybody can find it.
            let (findings, joins) = tracker::link(accesses, &member, findings, |mut findings| {
                stated
                    .iter()
                    .for_each(|e| findings.conflict(e, Need::Success));
                let joined = open.as_ref().filter(|(header, work)| {
                    joiner.fits(work, findings.conflicts_with_job) && findings.is_covered_by(header)
                });
                let number = joined.map(|(header, _)| number_of(&header.completion));
                set_number(
                    &member,
                    number.unwrap_or_else(|| self.lane.attention.note_queued()),
                );
                (findings, number.is_some())
            });
            let (must_follow, mut others) = (findings.conflicts_with_job, findings.others);
            let mut need_of_previous = findings.need_of_previous;
            if let Some((_, last)) = job.filter(|_| !joins) {
                let need = std::mem::replace(&mut need_of_previous, Need::Order);
                others.push((last.clone(), need));
            }

            let enrol = |header: &mut Header, work: &mut J::Work, others: SmallVec<_>| {
                joiner.add_to(work, must_follow);
                joiner.add_holds(&mut header.holds);
                let Some(members) = work.members() else {
                    return;
                };
                let index = members.len() as u32;
                members.completions.push(member.clone());
                if need_of_previous != Need::Order {
                    members
                        .needs
                        .push((index, Earlier::PreviousMember, need_of_previous));
                }
                for (earlier, need) in others {
                    members.needs.push((index, Earlier::Other(earlier), need));
                }
            };
            if let Some((header, work)) = open.as_mut().filter(|_| joins) {
                enrol(header, work, others);
                return Ok::<_, Error>(None);
            }
            let mut header = self.header(SmallVec::new(), None);
            set_number(&header.completion, number_of(&member));
            for (earlier, _) in &others {
                header.dependencies.add(&member, earlier, Need::Order);
            }
            header.dependencies.sort();
            if ahead.is_some() {
                header.stamp();
            }
            let is_idle = self.pending() == 1;
            let mut work = joiner.start(open.map(|(_, work)| work), is_idle);
            enrol(&mut header, &mut work, others);
            books.newest = Some(header.completion.clone());
            Ok(Some(job::boxed(header, work)))
        })?;
        if let Some(job) = turn {
            self.submit_or_hand_over(job, &Pace::begin());
        }
        Ok(member)
    }
}
