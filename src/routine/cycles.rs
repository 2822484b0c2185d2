//! Ends a closure that blocks on an operation which waits for the closure's own call.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::runtime::{HostStep, NestedWork, Request};
use crate::sys::{Headroom, Workers};

const ROUND: Duration = Duration::from_millis(20);

/// Looking now and then keeps the search off every await.
static WATCHERS: LazyLock<Workers> = LazyLock::new(|| Workers::on_demand("hip-cycles", usize::MAX));

/// Nested work with no members, which only knows what the closure awaits.
pub(super) struct CycleWatch(Arc<NestedWork>);

impl CycleWatch {
    pub(super) fn new(step: &HostStep) -> Self {
        Self(step.open_nested(0, &Request::default(), None))
    }

    /// Calls `closure`. An await in it that can never end unwinds with
    /// [`Interrupted`](crate::completion::Interrupted).
    pub(super) fn run<T>(self, threads: Headroom, closure: impl FnOnce() -> T) -> T {
        let nested = Arc::downgrade(&self.0);
        self.0.awaited().on_first_wait(move || {
            WATCHERS.run(move || {
                let mut extra_thread = None;
                loop {
                    std::thread::sleep(ROUND);
                    let Some(nested) = nested.upgrade() else {
                        return;
                    };
                    nested.awaited().interrupt(nested.members_in_cycles());
                    nested.fail_stuck_allocations();
                    // The awaited work may be another closure, and every thread a waiting one.
                    if nested.awaited().unsubmitted().is_empty() {
                        extra_thread = None;
                    } else if extra_thread.is_none() {
                        extra_thread = Some(threads.lend());
                    }
                }
            });
        });
        self.0.awaited().record(closure)
    }
}

impl Drop for CycleWatch {
    fn drop(&mut self) {
        // With no members there is no poison.
        drop(self.0.conclude());
    }
}
