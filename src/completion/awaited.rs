//! The operations that some piece of a user's code is waiting for.

use std::cell::RefCell;
use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;

use super::{Completion, Stage};

thread_local! {
    static CURRENT: RefCell<Option<Arc<Awaited>>> = const { RefCell::new(None) };
}

#[derive(Default)]
pub(crate) struct Awaited {
    waits: Mutex<Vec<(Arc<Completion>, Waker)>>,
    /// Each pair is a wait for many operations, and one of those.
    parts: Mutex<Vec<(Arc<Completion>, Arc<Completion>)>>,
    on_first_wait: Mutex<Option<Box<dyn FnOnce() + Send>>>,
    /// The operations that cannot finish before the code does.
    hopeless: Mutex<Vec<Arc<Completion>>>,
}

/// What an await unwinds with after [`Awaited::interrupt`].
pub(crate) struct Interrupted;

impl Awaited {
    /// Calls `run`, and records the waits that it begins on this thread.
    pub(crate) fn record<T>(self: &Arc<Self>, run: impl FnOnce() -> T) -> T {
        struct Restore(Option<Arc<Awaited>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _restore = Restore(CURRENT.replace(Some(self.clone())));
        run()
    }

    /// Whether this thread runs code whose waits are recorded.
    pub(crate) fn is_recording() -> bool {
        CURRENT.try_with(|current| current.borrow().is_some()) == Ok(true)
    }

    /// For a future that has left `waker` with `operation`.
    #[inline]
    pub(super) fn note(operation: &Arc<Completion>, waker: &Waker) {
        // A future may be polled while its thread ends.
        if let Ok(Some(awaited)) = CURRENT.try_with(|current| current.borrow().clone()) {
            awaited.add(operation, waker.clone());
        }
    }

    /// Has a wait for `whole`, by this thread's code, count as one for each of `parts`.
    pub(crate) fn note_parts(whole: &Arc<Completion>, parts: &[Arc<Completion>]) {
        if let Ok(Some(awaited)) = CURRENT.try_with(|current| current.borrow().clone()) {
            let mut pairs = awaited.parts.lock();
            pairs.retain(|(_, part)| !part.has_reached(Stage::Submitted));
            pairs.extend(parts.iter().map(|part| (whole.clone(), part.clone())));
        }
    }

    #[cold]
    fn add(&self, operation: &Arc<Completion>, waker: Waker) {
        if operation.has_reached(Stage::Submitted) {
            return;
        }
        self.waits.lock().push((operation.clone(), waker));
        let hook = self.on_first_wait.lock().take();
        if let Some(hook) = hook {
            hook();
        }
        // The operation cannot be made to fail instead: its future hands out memory that it has.
        if self.is_hopeless(operation) && !std::thread::panicking() {
            std::panic::resume_unwind(Box::new(Interrupted));
        }
    }

    /// `hook` runs on the waiting thread.
    pub(crate) fn on_first_wait(&self, hook: impl FnOnce() + Send + 'static) {
        *self.on_first_wait.lock() = Some(Box::new(hook));
    }

    /// Makes the waits for `operations` unwind, in place of any that were given before.
    pub(crate) fn interrupt(&self, operations: Vec<Arc<Completion>>) {
        let _earlier = std::mem::replace(&mut *self.hopeless.lock(), operations);
        let waits = self.waits.lock().clone();
        for (_, waker) in waits.into_iter().filter(|(on, _)| self.is_hopeless(on)) {
            waker.wake();
        }
    }

    fn is_hopeless(&self, operation: &Arc<Completion>) -> bool {
        let (hopeless, parts) = (self.hopeless.lock(), self.parts.lock());
        let has = |operation| hopeless.iter().any(|it| Arc::ptr_eq(it, operation));
        has(operation)
            || (parts.iter()).any(|(whole, part)| Arc::ptr_eq(whole, operation) && has(part))
    }

    /// Those that are not submitted yet, and whose futures still wait. It forgets the others.
    pub(crate) fn unsubmitted(&self) -> Vec<Arc<Completion>> {
        // Dropping a waker runs foreign code, so it happens outside the lock.
        let mut waits = std::mem::take(&mut *self.waits.lock());
        waits.retain(|(on, waker)| !on.has_reached(Stage::Submitted) && on.will_wake(waker));
        waits.sort_by_key(|(on, waker)| (Arc::as_ptr(on), waker.data()));
        waits.dedup_by_key(|(on, waker)| (Arc::as_ptr(on), waker.data()));
        let mut operations = Vec::from_iter(waits.iter().map(|(on, _)| on.clone()));
        for (whole, part) in self.parts.lock().iter() {
            if waits.iter().any(|(on, _)| Arc::ptr_eq(on, whole)) {
                operations.push(part.clone());
            }
        }
        self.waits.lock().append(&mut waits);
        operations
    }

    pub(crate) fn clear(&self) {
        let _waits = std::mem::take(&mut *self.waits.lock());
        let _parts = std::mem::take(&mut *self.parts.lock());
    }
}
