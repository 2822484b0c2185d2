//! Finds a member or a CPU task that waits for its own parent, through work that is not nested in it.
//!
//! A parent counts as submitted only when it ends, so all that waits for it is in a pending list.

use std::collections::HashMap;
use std::sync::Arc;

use super::work::NestedWork;
use crate::completion::{Completion, Stage};
use crate::runtime::StreamState;

/// For each stream that a parent blocks, the number of the first operation that cannot finish.
#[derive(Default)]
struct Blocked(HashMap<usize, u64>);

impl Blocked {
    fn has(&self, operation: &Completion) -> bool {
        let is_behind = operation.position.as_ref().is_some_and(|position| {
            let first = self.0.get(&position.stream_id());
            first.is_some_and(|&first| first <= position.number())
        });
        is_behind && !operation.has_reached(Stage::Submitted)
    }

    /// Returns whether more is blocked now.
    fn add(&mut self, operation: &Completion) -> bool {
        operation.position.as_ref().is_some_and(|position| {
            let first = self.0.entry(position.stream_id()).or_insert(u64::MAX);
            let is_earlier = position.number() < *first;
            *first = position.number().min(*first);
            is_earlier
        })
    }

    /// The first operation of `queue` that is not known to be blocked, and needs one that is.
    fn next_in(&self, queue: &StreamState) -> Option<Arc<Completion>> {
        queue.backlog.inspect(|pending, _| {
            let mut free = pending
                .iter()
                .take_while(|next| !self.has(&next.completion));
            let first = free.find(|next| next.dependencies.any(&|earlier| self.has(earlier)));
            first.map(|next| next.completion.clone())
        })
    }
}

impl NestedWork {
    /// What it needs that in turn waits for its parent. Slow. It misses operations that a submitter has
    /// in hand, so a cycle may show only the next time.
    pub(crate) fn members_in_cycles(self: &Arc<Self>) -> Vec<Arc<Completion>> {
        let mut members = self.unsubmitted_members();
        if members.is_empty() {
            return members;
        }
        let mut blocked = Blocked::default();
        for nested in self.ancestry() {
            blocked.add(&nested.parent);
        }
        let queues = StreamState::all();
        // A nested parent finds its own cycles, and the task that launched it may handle the error.
        let mut others = Self::all();
        others.retain(|other| !other.ancestry().any(|each| Arc::ptr_eq(each, self)));
        let others = Vec::from_iter(others.iter().map(|f| (&f.parent, f.unsubmitted_members())));
        loop {
            let mut has_grown = false;
            for queue in &queues {
                has_grown |= blocked
                    .next_in(queue)
                    .is_some_and(|next| blocked.add(&next));
            }
            for (parent, members) in &others {
                has_grown |= members.iter().any(|m| blocked.has(m)) && blocked.add(parent);
            }
            if !has_grown {
                members.retain(|member| blocked.has(member));
                return members;
            }
        }
    }
}
