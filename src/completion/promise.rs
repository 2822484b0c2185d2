//! The other end of an [`Op`] whose work runs on the host.

use std::sync::Arc;

use super::{Completion, Op, Slot, Value};
use crate::error::{Error, Result};
use crate::sys::Workers;

/// Resolves its [`Op`], with an error if it is dropped unkept.
pub(crate) struct Promise<T> {
    completion: Arc<Completion>,
    slot: Arc<Slot<T>>,
    outcome: Result<()>,
}

impl<T> Promise<T> {
    pub(crate) fn new() -> (Self, Op<T>) {
        Self::with(Completion::new(None))
    }

    /// A promise whose operation cannot be aborted.
    pub(crate) fn begun() -> (Self, Op<T>) {
        Self::with(Completion::begun())
    }

    fn with(completion: Completion) -> (Self, Op<T>) {
        let promise = Self {
            completion: Arc::new(completion),
            slot: Arc::default(),
            outcome: Err(Error::ThreadLost),
        };
        let value = Value::Shared(promise.slot.clone());
        let op = Op::new(Ok(promise.completion.clone()), value);
        (promise, op)
    }

    /// Resolves the operation with what `work` returns, unless it was aborted.
    pub(crate) fn keep(mut self, work: impl FnOnce() -> Result<T>) {
        let value = self.completion.begin().and_then(|()| work());
        self.outcome = value.map(|value| *self.slot.lock() = Some(value));
    }
}

impl<T> Drop for Promise<T> {
    fn drop(&mut self) {
        self.completion
            .finish(std::mem::replace(&mut self.outcome, Ok(())));
    }
}

impl<T: Send + 'static> Op<T> {
    /// Runs blocking `work` on one of `workers`.
    pub(crate) fn run_on(
        workers: &Workers,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Self {
        Self::attempt(|| {
            let (promise, op) = Promise::new();
            workers.run(move || promise.keep(work));
            Ok(op)
        })
    }
}
