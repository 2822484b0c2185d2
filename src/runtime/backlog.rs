//! A stream's jobs that have yet to reach the driver, and the right to submit them.
//!
//! That right, the *turn*, has at most one holder, who calls the driver with no lock held. It
//! passes from a caller to the submitter, to a waker or to a staging thread. While any job waits,
//! somebody holds it.

use std::collections::VecDeque;

use crate::sys::sync::Mutex;

/// After a burst, a backlog keeps no more room than this.
const RESTING_CAPACITY: usize = 1024;

/// Jobs of type `J`, with `Books` that change under the same lock.
pub(crate) struct Backlog<J, Books> {
    state: Mutex<State<J, Books>>,
}

struct State<J, Books> {
    jobs: VecDeque<J>,
    is_turn_taken: bool,
    books: Books,
}

impl<J, Books> State<J, Books> {
    fn ahead(&self) -> Option<usize> {
        self.is_turn_taken.then_some(self.jobs.len())
    }

    /// Gives `job` back, with the turn, if that is free.
    fn add(&mut self, job: J) -> Option<J> {
        if std::mem::replace(&mut self.is_turn_taken, true) {
            self.jobs.push_back(job);
            return None;
        }
        Some(job)
    }
}

impl<J, Books> Backlog<J, Books> {
    pub(crate) fn new(books: Books) -> Self {
        Self {
            state: Mutex::new(State {
                jobs: VecDeque::new(),
                is_turn_taken: false,
                books,
            }),
        }
    }

    /// Adds `job`, if `admit` lets it in, given the books and, if it would have to wait, how many
    /// jobs do. If the turn was free, the caller now holds it and gets the job back instead.
    pub(crate) fn join<E>(
        &self,
        mut job: J,
        admit: impl FnOnce(&mut J, &mut Books, Option<usize>) -> Result<(), E>,
    ) -> Result<Option<J>, E> {
        // A parameter outlives the guard, so a refused job is dropped with no lock held.
        let state = &mut *self.state.lock();
        let ahead = state.ahead();
        admit(&mut job, &mut state.books, ahead)?;
        Ok(state.add(job))
    }

    /// Like [`join`](Self::join), where `admit` may add to the newest waiting job instead of
    /// making one.
    #[inline]
    pub(crate) fn join_or_extend<R, E>(
        &self,
        admit: impl FnOnce(Option<&mut J>, &mut Books, Option<usize>) -> Result<(R, Option<J>), E>,
    ) -> Result<(R, Option<J>), E> {
        let state = &mut *self.state.lock();
        let ahead = state.ahead();
        let (result, job) = admit(state.jobs.back_mut(), &mut state.books, ahead)?;
        Ok((result, job.and_then(|job| state.add(job))))
    }

    /// For the turn's holder: the oldest jobs.
    pub(crate) fn take(&self, most: usize) -> VecDeque<J> {
        let jobs = &mut self.state.lock().jobs;
        jobs.drain(..most.min(jobs.len())).collect()
    }

    /// For the turn's holder: returns jobs that it could not submit, the oldest first.
    pub(crate) fn put_back(&self, jobs: impl DoubleEndedIterator<Item = J>) {
        let mut state = self.state.lock();
        jobs.rev().for_each(|job| state.jobs.push_front(job));
    }

    /// Gives up the turn, unless jobs are waiting. Returns whether it did.
    #[must_use]
    pub(crate) fn try_end_turn(&self) -> bool {
        let mut state = self.state.lock();
        state.is_turn_taken = !state.jobs.is_empty();
        if !state.is_turn_taken {
            state.jobs.shrink_to(RESTING_CAPACITY);
        }
        !state.is_turn_taken
    }

    pub(crate) fn inspect<R>(&self, look: impl FnOnce(&VecDeque<J>, &mut Books) -> R) -> R {
        let state = &mut *self.state.lock();
        look(&state.jobs, &mut state.books)
    }
}
