//! Tells who awaits an operation that waits for the program's own code, so that cycles show.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::{AwaitObserver, Awaiter, Completion, HELD};

impl Completion {
    /// Whether it cannot go on before some code of the program's has run.
    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        self.state.load(Acquire) & HELD != 0
    }

    /// Whether it is held, or ever was.
    pub(crate) fn was_held(&self) -> bool {
        (self.waiters.lock().rare.as_ref()).is_some_and(|rare| rare.observer.is_some())
    }

    pub(crate) fn set_held(&self, observer: AwaitObserver) {
        self.waiters.lock().rare.get_or_insert_default().observer = Some(observer);
        self.state.fetch_or(HELD, Release);
    }

    pub(crate) fn clear_held(&self) {
        self.state.fetch_and(!HELD, Release);
    }

    #[inline]
    pub(crate) fn note_await(&self, awaiter: Awaiter, is_pending: bool) {
        if self.is_held() {
            let observer = (self.waiters.lock().rare.as_ref()).and_then(|rare| rare.observer);
            if let Some(observer) = observer {
                observer(self, awaiter, is_pending);
            }
        }
    }
}
