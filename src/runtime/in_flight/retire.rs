//! Releases the resources of finished operations, and only then completes them.
//!
//! So whoever is woken finds its memory and its permits free.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use super::Submission;
use crate::completion::{Completion, Stage, Wakeups};
use crate::error::Error;
use crate::runtime::operation::Operation;
use crate::runtime::reactor::{Progress, Reactor, Tally};
use crate::runtime::unreported::StreamErrors;
use crate::runtime::{Command, KernelCode, Launch, spare_completions};

/// The state of the one thread that retires a stream's operations.
pub(super) struct Retirer {
    /// The stream's number in spans and timelines.
    stream: u64,
    /// Every submission keeps it alive.
    unreported: Weak<StreamErrors>,
    pub finished: Vec<Submission>,
    polls_of_signals: u32,
}

/// What is left of the operations that one call retires. It lives on the stack, so that a new
/// stream allocates nothing for it.
#[derive(Default)]
struct Released {
    completions: SmallVec<[Arc<Completion>; 64]>,
    /// Every thread that launches a kernel writes its reference count. Dropping these in one go
    /// fetches that cache line once, and not for each launch.
    kernels: SmallVec<[Arc<KernelCode>; 32]>,
    tally: Tally,
}

const POLLS_PER_QUERY: u32 = 32;

impl Retirer {
    pub(super) fn new(stream: u64, unreported: Weak<StreamErrors>) -> Self {
        Self {
            stream,
            unreported,
            finished: Vec::new(),
            polls_of_signals: 0,
        }
    }

    /// After a fault no signal is raised, so now and then the driver is asked all the same.
    pub(super) fn may_trust_signal(&mut self) -> bool {
        self.polls_of_signals = self.polls_of_signals.wrapping_add(1);
        !self.polls_of_signals.is_multiple_of(POLLS_PER_QUERY)
    }

    /// Retires all that is in `finished`. With the device's `failure`, they all fail.
    pub(super) fn retire(
        &mut self,
        (reactor, progress): (&Reactor, &Progress),
        failure: Option<&Error>,
        wakeups: &mut Wakeups,
    ) {
        let (mut finished, mut count) = (std::mem::take(&mut self.finished), 0);
        let mut released = Released::default();
        for mut submission in finished.drain(..) {
            if let Some(trial) = submission.trial.take().filter(|_| failure.is_none()) {
                // SAFETY: the fence has passed, which was recorded after the trial's end.
                unsafe { trial.conclude() };
            }
            // Releasing can run a foreign waker, whose panic must not end the reactor.
            for operation in submission.operations.drain(..) {
                count += 1;
                let release = || self.release(operation, reactor, failure, &mut released);
                drop(catch_unwind(AssertUnwindSafe(release)));
            }
            drop(catch_unwind(AssertUnwindSafe(|| released.kernels.clear())));
            drop(catch_unwind(AssertUnwindSafe(|| drop(submission))));
        }
        self.finished = finished;
        progress.note_retired(count);
        reactor.counters.add(released.tally);
        for each in released.completions.drain(..) {
            each.advance(Stage::Done, wakeups);
            spare_completions::give(each);
        }
    }

    #[inline]
    fn release(
        &self,
        operation: Box<Operation>,
        reactor: &Reactor,
        failure: Option<&Error>,
        released: &mut Released,
    ) {
        // Its holds stay until this returns: the steps below use that memory.
        let mut operation = operation.unbox();
        let (command, completion) = (&mut operation.command, operation.completion);
        let first = released.completions.len();
        let has_succeeded = failure.is_none() && completion.has_passed(Stage::Submitted);
        let mut tally = Tally::of_one(has_succeeded);
        if let Command::Tasks(tasks) = command
            && let Some(members) = &mut tasks.members
        {
            tally = members.tally(has_succeeded);
            reactor.counters.note_joiners_retired(members.len() - 1);
            released.completions.extend(members.completions.drain(..));
        }
        released.completions.push(completion);
        released.tally += tally;

        let completions = &released.completions[first..];
        if let Some(error) = failure {
            completions.iter().for_each(|each| each.fail(error.clone()));
        }
        if has_succeeded {
            // SAFETY: its fence has passed, and `operation` still has its holds.
            unsafe { command.finish_on_host() };
        } else if operation.is_encoded && reactor.may_still_copy() {
            command.abandon_copies();
        }
        // A device's fault is the error of every later call anyway.
        if tally.failed > 0
            && reactor.health.check().is_ok()
            && let Some(unreported) = self.unreported.upgrade()
        {
            let failed = completions
                .iter()
                .filter(|each| !each.has_passed(Stage::Submitted));
            failed.for_each(|each| each.report_if_unread(unreported.clone()));
        }
        if let Some((stopwatch, completion)) = operation.stopwatch.take().zip(completions.last()) {
            let kernels = |names: &mut _| command.name_kernels(names);
            let track = (reactor.context.info().id, self.stream);
            stopwatch.report(completion, command.describe(), kernels, track);
        }
        if let Command::Launch(Launch { kernel, .. }) = operation.command {
            released.kernels.push(kernel);
        }
    }
}
