//! Updates or destroys instances that keep memory or modules which their graph no longer has.
//!
//! A replay usually follows a change, and updating an instance is much cheaper than building one.
//! So an outdated instance stays for a moment, unless an allocation needs its memory. Then a graph's
//! last one is updated without a replay, if that can be done, and the others are destroyed.

use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::{Contents, Kept, Seat, Seats, State};
use crate::backend::Bound;
use crate::graph::instance::Updated;
use crate::sys::{self, Workers};

const GRACE: Duration = Duration::from_millis(100);

/// One thread will do, as its tasks fall due in the order in which they come.
static TIMER: LazyLock<Workers> = LazyLock::new(|| Workers::on_demand("hip-graphs", 1));

impl Seat {
    pub(super) fn is_older_than(&self, generation: u64) -> bool {
        (self.kept.as_ref()).is_some_and(|kept| kept.owners.generation < generation)
    }
}

impl Seats {
    pub(in crate::graph) fn note_generation(self: &Arc<Self>, generation: u64) {
        if !sys::is_forked() {
            let mut state = self.state.lock();
            state.generation = generation;
            self.schedule_expiry(state);
        }
    }

    pub(super) fn schedule_expiry(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let generation = state.generation;
        if state.is_expiry_due || !state.seats.iter().any(|s| s.is_older_than(generation)) {
            return;
        }
        state.is_expiry_due = true;
        drop(state);
        let (seats, due) = (Arc::downgrade(self), Instant::now() + GRACE);
        TIMER.run(move || {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let Some(seats) = seats.upgrade() else { return };
            let engine = seats.engine.clone();
            engine.loader.run(move || seats.expire(generation));
        });
    }

    /// Stalling.
    fn expire(self: &Arc<Self>, generation: u64) {
        let mut expired = self.remove(|seat, _| seat.is_idle() && seat.is_older_than(generation));
        let last = expired.pop().filter(|_| self.state.lock().seats.is_empty());
        drop(expired);
        last.and_then(|seat| self.renew(seat));
        let mut state = self.state.lock();
        state.is_expiry_due = false;
        self.schedule_expiry(state);
    }

    /// Brings an idle seat up to date and puts it back, if it can. Stalling.
    fn renew(&self, seat: Seat) -> Option<()> {
        let Kept { plan, landing, .. } = { seat.kept }?;
        let instance = seat.shared.lock().instance.take()?;
        // A plan owns nothing, so what the graph lets go of meanwhile counts as dropped.
        let wanted = Contents {
            plan: self.draft.lock()?.snapshot().plan,
            landing: landing.as_ref().map(|owner| owner.allocation().clone()),
        };
        if wanted.plan.summary.downloads.bytes() != plan.summary.downloads.bytes() {
            return None;
        }
        // SAFETY: the instance is idle and of this graph, and has the landing, which is large enough.
        let update =
            |driver: &Bound<'_>| Ok(unsafe { instance.try_update(driver, &wanted, false) });
        let Ok(Updated::Done(Ok(instance))) = self.engine.stalling_call(update) else {
            return None;
        };
        let mut draft = self.draft.lock()?;
        let mut snapshot = draft.snapshot();
        Arc::ptr_eq(&snapshot.plan.summary, &wanted.plan.summary).then(move || {
            snapshot.plan = wanted.plan;
            self.add(instance, snapshot, landing);
        })
    }

    /// `is_unwanted` is also given the graph's generation.
    pub(super) fn remove(&self, is_unwanted: impl Fn(&Seat, u64) -> bool) -> Vec<Seat> {
        let mut state = self.state.lock();
        let generation = state.generation;
        let unwanted = (state.seats).extract_if(.., |seat| is_unwanted(seat, generation));
        Vec::from_iter(unwanted)
    }
}
