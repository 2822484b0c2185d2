//! Where an operation's value waits until its future takes it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Completion;
use crate::error::{Error, Result};
use crate::sys;

/// Where running work keeps, or will put, an operation's value.
pub(crate) type Slot<T> = Mutex<Option<T>>;

/// Produces a value. After a failure it gets the error, and may put the user's data into that.
pub(super) type Convert<T> = Box<dyn FnMut(Option<&mut Error>) -> Option<T> + Send>;

/// What an [`Op`](super::Op) hands out when it is done.
pub(crate) enum Value<T> {
    /// The work does not need it, or keeps its memory alive by other means.
    Held(Option<T>),
    Shared(Arc<Slot<T>>),
    Guarded(Arc<Guarded<T>>),
    /// Boxed twice, so that every future stays small.
    Mapped(Box<Mutex<Convert<T>>>),
    Checked(Box<Checked<T>>),
}

/// A value that is handed out only if a check passes as the future resolves.
pub(crate) struct Checked<T> {
    pub(super) value: Option<T>,
    pub(super) check: Box<dyn Fn() -> Result<()> + Send + Sync>,
}

impl<T> From<T> for Value<T> {
    fn from(value: T) -> Self {
        Self::Held(Some(value))
    }
}

impl<T> Value<T> {
    /// Only once `operation` is done with it. `failure` is the error that the user gets instead.
    pub(super) fn take(
        &mut self,
        operation: &Completion,
        failure: Option<&mut Error>,
    ) -> Option<T> {
        match self {
            Self::Held(value) => value.take(),
            Self::Shared(slot) => slot.lock().take(),
            Self::Guarded(guarded) => {
                sys::check_not_forked().ok()?;
                operation.result().ok()?;
                guarded.value.lock().take()
            }
            Self::Mapped(convert) => convert.get_mut()(failure),
            Self::Checked(checked) => checked.value.take(),
        }
    }
}

/// A value that may not be dropped on just any thread. It goes to a disposer, unless the operation
/// succeeds and its future takes it.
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
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        if let Some(value) = self.value.get_mut().take() {
            (self.dispose)(value);
        }
    }
}
