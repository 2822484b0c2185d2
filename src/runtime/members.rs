//! Operations that share one job, and so one place on their stream.
//!
//! Each *member* has its own completion, which the trackers know, so it is ordered, aborted and
//! poisoned by itself. But one that uses just what the one before it does is that one's *twin*, and
//! shares the completion, which costs a quarter as much. It would fail with that one anyway.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Access, Mode, Need};
use crate::completion::{Completion, Stage, Wakeups};
use crate::runtime::reactor::{MEMBER_LISTS, Tally, prefetching};

pub(super) type Needs = SmallVec<[(Arc<Completion>, Need); 2]>;

pub(crate) struct Members {
    completions: Vec<Arc<Completion>>,
    /// With twins.
    operations: usize,
    /// How many of those did not run with the others.
    skipped: usize,
    // These three go by rising index in `completions`.
    /// How many later twins there are, where there are any.
    twins: SmallVec<[(usize, u32); 1]>,
    /// Whose failure fails which member.
    needs: Vec<(usize, Arc<Completion>, Need)>,
    /// The usual case: runs of members that each need the one before them.
    chains: SmallVec<[(Range<usize>, Need); 1]>,
    /// The uses of the last member, if it can have twins.
    last_uses: Prints,
}

pub(super) type Prints = SmallVec<[Print; 2]>;

/// A use, and how far its tracker had come with it. The job keeps the address in use.
#[derive(PartialEq, Eq)]
pub(super) struct Print {
    tracker: usize,
    version: u64,
    range: Range<usize>,
    mode: Mode,
}

impl Print {
    #[inline]
    pub(super) fn of(access: &Access<'_>) -> Self {
        Self {
            tracker: access.tracker.id(),
            version: access.tracker.version(),
            range: access.range.clone(),
            mode: access.mode,
        }
    }
}

impl Members {
    pub(crate) fn new() -> Self {
        Self {
            completions: MEMBER_LISTS.take(),
            operations: 0,
            skipped: 0,
            twins: SmallVec::new(),
            needs: Vec::new(),
            chains: SmallVec::new(),
            last_uses: Prints::new(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.operations
    }

    #[inline]
    pub(super) fn last(&self) -> Option<&Arc<Completion>> {
        self.completions.last()
    }

    #[inline]
    pub(super) fn push(
        &mut self,
        member: Arc<Completion>,
        need_of_previous: Need,
        others: Needs,
        uses: Prints,
    ) {
        let index = self.completions.len();
        self.completions.push(member);
        self.operations += 1;
        self.last_uses = uses;
        match self.chains.last_mut() {
            _ if need_of_previous == Need::Order => {}
            Some((run, need)) if run.end == index && *need == need_of_previous => run.end += 1,
            _ => self.chains.push((index..index + 1, need_of_previous)),
        }
        for (earlier, need) in others {
            self.needs.push((index, earlier, need));
        }
    }

    /// Whether these are the last member's uses, and nothing has used that memory since.
    #[inline]
    pub(super) fn has_twin_in(&self, accesses: &[Access<'_>]) -> bool {
        !accesses.is_empty()
            && accesses.len() == self.last_uses.len()
            && (accesses.iter().zip(&self.last_uses)).all(|(new, old)| Print::of(new) == *old)
    }

    /// Returns the last member, and the new twin's number there.
    #[inline]
    pub(super) fn push_twin(&mut self) -> (Arc<Completion>, u32) {
        let index = self.completions.len() - 1;
        self.operations += 1;
        let number = match self.twins.last_mut() {
            Some((last, count)) if *last == index => {
                *count += 1;
                *count
            }
            _ => {
                self.twins.push((index, 1));
                1
            }
        };
        (self.completions[index].clone(), number)
    }

    /// Ends the time in which members can be aborted. Returns the positions of the operations that
    /// may not run, which have now failed. `name` gives an operation's name by its position.
    pub(crate) fn begin(&mut self, name: impl Fn(usize) -> String) -> Vec<usize> {
        let mut twins = self.twins.iter().peekable();
        let (mut needs, mut chains) = (self.needs.iter().peekable(), self.chains.iter().peekable());
        let (mut failed, mut position) = (Vec::new(), 0);
        for (index, member) in prefetching(&self.completions).enumerate() {
            let mut verdict = Ok(());
            chains.next_if(|(run, _)| run.end <= index);
            if let Some((_, need)) = chains.peek().filter(|(run, _)| run.contains(&index)) {
                verdict = need.verdict(&self.completions[index - 1]);
            }
            while let Some((_, earlier, need)) = needs.next_if(|(own, ..)| *own == index) {
                verdict = verdict.and_then(|()| need.verdict(earlier));
            }
            let later_twins = twins.next_if(|(own, _)| *own == index).map_or(0, |t| t.1);
            let end = position + 1 + later_twins as usize;
            if let Some(survivors) =
                member.begin_twins(verdict, |twin| name(position + twin as usize))
            {
                failed.extend(position + survivors as usize..end);
            }
            position = end;
        }
        self.skipped = failed.len();
        failed
    }

    pub(super) fn tally(&self, has_job_succeeded: bool) -> Tally {
        let completed = self.operations as u64;
        let failed = if has_job_succeeded {
            self.skipped as u64
        } else {
            completed
        };
        Tally { completed, failed }
    }

    pub(super) fn follow_submission(&self, job: &Completion, wakeups: &mut Wakeups) {
        // First, since any member stands for the others of its place.
        if let Err(error) = job.result() {
            for member in &self.completions {
                member.fail_as(job.failed_operation(), error.clone());
            }
        }
        for member in &self.completions {
            member.advance(Stage::Submitted, wakeups);
        }
    }

    pub(super) fn take(&mut self) -> Vec<Arc<Completion>> {
        std::mem::take(&mut self.completions)
    }
}
