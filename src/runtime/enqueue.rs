//! Where an operation takes its position on a stream.

use std::sync::Arc;

use super::automatic::Sequence;
use super::dependency::Listing;
use super::in_flight::InFlightQueue;
use super::operation::Operation;
use super::stopwatch::Stopwatch;
use super::{Command, Need, Request, StreamState, encode, spare_completions, waits};
use crate::completion::{Completion, Pace, Position};
use crate::error::{Error, Result};
use crate::{sys, trace};

impl StreamState {
    /// Queues `command`, to run only if all of `stated` succeed. After an error nothing has been
    /// touched. The command is large, so it is made only when there is a place for it.
    #[inline]
    pub(crate) fn enqueue(
        self: &Arc<Self>,
        request: &mut Request<'_>,
        stated: &[Arc<Completion>],
        command: impl FnOnce() -> Command,
    ) -> Result<Arc<Completion>> {
        let (completion, empty) = (self.new_completion(), Operation::empty_box());
        let (own, holds) = (completion.clone(), std::mem::take(&mut request.holds));
        let mut operation = Box::write(empty, Operation::new(command(), own, holds));
        let mut span = None;
        if request.is_timed || trace::is_on() {
            let command = &operation.command;
            span = self.open_span(command.describe(), |names: &mut _| {
                command.name_kernels(names)
            });
            operation.stopwatch = Stopwatch::start(request.is_timed, span.clone());
        }
        self.push(operation, request, stated)
            .inspect_err(|error| span.iter().for_each(|span| span.note_error(error)))?;
        Ok(completion)
    }

    #[inline]
    pub(super) fn new_completion(&self) -> Arc<Completion> {
        let position = Position::new(Arc::<InFlightQueue>::downgrade(&self.in_flight));
        spare_completions::take(position)
    }

    fn push(
        self: &Arc<Self>,
        operation: Box<Operation>,
        request: &Request<'_>,
        stated: &[Arc<Completion>],
    ) -> Result<()> {
        sys::check_not_forked()?;
        let pace = Pace::begin();
        // Freeing this can wait until the device is busy with the operation.
        let mut former_tail = None;
        let (mut follower, mut pending) = (None, None);
        let mut ends_run = None;
        let with_token = self.backlog.push(operation, |operation, summary, ahead| {
            self.check_accepts(ahead.filter(|_| !request.ignores_limit).unwrap_or(0))?;
            operation.queued_at = pace.began_at();
            if ahead.is_some() {
                operation.stamp();
            }
            let Operation {
                command,
                completion,
                dependencies,
                holds,
                ..
            } = &mut **operation;
            let event = request.after.map(|(earlier, _)| earlier);
            let after = summary.newest_follower().into_iter().chain(event);
            if self.may_have_to_follow(&request.accesses, after.clone()) {
                let pending = pending.insert(waits::Pending::default());
                follower = self.reserve(completion, command, request, after, pending)?;
            }
            completion.set_number(self.in_flight.progress.note_queued());
            if let Some(follower) = &follower {
                follower.hold_back(dependencies);
                summary.follower = Some(completion.clone());
            } else {
                request.link(completion, Listing(dependencies, completion), holds);
            }
            if let Some((earlier, need)) = request.after {
                dependencies.add(completion, earlier, need);
            }
            for earlier in stated {
                dependencies.add(completion, earlier, Need::Success);
            }
            dependencies.sort();
            former_tail = summary.newest.replace(completion.clone());
            if self.group.gathers {
                let was_open = summary.sequence.is_open();
                self.place(operation, former_tail.as_deref(), &mut summary.sequence);
                let is_open_still = operation.place.joins_previous && operation.place.is_open;
                ends_run = (was_open && !is_open_still).then(|| operation.completion.number());
            }
            Ok::<_, Error>(())
        })?;
        if let Some(follower) = follower {
            follower.start_waiting();
        }
        match with_token {
            Some(mut operation) if operation.place.is_open => {
                let number = operation.completion.number();
                operation.stamp();
                self.backlog.put_back([operation].into_iter());
                self.park_token(number);
            }
            Some(operation) => self.submit_or_hand_over(operation, &pace),
            None if ends_run.is_some_and(|number| self.in_flight.gathering.flush(number)) => {
                self.submit_gathered(&pace);
            }
            None => {}
        }
        Ok(())
    }

    /// Decides which runs `operation` ends, and which it may be part of.
    #[inline]
    fn place(
        &self,
        operation: &mut Operation,
        previous: Option<&Completion>,
        sequence: &mut Sequence,
    ) {
        let own = operation.completion.stream_id();
        let earlier = operation
            .dependencies
            .iter()
            .map(|dependency| &dependency.on);
        earlier
            .filter(|on| on.stream_id() != own)
            .for_each(|on| on.want());
        let is_unawaited = |it: &Completion| !self.in_flight.progress.is_demanded(it.number());
        if previous.is_some_and(|it| it.is_detached() && is_unawaited(it)) {
            let may_group = encode::may_group(operation);
            operation.place = sequence.add(may_group, || self.in_flight.has_company());
        } else {
            sequence.restart();
        }
    }

    /// Runs under the backlog's lock, so a shutdown that has seen the tail has seen everything.
    #[inline]
    pub(super) fn check_accepts(&self, waiting: usize) -> Result<()> {
        self.group.check_open()?;
        let limit = self.group.settings.backlog_limit;
        if waiting >= limit {
            return Err(Error::Overloaded {
                what: "operations in a stream's backlog (`backlog_limit`)",
                limit,
                unsent: Default::default(),
            });
        }
        Ok(())
    }
}
