//! Finds a member that waits for its own parent, through work from outside the family.
//!
//! A parent counts as submitted only when it ends, so all that waits for it is in a backlog.

use std::collections::HashMap;
use std::sync::Arc;

use super::Family;
use crate::reactor::{Completion, Stage};

/// For each lane that a parent holds up, the number of the first operation that cannot finish.
#[derive(Default)]
struct HeldUp(HashMap<usize, u64>);

impl HeldUp {
    fn has(&self, operation: &Completion) -> bool {
        let is_behind = operation.place.as_ref().is_some_and(|place| {
            let first = self.0.get(&place.lane_id());
            first.is_some_and(|&first| first <= place.number())
        });
        is_behind && !operation.has_reached(Stage::Submitted)
    }

    fn add(&mut self, operation: &Completion) {
        if let Some(place) = &operation.place {
            self.0.insert(place.lane_id(), place.number());
        }
    }
}

impl Family {
    /// Slow. It misses jobs that a submitter has in hand, so a cycle may show only the next time.
    pub(crate) fn has_cycle(self: &Arc<Self>) -> bool {
        let (mut members, engines) = {
            let roll = self.roll.lock();
            (roll.members.clone(), roll.engines.clone())
        };
        members.retain(|member| !member.has_reached(Stage::Submitted));
        if members.is_empty() {
            return false;
        }
        let mut held_up = HeldUp::default();
        self.lineage().for_each(|each| held_up.add(&each.parent));
        let queues = Vec::from_iter(engines.iter().flat_map(|engine| engine.queues()));
        loop {
            let mut has_grown = false;
            for queue in &queues {
                let first = queue.backlog.inspect(|jobs, _| {
                    let headers = jobs.iter().map(|job| job.header());
                    let mut free = headers.take_while(|job| !held_up.has(&job.completion));
                    let first =
                        free.find(|job| job.dependencies.iter().any(|d| held_up.has(&d.on)));
                    first.map(|job| job.completion.clone())
                });
                has_grown |= first.inspect(|first| held_up.add(first)).is_some();
            }
            if !has_grown {
                return members.iter().any(|member| held_up.has(member));
            }
        }
    }
}
