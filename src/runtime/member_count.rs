//! Counts the members in a backlog, closely enough for its limit.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::completion::{Completion, Stage};

const LONGEST_STEP: usize = 256;

/// Every so many-th member that has yet to be submitted.
#[derive(Default)]
pub(super) struct MemberCount {
    milestones: VecDeque<Arc<Completion>>,
    since_last: usize,
    step: usize,
}

impl MemberCount {
    #[inline]
    pub(super) fn add(&mut self, member: &Arc<Completion>, limit: usize) {
        self.since_last += 1;
        self.step = LONGEST_STEP.min(limit.div_ceil(4));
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
    #[inline]
    pub(super) fn in_the_way(&mut self, room: usize) -> Option<Arc<Completion>> {
        if self.milestones.len() * self.step >= room {
            self.forget_submitted();
        }
        let is_full = self.milestones.len() * self.step >= room;
        self.milestones.front().filter(|_| is_full).cloned()
    }
}
