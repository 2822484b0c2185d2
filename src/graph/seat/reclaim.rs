//! Gives up instances for an allocation that needs the memory which their graph no longer has.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Seat, Seats, Snapshot};
use crate::completion;
use crate::device::{Device, Reclaim, Shortfall};

/// A seat as it was before a follower took it. No allocation may wait for that follower to update
/// the instance, so what the instance refers to stays owned, and can be reclaimed.
pub(super) struct Leftovers(Mutex<Option<Seat>>);

pub(super) fn register<R: Reclaim + 'static>(reclaimer: &Arc<R>, device: &Device) {
    for pool in [&device.0.device_memory, &device.0.pinned_memory] {
        pool.add_reclaimer(Arc::<R>::downgrade(reclaimer));
    }
}

impl Seat {
    /// For the follower that has the next turn, and brings `snapshot`.
    pub(super) fn leftovers(&self, snapshot: &Snapshot, device: &Device) -> Option<Arc<Leftovers>> {
        if self.kept.as_ref()?.landing.is_none() && !self.owns_other_than(snapshot) {
            return None;
        }
        self.shared.lock().uncertain_until = self.turns + 1;
        let leftovers = Arc::new(Leftovers(Mutex::new(Some(self.clone()))));
        register(&leftovers, device);
        Some(leftovers)
    }

    /// Stops owning its memory now, and destroys the instance after the last replay.
    fn vacate(self, shortfall: Option<&Shortfall<'_>>) {
        let comes_first = |shortfall: &&Shortfall<'_>| {
            self.is_idle() || self.placed_at.is_some_and(|at| at < shortfall.requested_at)
        };
        let expectation = shortfall.filter(comes_first).map(Shortfall::expect_memory);
        drop(self.kept);
        let (shared, turns) = (self.shared, self.turns);
        completion::when_all_done(self.last, move || {
            let mut shared = shared.lock();
            let is_latest = shared.turn <= turns;
            let instance = shared.instance.take_if(|_| is_latest);
            drop(shared);
            drop((instance, expectation));
        });
    }
}

impl Reclaim for Seats {
    fn reclaim(&self, shortfall: Option<&Shortfall<'_>>) {
        for seat in self.remove(Seat::is_older_than) {
            seat.vacate(shortfall);
        }
    }
}

impl Reclaim for Leftovers {
    fn reclaim(&self, shortfall: Option<&Shortfall<'_>>) {
        let seat = self.0.lock().take();
        seat.into_iter().for_each(|seat| seat.vacate(shortfall));
    }
}
