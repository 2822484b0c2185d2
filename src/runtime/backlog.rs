//! A stream's operations that have yet to reach the driver, and the right to submit them.
//!
//! That right is the *submit token*. It has at most one holder, who calls the driver with no lock
//! held. It passes between callers, submitters, wakers and host steps. While any operation waits,
//! somebody holds it.

use std::collections::VecDeque;

use crate::sys::sync::Mutex;

/// The room that a backlog gets at once, since a run waits here while it gathers.
const FIRST_CAPACITY: usize = 32;
/// After a burst, a backlog keeps no more room than this.
const RESTING_CAPACITY: usize = 1024;

/// Operations of type `O`, with a `Summary` of them that changes under the same lock.
pub(crate) struct Backlog<O, Summary> {
    state: Mutex<State<O, Summary>>,
}

struct State<O, Summary> {
    operations: VecDeque<O>,
    is_token_taken: bool,
    summary: Summary,
}

impl<O, Summary> State<O, Summary> {
    fn ahead(&self) -> Option<usize> {
        self.is_token_taken.then_some(self.operations.len())
    }

    /// Gives `operation` back, with the token, if that is free.
    fn add(&mut self, operation: O) -> Option<O> {
        if std::mem::replace(&mut self.is_token_taken, true) {
            if self.operations.capacity() < FIRST_CAPACITY {
                self.operations
                    .reserve(FIRST_CAPACITY - self.operations.len());
            }
            self.operations.push_back(operation);
            return None;
        }
        Some(operation)
    }
}

impl<O, Summary> Backlog<O, Summary> {
    pub(crate) fn new(summary: Summary) -> Self {
        Self {
            state: Mutex::new(State {
                operations: VecDeque::new(),
                is_token_taken: false,
                summary,
            }),
        }
    }

    /// Adds `operation`, if `admit` lets it in, given the summary and, if it would have to wait, how many
    /// operations do. If the token was free, the caller now holds it and gets the operation back instead.
    pub(crate) fn push<E>(
        &self,
        mut operation: O,
        admit: impl FnOnce(&mut O, &mut Summary, Option<usize>) -> Result<(), E>,
    ) -> Result<Option<O>, E> {
        // A parameter outlives the guard, so a refused operation is dropped with no lock held.
        let state = &mut *self.state.lock();
        let ahead = state.ahead();
        admit(&mut operation, &mut state.summary, ahead)?;
        Ok(state.add(operation))
    }

    /// Like [`push`](Self::push), where `admit` may add to the newest waiting operation instead of
    /// making one.
    #[inline]
    pub(crate) fn push_or_extend<R, E>(
        &self,
        admit: impl FnOnce(Option<&mut O>, &mut Summary, Option<usize>) -> Result<(R, Option<O>), E>,
    ) -> Result<(R, Option<O>), E> {
        let state = &mut *self.state.lock();
        let ahead = state.ahead();
        let (result, operation) = admit(state.operations.back_mut(), &mut state.summary, ahead)?;
        Ok((result, operation.and_then(|operation| state.add(operation))))
    }

    /// For the token's holder: the oldest operations.
    pub(crate) fn take(&self, most: usize) -> VecDeque<O> {
        let operations = &mut self.state.lock().operations;
        operations.drain(..most.min(operations.len())).collect()
    }

    /// For the token's holder: returns operations that it could not submit, the oldest first.
    pub(crate) fn put_back(&self, operations: impl DoubleEndedIterator<Item = O>) {
        let mut state = self.state.lock();
        operations
            .rev()
            .for_each(|operation| state.operations.push_front(operation));
    }

    /// Gives up the token, unless operations are waiting. Returns whether it did.
    #[must_use]
    pub(crate) fn try_release_token(&self) -> bool {
        let mut state = self.state.lock();
        state.is_token_taken = !state.operations.is_empty();
        if !state.is_token_taken {
            state.operations.shrink_to(RESTING_CAPACITY);
        }
        !state.is_token_taken
    }

    pub(crate) fn inspect<R>(&self, look: impl FnOnce(&VecDeque<O>, &mut Summary) -> R) -> R {
        let state = &mut *self.state.lock();
        look(&state.operations, &mut state.summary)
    }
}
