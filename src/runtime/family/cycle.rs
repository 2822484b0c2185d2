//! Finds a member or a CPU task that waits for its own parent, through work from outside the family.
//!
//! A parent counts as submitted only when it ends, so all that waits for it is in a backlog.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Family, census};
use crate::completion::{Completion, Stage};
use crate::runtime::StreamState;

/// For each lane that a parent holds up, the number of the first operation that cannot finish.
#[derive(Default)]
struct HeldUp(HashMap<usize, u64>);

impl HeldUp {
    fn has(&self, operation: &Completion) -> bool {
        let is_behind = operation.position.as_ref().is_some_and(|place| {
            let first = self.0.get(&place.stream_id());
            first.is_some_and(|&first| first <= place.number())
        });
        is_behind && !operation.has_reached(Stage::Submitted)
    }

    /// Returns whether that is news.
    fn add(&mut self, operation: &Completion) -> bool {
        operation.position.as_ref().is_some_and(|place| {
            let first = self.0.entry(place.stream_id()).or_insert(u64::MAX);
            let is_earlier = place.number() < *first;
            *first = place.number().min(*first);
            is_earlier
        })
    }

    /// The first job of `queue` that is not known to be held up, and needs one that is.
    fn next_in(&self, queue: &StreamState) -> Option<Arc<Completion>> {
        queue.backlog.inspect(|jobs, _| {
            let headers = jobs.iter();
            let mut free = headers.take_while(|job| !self.has(&job.completion));
            let first = free.find(|job| job.dependencies.any(&|earlier| self.has(earlier)));
            first.map(|job| job.completion.clone())
        })
    }
}

impl Family {
    /// What it needs that in turn waits for its parent. Slow. It misses jobs that a submitter has
    /// in hand, so a cycle may show only the next time.
    pub(crate) fn members_in_cycles(self: &Arc<Self>) -> Vec<Arc<Completion>> {
        let mut members = self.unsubmitted_members();
        if members.is_empty() {
            return members;
        }
        let mut held_up = HeldUp::default();
        for family in self.lineage() {
            held_up.add(&family.parent);
        }
        let queues = StreamState::all();
        // A nested parent finds its own cycles, and the task that launched it may handle the error.
        let mut others = census::families();
        others.retain(|other| !other.lineage().any(|each| Arc::ptr_eq(each, self)));
        let others = Vec::from_iter(others.iter().map(|f| (&f.parent, f.unsubmitted_members())));
        loop {
            let mut has_grown = false;
            for queue in &queues {
                has_grown |= held_up.next_in(queue).is_some_and(|job| held_up.add(&job));
            }
            for (parent, members) in &others {
                has_grown |= members.iter().any(|m| held_up.has(m)) && held_up.add(parent);
            }
            if !has_grown {
                members.retain(|member| held_up.has(member));
                return members;
            }
        }
    }

    /// With the operations that its tasks await, which the parent needs just as much.
    fn unsubmitted_members(&self) -> Vec<Arc<Completion>> {
        let mut members = self.roll.lock().members.clone();
        members.retain(|member| !member.has_reached(Stage::Submitted));
        members.extend(self.awaited.unsubmitted());
        members
    }
}
