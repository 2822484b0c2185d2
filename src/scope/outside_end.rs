//! Tells a tree when something has ended that is not its own.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Wake, Waker};

use super::plan::Id;
use super::tree::Tree;
use crate::reactor::{Completion, Stage};

thread_local! {
    /// One tree's change can end what the next waits for. These wait for the report that is under
    /// way on this thread, so that a chain of trees takes no more stack than one.
    static UNREPORTED: RefCell<VecDeque<Arc<OutsideEnd>>> = const { RefCell::new(VecDeque::new()) };
    static IS_REPORTING: Cell<bool> = const { Cell::new(false) };
}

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
        if UNREPORTED
            .try_with(|ends| ends.borrow_mut().push_back(self.clone()))
            .is_err()
        {
            // The thread is exiting.
            return self.report();
        }
        if IS_REPORTING.replace(true) {
            return;
        }
        while let Some(end) = UNREPORTED.with_borrow_mut(VecDeque::pop_front) {
            // The panic hook has reported a panic. The other trees are owed their news.
            drop(std::panic::catch_unwind(std::panic::AssertUnwindSafe(
                move || end.report(),
            )));
        }
        IS_REPORTING.set(false);
    }
}
