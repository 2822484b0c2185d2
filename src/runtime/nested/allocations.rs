//! Ends a wait for memory that a closure or a CPU task needs through other work.
//!
//! An allocation waits for dropped buffers, whose last use may be that code's own operation, or be
//! queued behind it. A pool does not know who uses its dropped buffers, so such a cycle cannot be
//! proved. It is assumed once the allocation has waited for long.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use super::work::NestedWork;
use crate::completion::{Completion, Stage};
use crate::runtime::StreamState;
use crate::runtime::arrival::PendingArrival;

/// The allocation is other code's, so an ordinary shortage gets this long to pass.
const DEADLOCK_TIMEOUT: Duration = Duration::from_millis(500);

/// What must be submitted, or finish, before some code can go on.
#[derive(Default)]
struct Needed {
    /// For each stream, the number of the last such operation.
    last_on_stream: HashMap<usize, u64>,
    /// What is on no stream, by address.
    on_host: HashSet<*const Completion>,
    /// A scope's edges do not show here, so a wait for one counts as a wait for all scopes' streams.
    has_scope: bool,
    has_grown: bool,
}

impl Needed {
    /// `operations`, and all that they wait for. It misses what a submitter has in hand.
    fn by(operations: &[Arc<Completion>]) -> Self {
        let needed = RefCell::new(Self::default());
        operations.iter().for_each(|it| needed.borrow_mut().add(it));
        // Each stream, with the number up to which it has been searched.
        let mut streams = Vec::from_iter(StreamState::all().into_iter().map(|it| (it, 0)));
        while std::mem::take(&mut needed.borrow_mut().has_grown) {
            for (stream, searched) in &mut streams {
                let last = needed.borrow().last_on(stream);
                if last > *searched {
                    let numbers = std::mem::replace(searched, last) + 1..=last;
                    visit_backlog(stream, numbers, |it| needed.borrow_mut().add(it));
                }
            }
        }
        needed.into_inner()
    }

    fn add(&mut self, operation: &Completion) {
        if operation.has_reached(Stage::Submitted) {
            return;
        }
        let waits_for_scope = if let Some(stream) = operation.stream_id() {
            let last = self.last_on_stream.entry(stream).or_default();
            self.has_grown |= operation.number() > *last;
            *last = operation.number().max(*last);
            operation.is_held()
        } else {
            self.on_host.insert(ptr::from_ref(operation));
            operation.was_held()
        };
        self.has_grown |= waits_for_scope && !self.has_scope;
        self.has_scope |= waits_for_scope;
    }

    fn last_on(&self, stream: &StreamState) -> u64 {
        if self.has_scope && stream.is_for_a_scope() {
            return u64::MAX;
        }
        let id = Arc::as_ptr(&stream.in_flight).addr();
        self.last_on_stream.get(&id).copied().unwrap_or(0)
    }
}

/// Visits the waiting operations that have these numbers, and their dependencies.
fn visit_backlog(
    stream: &StreamState,
    numbers: std::ops::RangeInclusive<u64>,
    visit: impl Fn(&Completion),
) {
    stream.backlog.inspect(|waiting, _| {
        let first = waiting.partition_point(|it| it.completion.number() < *numbers.start());
        let rest = waiting.range(first..);
        for operation in rest.take_while(|it| it.completion.number() <= *numbers.end()) {
            visit(&operation.completion);
            operation.dependencies.any(&|earlier| {
                visit(earlier);
                false
            });
        }
    });
}

impl NestedWork {
    /// Makes the allocations that it needs fail, if they have long been waiting for dropped memory.
    /// Slow while any allocation has. One that is missed shows the next time.
    pub(crate) fn fail_stuck_allocations(&self) {
        let overdue = PendingArrival::older_than(DEADLOCK_TIMEOUT);
        if overdue.is_empty() {
            return;
        }
        let needed = Needed::by(&self.unsubmitted_members());
        let is_needed = |it: &Arc<Completion>| needed.on_host.contains(&Arc::as_ptr(it));
        for pending in overdue {
            if pending.completions.iter().any(is_needed) {
                pending.arrival.forbid_waiting();
            }
        }
    }
}
