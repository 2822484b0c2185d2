//! Forgets the uses that have finished, and merges neighbours that are the same poison.
//!
//! A small map does that by itself. A large tracker is pruned each time its entries have doubled,
//! which costs a constant for each call. Where that would take a caller long, a thread does it,
//! and comes back as pending operations finish, so that the memory returns with no further call.

use std::sync::{Arc, LazyLock, Weak};
use std::task::{Wake, Waker};

use parking_lot::Mutex;

use super::settling::ReadStreak;
use super::uses::{Mode, Uses};
use crate::completion::{Completion, Stage};
use crate::sys::Workers;

const FIRST_PRUNE_AT: usize = 128;
/// The most entries that a caller prunes.
const MOST_IN_PLACE: usize = 256;

static PRUNER: LazyLock<Workers> = LazyLock::new(|| Workers::on_demand("hip-pruner", 1));

/// What a tracker's lock guards.
#[derive(Default)]
pub(super) struct State {
    /// A failed write or update stays here after it is done: that is what poison is.
    pub uses: Uses<Arc<Completion>>,
    pub streak: ReadStreak,
    /// How many entries the last pruning left, or was called for.
    kept: usize,
    /// How many operations were recorded since the thread took its last snapshot.
    recorded: usize,
    pub is_pruner_called: bool,
}

/// The owner of a [`State`].
pub(super) trait Tracked: Send + Sync + 'static {
    fn state(&self) -> &Mutex<State>;
}

impl State {
    /// Makes it as good as new, but for some room in its maps.
    pub(super) fn reset(&mut self) {
        for mode in Mode::ONE_FOR_EACH_MAP {
            self.uses.map_for(mode).reset();
        }
        self.streak = ReadStreak::default();
        (self.kept, self.recorded, self.is_pruner_called) = (0, 0, false);
    }

    /// Follows the recording of an operation, which has left `len` entries. `owner` is the tracker
    /// that this is part of.
    #[inline]
    pub(super) fn prune_if_due(&mut self, len: usize, owner: &Arc<impl Tracked>) {
        self.recorded += 1;
        if len >= FIRST_PRUNE_AT && len >= self.kept * 2 {
            self.prune(owner);
        }
    }

    #[cold]
    pub(super) fn prune(&mut self, owner: &Arc<impl Tracked>) {
        if self.uses.len() <= MOST_IN_PLACE {
            self.uses.prune();
        } else {
            self.call_pruner(owner);
        }
        self.kept = self.uses.len();
    }

    fn call_pruner(&mut self, owner: &Arc<impl Tracked>) {
        if !std::mem::replace(&mut self.is_pruner_called, true) {
            let owner = Arc::downgrade(owner);
            PRUNER.run(move || owner.upgrade().iter().for_each(prune_in_steps));
        }
    }
}

/// Looks at a snapshot, so it holds the lock only to change a leaf. The snapshot also keeps what
/// is forgotten alive, to be freed outside the lock.
fn prune_in_steps(owner: &Arc<impl Tracked>) {
    let snapshots = {
        let mut state = owner.state().lock();
        (state.is_pruner_called, state.recorded) = (false, 0);
        Mode::ONE_FOR_EACH_MAP.map(|mode| (mode, state.uses.map_for(mode).clone()))
    };
    let mut pending = Vec::new();
    for (mode, snapshot) in &snapshots {
        snapshot.find_leaves_to_prune(
            |operation| pending.push(operation),
            |key| owner.state().lock().uses.map_for(*mode).prune_leaf(key),
        );
    }
    let (len, added) = {
        let mut state = owner.state().lock();
        state.kept = state.uses.len();
        (state.kept, state.recorded)
    };

    // Each further pass must have a fair share of the entries to forget. Those that have come
    // since the snapshot count as pending.
    if len.min(pending.len() + added) <= len.max(MOST_IN_PLACE) / 4 {
        return;
    }
    let again = Waker::from(Arc::new(PruneAgain(Arc::downgrade(owner))));
    // On a stream that is worked off in order, half are finished when the median is.
    let number = |operation: &&Arc<Completion>| operation.number();
    let middle = pending.len() / 2;
    let median =
        (!pending.is_empty()).then(|| pending.select_nth_unstable_by_key(middle, number).1);
    if !median.is_some_and(|median| median.watch(Stage::Done, &mut None, &again)) {
        again.wake();
    }
}

struct PruneAgain<T>(Weak<T>);

impl<T: Tracked> Wake for PruneAgain<T> {
    fn wake(self: Arc<Self>) {
        if let Some(owner) = self.0.upgrade() {
            owner.state().lock().call_pruner(&owner);
        }
    }
}
