//! Adds a task to the table that waits last in the backlog, if that makes neither wait for more.
//!
//! So tables grow for as long as their stream is busy, and never otherwise.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;

use super::command::Tasks;
use super::dependency::Dependencies;
use super::members::{Members, Needs};
use super::operation::Operation;
use super::stopwatch::Stopwatch;
use super::stream_state::Summary;
use super::tracker::{self, Found, Predecessors};
use super::{Access, Command, Hold, Need, StreamState, TaskTable};
use crate::completion::{Completion, Pace, Poller};
use crate::error::{Error, Result};
use crate::sys;
use crate::trace::{self, Kind, OperationSpan};

/// The most earlier operations that a member follows through one access. Its caller lists them all.
const MOST_FOLLOWED: usize = 512;

/// One task, checked and packed.
pub(crate) trait Joiner {
    type Table: TaskTable;

    fn name(&self) -> &str;

    /// Whether it can be added to `table`, to run after all that is there or else beside it.
    fn fits(&self, table: &Self::Table, must_follow: bool) -> bool;

    /// Also adds to `holds` whatever it needs kept that is not there yet.
    fn add_to(&self, table: &mut Self::Table, must_follow: bool, holds: &mut SmallVec<[Hold; 4]>);

    /// A table with nothing in it. `before` is the one that it could not join, and now nothing will.
    fn new_table(&self, before: Option<&mut Self::Table>, is_stream_idle: bool) -> Self::Table;
}

/// What orders a task.
pub(crate) struct Constraints<'a> {
    pub accesses: &'a [Access<'a>],
    pub stated: &'a [Arc<Completion>],
    /// It follows all that is on the stream, whether or not they conflict.
    pub is_ordered: bool,
}

/// The parts of an operation that tasks can join.
struct Open<'a, T> {
    table: &'a mut T,
    members: &'a mut Members,
    holds: &'a mut SmallVec<[Hold; 4]>,
    dependencies: &'a Dependencies,
}

impl<'a, T: TaskTable> Open<'a, T> {
    #[inline]
    fn of(operation: &'a mut Operation) -> Option<Self> {
        let Command::Tasks(Tasks { table, members }) = &mut operation.command else {
            return None;
        };
        Some(Self {
            table: (&mut **table as &mut dyn Any).downcast_mut()?,
            members: members.as_mut()?,
            holds: &mut operation.holds,
            dependencies: &operation.dependencies,
        })
    }
}

/// What a new task depends on.
struct Findings<'a> {
    member: &'a Completion,
    /// The last member of the operation that it hopes to join.
    previous: Option<&'a Arc<Completion>>,
    conflicts_with_operation: bool,
    need_of_previous: Need,
    others: Needs,
}

impl Findings<'_> {
    #[inline]
    fn note(&mut self, earlier: &Arc<Completion>, need: Need) {
        if self.previous.is_some_and(|it| Arc::ptr_eq(it, earlier)) {
            self.need_of_previous = self.need_of_previous.max(need);
        } else if !need.holds_already(self.member, earlier) {
            self.others.push((earlier.clone(), need));
        }
    }

    /// Whether an operation with `dependencies` waits already for all that the task must.
    #[inline]
    fn is_covered_by(&self, dependencies: &Dependencies) -> bool {
        self.others.iter().all(|(earlier, _)| {
            Need::Order.holds_already(self.member, earlier)
                || dependencies
                    .iter()
                    .any(|known| Arc::ptr_eq(&known.on, earlier))
        })
    }
}

impl Found for Findings<'_> {
    #[inline]
    fn conflict(&mut self, earlier: &Arc<Completion>, need: Need) {
        let position = |it: &Completion| (it.stream_id(), it.number());
        self.conflicts_with_operation |=
            (self.previous).is_some_and(|it| position(it) == position(earlier));
        self.note(earlier, need);
    }

    #[inline]
    fn shared_update(&mut self, earlier: &Arc<Completion>) {
        self.note(earlier, Need::Data);
    }

    fn many(&mut self, all: Predecessors) {
        if all.are_shared_updates() {
            all.for_each(|earlier| self.shared_update(earlier));
        } else {
            all.for_each(|earlier| self.conflict(earlier, all.need()));
        }
    }
}

impl StreamState {
    /// Queues a task that may share an operation. Returns its completion, or nothing if it needs an
    /// operation of its own. Then, and after an error, nothing has been touched.
    #[inline]
    pub(crate) fn enqueue_member(
        self: &Arc<Self>,
        task: &impl Joiner,
        constraints: &Constraints<'_>,
    ) -> Result<Option<Arc<Completion>>> {
        sys::check_not_forked()?;
        if (constraints.accesses.iter()).any(|access| access.follows_more_than(MOST_FOLLOWED)) {
            return Ok(None);
        }
        let (limit, is_traced) = (self.group.settings.backlog_limit, trace::is_on());
        let must_follow = |summary: &mut Summary| {
            self.may_have_to_follow(constraints.accesses, summary.newest_follower().into_iter())
        };
        // Its own operation will have its span.
        if is_traced && self.backlog.inspect(|_, summary| must_follow(summary)) {
            return Ok(None);
        }
        let name = |names: &mut std::collections::BTreeSet<String>| {
            _ = names.insert(task.name().to_owned())
        };
        let mut span = is_traced
            .then(|| self.open_span(Kind::Task.into(), name))
            .flatten();
        let member = self.new_completion();
        let mut ends_run = false;
        let joined = self.backlog.push_or_extend(|mut newest, summary, ahead| {
            if must_follow(summary) {
                return Ok((false, None));
            }
            let is_full = summary.members.in_the_way(limit).is_some();
            self.check_accepts(if is_full { limit } else { ahead.unwrap_or(0) })?;
            let open = newest.as_mut().and_then(|it| Open::of(it));
            let mut new = self.add_member(&member, task, constraints, open);
            summary.members.add(&member, limit);
            ends_run = summary.sequence.is_open();
            summary.sequence.restart();
            match &new {
                Some(operation) => summary.newest = Some(operation.completion.clone()),
                None => summary.joiners += 1,
            }
            if is_traced && let Some(operation) = new.as_mut().or(newest) {
                time_member(operation, span.take(), &member);
            }
            Ok::<_, Error>((true, new))
        });
        let (is_queued, with_token) =
            joined.inspect_err(|error| span.iter().for_each(|span| span.note_error(error)))?;
        if let Some(operation) = with_token {
            self.submit_or_hand_over(operation, &Pace::begin());
        } else if ends_run {
            self.in_flight.flush(true);
        }
        Ok(is_queued.then_some(member))
    }

    /// Returns a new operation, unless the task has joined the open one.
    #[inline]
    fn add_member<J: Joiner>(
        &self,
        member: &Arc<Completion>,
        task: &J,
        constraints: &Constraints<'_>,
        open: Option<Open<'_, J::Table>>,
    ) -> Option<Box<Operation>> {
        let previous = open.as_ref().and_then(|it| it.members.completions.last());
        let findings = Findings {
            member,
            previous,
            conflicts_with_operation: constraints.is_ordered,
            need_of_previous: Need::Order,
            others: Needs::new(),
        };
        // The member needs its number before anybody can find it.
        let (found, joins) = tracker::link(constraints.accesses, member, findings, |mut found| {
            (constraints.stated.iter()).for_each(|earlier| found.conflict(earlier, Need::Success));
            let joins = open.as_ref().is_some_and(|open| {
                task.fits(open.table, found.conflicts_with_operation)
                    && found.is_covered_by(open.dependencies)
            });
            let shared_number = previous.filter(|_| joins).map(|it| it.number());
            member
                .set_number(shared_number.unwrap_or_else(|| self.in_flight.progress.note_queued()));
            (found, joins)
        });
        let Findings {
            conflicts_with_operation,
            need_of_previous,
            mut others,
            ..
        } = found;
        if let Some(previous) = previous.filter(|_| !joins) {
            others.push((previous.clone(), need_of_previous));
        }
        match open {
            Some(open) if joins => {
                task.add_to(open.table, conflicts_with_operation, open.holds);
                open.members.push(member.clone(), need_of_previous, others);
                None
            }
            open => Some(self.start_table(member, task, others, open.map(|open| open.table))),
        }
    }

    fn start_table<J: Joiner>(
        &self,
        member: &Arc<Completion>,
        task: &J,
        needs: Needs,
        before: Option<&mut J::Table>,
    ) -> Box<Operation> {
        let (is_idle, completion) = (self.pending() == 1, self.new_completion());
        completion.set_number(member.number());
        let mut dependencies = Dependencies::default();
        needs
            .iter()
            .for_each(|(earlier, _)| dependencies.add(member, earlier, Need::Order));
        dependencies.sort();

        let (mut table, mut holds) = (Box::new(task.new_table(before, is_idle)), SmallVec::new());
        task.add_to(&mut table, false, &mut holds);
        let mut members = Box::<Members>::default();
        members.push(member.clone(), Need::Order, needs);
        let members = Some(members);
        let mut operation =
            Operation::new(Command::Tasks(Tasks { table, members }), completion, holds).boxed();
        operation.dependencies = dependencies;
        if !is_idle {
            operation.stamp();
        }
        operation
    }
}

#[cold]
fn time_member(operation: &mut Operation, span: Option<OperationSpan>, member: &Arc<Completion>) {
    if span.is_some() || trace::is_recording() {
        let stopwatch = operation
            .stopwatch
            .get_or_insert_with(|| Stopwatch::new(false));
        span.into_iter()
            .for_each(|span| stopwatch.add(span, Some(member.clone())));
    }
}
