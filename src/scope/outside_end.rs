//! Tells a tree when something has ended that is not its own.

use std::sync::Arc;
use std::task::{Wake, Waker};

use super::plan::Id;
use super::tree::Tree;
use crate::completion::{Completion, Stage};
use crate::sys::{self, Callback};

pub(super) struct OutsideEnd {
    tree: Arc<Tree>,
    stand_in: Id,
    completion: Arc<Completion>,
}

impl OutsideEnd {
    /// Ends `stand_in` when `completion` is done.
    pub(super) fn watch(tree: &Arc<Tree>, stand_in: Id, completion: &Arc<Completion>) {
        let waker = Waker::from(Arc::new(Self {
            tree: tree.clone(),
            stand_in,
            completion: completion.clone(),
        }));
        if !completion.wake_at(Stage::Done, &mut None, &waker) {
            waker.wake();
        }
    }

    fn report(&self) {
        let result = self.completion.result();
        self.tree
            .change(|plan, agenda| plan.end_stand_in(self.stand_in, result, agenda));
    }
}

impl Wake for OutsideEnd {
    fn wake(self: Arc<Self>) {
        // One tree's change can end what the next waits for.
        sys::run_unnested([Box::new(move || self.report()) as Callback]);
    }
}
