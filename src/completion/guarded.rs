//! An operation's value that may not be dropped on just any thread.

use super::{Completion, Slot};
use crate::sys;

/// Hands its value to a disposer, unless the operation succeeds and its future takes it.
pub(crate) struct Guarded<T> {
    value: Slot<T>,
    dispose: Box<dyn Fn(T) + Send + Sync>,
}

impl<T> Guarded<T> {
    /// `dispose` must be quick.
    pub(crate) fn new(dispose: impl Fn(T) + Send + Sync + 'static) -> Self {
        Self {
            value: Slot::default(),
            dispose: Box::new(dispose),
        }
    }

    pub(crate) fn set(&self, value: T) {
        *self.value.lock() = Some(value);
    }

    /// `operation` is done, unless this is a forked child.
    pub(super) fn take_after(&self, operation: &Completion) -> Option<T> {
        sys::check_not_forked().ok()?;
        operation.result().ok()?;
        self.value.lock().take()
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        if let Some(value) = self.value.get_mut().take() {
            (self.dispose)(value);
        }
    }
}
