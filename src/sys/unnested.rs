//! Runs callbacks that trigger further callbacks in a loop, so that a long chain cannot overflow
//! the stack.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) type Callback = Box<dyn FnOnce() + Send>;

thread_local! {
    static WAITING: RefCell<VecDeque<Callback>> = const { RefCell::new(VecDeque::new()) };
    static IS_RUNNING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `callbacks` in order: now, or after the one that this thread is in the middle of.
pub(crate) fn run_unnested(callbacks: impl IntoIterator<Item = Callback>) {
    // The panic hook has reported a panic. The other callbacks must still run.
    let run = |callback: Callback| drop(catch_unwind(AssertUnwindSafe(callback)));
    let mut callbacks = callbacks.into_iter();
    let queued = WAITING.try_with(|waiting| waiting.borrow_mut().extend(&mut callbacks));
    if queued.is_err() {
        // The thread is exiting.
        return callbacks.for_each(run);
    }
    if IS_RUNNING.replace(true) {
        return;
    }
    while let Some(callback) = WAITING.with_borrow_mut(VecDeque::pop_front) {
        run(callback);
    }
    IS_RUNNING.set(false);
}
