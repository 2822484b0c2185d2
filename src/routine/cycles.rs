//! Ends a closure that blocks on an operation which waits for the closure's own call.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::os::{Headroom, Workers};
use crate::queue::{Family, HostTurn, Request};

const ROUND: Duration = Duration::from_millis(20);

/// Looking now and then keeps the search off every await.
static WATCHERS: LazyLock<Workers> = LazyLock::new(|| Workers::on_demand("hip-cycles", usize::MAX));

/// A family with no members, which only knows what the closure awaits.
pub(super) struct CycleWatch(Arc<Family>);

impl CycleWatch {
    pub(super) fn new(turn: &HostTurn) -> Self {
        Self(turn.open_family(0, &Request::default(), None))
    }

    /// Calls `closure`. An await in it that can never end unwinds with
    /// [`Interrupted`](crate::reactor::Interrupted).
    pub(super) fn run<T>(self, threads: Headroom, closure: impl FnOnce() -> T) -> T {
        let family = Arc::downgrade(&self.0);
        self.0.awaited().on_first_wait(move || {
            WATCHERS.run(move || {
                // The awaited work may be another closure, and every thread a waiting one.
                let _extra_thread = threads.lend();
                while let Some(family) = family.upgrade() {
                    if family.has_cycle() {
                        family.awaited().interrupt();
                    }
                    drop(family);
                    std::thread::sleep(ROUND);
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
