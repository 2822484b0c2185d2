//! The operations that some piece of a user's code is waiting for.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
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
    is_interrupted: AtomicBool,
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
        if self.is_interrupted.load(SeqCst) && !std::thread::panicking() {
            std::panic::resume_unwind(Box::new(Interrupted));
        }
    }

    /// `hook` runs on the waiting thread.
    pub(crate) fn on_first_wait(&self, hook: impl FnOnce() + Send + 'static) {
        *self.on_first_wait.lock() = Some(Box::new(hook));
    }

    /// Makes every wait for an operation that is not submitted unwind, now and later.
    pub(crate) fn interrupt(&self) {
        self.is_interrupted.store(true, SeqCst);
        let wakers = Vec::from_iter(self.waits.lock().iter().map(|(_, waker)| waker.clone()));
        wakers.into_iter().for_each(Waker::wake);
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
