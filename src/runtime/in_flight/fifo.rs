//! The hand-over from the thread that submits to the threads that poll. loom checks this file.
//!
//! It keeps two promises. Whoever sees that an operation is submitted finds its entry here, unless
//! that is retired already. And a queue that has an entry is registered with the reactor.

use std::collections::VecDeque;

use crate::completion::Wakeups;
use crate::sys::sync::Mutex;

/// Consecutive operations of the stream.
pub(crate) trait Entry {
    /// The number of the last of them.
    fn last_number(&self) -> u64;

    /// Advances them all to [`Stage::Submitted`](crate::completion::Stage::Submitted).
    fn mark_submitted(&self, wakeups: &mut Wakeups);
}

pub(crate) struct Fifo<E>(Mutex<State<E>>);

pub(crate) struct State<E> {
    /// The oldest first.
    pub entries: VecDeque<E>,
    /// The number of the last operation that has left.
    pub removed: u64,
    pub is_registered: bool,
}

impl<E: Entry> Fifo<E> {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(State {
            entries: VecDeque::new(),
            removed: 0,
            is_registered: false,
        }))
    }

    /// For the holder of the submit token. Returns whether it must now register the queue.
    #[inline]
    #[must_use]
    pub(crate) fn commit(&self, entry: E, wakeups: &mut Wakeups) -> bool {
        let mut state = self.0.lock();
        entry.mark_submitted(wakeups);
        state.entries.push_back(entry);
        !std::mem::replace(&mut state.is_registered, true)
    }

    /// Looks at the entry of a submitted operation, unless that has been removed.
    pub(crate) fn find<R>(&self, number: u64, look: impl FnOnce(&E) -> R) -> Option<R> {
        let State {
            entries, removed, ..
        } = &*self.0.lock();
        let index = entries.partition_point(|entry| entry.last_number() < number);
        entries.get(index).filter(|_| number > *removed).map(look)
    }

    /// For the one thread that retires.
    #[inline]
    pub(crate) fn remove_oldest(&self, count: usize, removed: &mut Vec<E>) {
        let mut state = self.0.lock();
        removed.extend(state.entries.drain(..count));
        state.removed = removed.last().map_or(state.removed, E::last_number);
    }

    /// For the reactor. Returns whether it is no longer registered.
    pub(crate) fn deregister_if_empty(&self) -> bool {
        let mut state = self.0.lock();
        state.is_registered = !state.entries.is_empty();
        !state.is_registered
    }

    #[inline]
    pub(crate) fn inspect<R>(&self, look: impl FnOnce(&State<E>) -> R) -> R {
        look(&self.0.lock())
    }
}
