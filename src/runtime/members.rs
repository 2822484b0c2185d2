//! Tasks that share one operation, and so one position on their stream.
//!
//! Each *member* has a completion of its own, which the trackers know. So it is ordered, aborted and
//! poisoned by itself.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Need;
use super::reactor::Tally;
use crate::completion::Completion;

pub(super) type Needs = SmallVec<[(Arc<Completion>, Need); 2]>;

#[derive(Default)]
pub(crate) struct Members {
    pub(super) completions: Vec<Arc<Completion>>,
    /// How many did not run with the others.
    skipped: usize,
    /// Whose failure fails which member, by rising index.
    needs: Vec<(usize, Arc<Completion>, Need)>,
    /// The usual case of that: runs of members that each need the one before them.
    chains: SmallVec<[(Range<usize>, Need); 1]>,
}

impl Members {
    pub(super) fn len(&self) -> usize {
        self.completions.len()
    }

    #[inline]
    pub(super) fn push(&mut self, member: Arc<Completion>, need_of_previous: Need, others: Needs) {
        let index = self.len();
        self.completions.push(member);
        match self.chains.last_mut() {
            _ if need_of_previous == Need::Order => {}
            Some((run, need)) if run.end == index && *need == need_of_previous => run.end += 1,
            _ => self.chains.push((index..index + 1, need_of_previous)),
        }
        for (earlier, need) in others {
            self.needs.push((index, earlier, need));
        }
    }

    /// Ends the time in which members can be aborted. Returns the indices of those that may not
    /// run, which have now failed. `name` gives a member's name by its index.
    pub(super) fn begin(&mut self, name: impl Fn(usize) -> String) -> Vec<usize> {
        let (mut needs, mut chains) = (self.needs.iter().peekable(), self.chains.iter().peekable());
        let mut failed = Vec::new();
        for (index, member) in self.completions.iter().enumerate() {
            let mut verdict = member.begin();
            chains.next_if(|(run, _)| run.end <= index);
            if let Some((_, need)) = chains.peek().filter(|(run, _)| run.contains(&index)) {
                verdict = verdict.and_then(|()| need.verdict(&self.completions[index - 1]));
            }
            while let Some((_, earlier, need)) = needs.next_if(|(own, ..)| *own == index) {
                verdict = verdict.and_then(|()| need.verdict(earlier));
            }
            if let Err(error) = verdict {
                member.fail_as(Some(name(index)), error);
                failed.push(index);
            }
        }
        self.skipped = failed.len();
        failed
    }

    pub(super) fn tally(&self, has_operation_succeeded: bool) -> Tally {
        let failed = if has_operation_succeeded {
            self.skipped
        } else {
            self.len()
        };
        Tally {
            completed: self.len() as u64,
            failed: failed as u64,
        }
    }
}
