//! Forgets the uses that have finished, and merges neighbours that are the same poison.
//!
//! A tracker is swept each time its entries have doubled, which costs a constant for each call.
//! Where that would take a caller long, a thread does it in short steps, and comes back as pending
//! operations finish, so that the memory returns with no further call.

use std::sync::{Arc, LazyLock, Weak};
use std::task::{Wake, Waker};

use parking_lot::MutexGuard;

use super::interval_map::{Entry, Key, Value};
use super::predecessors::{DONE, SUCCEEDED};
use super::{Mode, State, Tracker};
use crate::completion::{Completion, Stage};
use crate::sys::Workers;

pub(super) const FIRST_SWEEP_AT: usize = 32;
/// The most entries that a caller sweeps.
const MOST_IN_PLACE: usize = 128;
/// How many entries are looked at under one hold of the lock.
const STEP: usize = 64;

static SWEEPER: LazyLock<Workers> = LazyLock::new(|| Workers::on_demand("hip-sweeper", 1));

/// One pass over a tracker's three maps.
struct Sweep {
    /// The maps that are left, by a mode of each.
    modes: &'static [Mode],
    last_key: Option<Key>,
    pending: Vec<Weak<Completion>>,
}

impl Sweep {
    fn new() -> Self {
        Self {
            modes: &[Mode::Read, Mode::Update, Mode::Modify],
            last_key: None,
            pending: Vec::new(),
        }
    }

    /// Returns whether there is more to do.
    fn step(&mut self, state: &mut State, wants_pending: bool) -> bool {
        let Some((&mode, later_modes)) = self.modes.split_first() else {
            return false;
        };
        let map = state.uses.map_for(mode);
        let entries = map.entries_after(self.last_key, STEP);
        self.last_key = entries.get(STEP - 1).map(|entry| entry.key());
        if self.last_key.is_none() {
            self.modes = later_modes;
        }

        let (mut stale, mut poison) = (Vec::new(), Vec::<(Key, Entry<Arc<Completion>>)>::new());
        for entry in entries {
            match (entry.value.progress(), mode) {
                (SUCCEEDED, _) | (DONE, Mode::Read) => stale.push(entry.key()),
                (DONE, Mode::Modify) => match poison.last_mut() {
                    Some((_, run)) if is_continued_by(run, entry) => {
                        run.range.end = entry.range.end;
                        stale.push(entry.key());
                    }
                    _ => poison.push((entry.key(), entry.clone())),
                },
                (DONE, _) => {}
                _ if wants_pending => self.pending.push(Arc::downgrade(&entry.value)),
                _ => {}
            }
        }
        stale.into_iter().for_each(|key| map.remove(key));
        for (old_key, run) in poison.into_iter().filter(|(key, run)| *key != run.key()) {
            map.remove(old_key);
            map.insert(run);
        }
        true
    }
}

/// Whether a reader could not tell the two failed writes apart.
fn is_continued_by(run: &Entry<Arc<Completion>>, next: &Entry<Arc<Completion>>) -> bool {
    let message = |entry: &Entry<Arc<Completion>>| entry.value.poison().map_err(|e| e.to_string());
    run.range.end == next.range.start && message(run) == message(next)
}

impl State {
    fn plan_next_sweep(&mut self) {
        self.sweep_at = (self.uses.len() * 2).max(FIRST_SWEEP_AT);
    }
}

impl Tracker {
    #[cold]
    pub(super) fn sweep(self: &Arc<Self>, state: &mut State) {
        if state.uses.len() <= MOST_IN_PLACE {
            let mut sweep = Sweep::new();
            while sweep.step(state, false) {}
        } else {
            self.call_sweeper(state);
        }
        state.plan_next_sweep();
    }

    fn call_sweeper(self: &Arc<Self>, state: &mut State) {
        if !std::mem::replace(&mut state.awaits_sweeper, true) {
            let tracker = Arc::downgrade(self);
            SWEEPER.run(move || tracker.upgrade().iter().for_each(Self::sweep_in_steps));
        }
    }

    fn sweep_in_steps(self: &Arc<Self>) {
        let (mut sweep, mut state) = (Sweep::new(), self.state.lock());
        state.awaits_sweeper = false;
        while sweep.step(&mut state, true) {
            MutexGuard::bump(&mut state);
        }
        state.plan_next_sweep();
        let len = state.uses.len();
        drop(state);

        // Each further sweep must have a fair share of the entries to forget.
        if sweep.pending.len() <= (len / 4).max(FIRST_SWEEP_AT) {
            return;
        }
        // On a stream that is worked off in order, half are finished when the median is.
        let mut pending = Vec::from_iter(sweep.pending.iter().filter_map(Weak::upgrade));
        let middle = pending.len() / 2;
        let number = |operation: &Arc<Completion>| operation.place.as_ref().map(|p| p.number());
        let median =
            (!pending.is_empty()).then(|| pending.select_nth_unstable_by_key(middle, number).1);
        let again = Waker::from(Arc::new(SweepAgain(Arc::downgrade(self))));
        if !median.is_some_and(|median| median.watch(Stage::Done, &mut None, &again)) {
            again.wake();
        }
    }
}

struct SweepAgain(Weak<Tracker>);

impl Wake for SweepAgain {
    fn wake(self: Arc<Self>) {
        if let Some(tracker) = self.0.upgrade() {
            tracker.call_sweeper(&mut tracker.state.lock());
        }
    }
}
