//! How other threads reach the reactor, and how it sleeps.

use std::time::Duration;

use crate::sys::sync::{Condvar, Mutex};

pub(crate) struct Inbox<T> {
    state: Mutex<State<T>>,
    bell: Condvar,
}

struct State<T> {
    items: Vec<T>,
    is_rung: bool,
    is_parked: bool,
    is_closed: bool,
}

impl<T> Inbox<T> {
    pub(crate) fn new() -> Self {
        Self {
            state: Mutex::new(State {
                items: Vec::new(),
                is_rung: false,
                is_parked: false,
                is_closed: false,
            }),
            bell: Condvar::new(),
        }
    }

    /// Leaves `item`. Waking a thread costs as much as a launch, so a reactor that will wake by
    /// itself is woken only if the item is urgent.
    pub(crate) fn post(&self, item: T, is_urgent: bool) {
        let mut state = self.state.lock();
        state.items.push(item);
        if is_urgent || state.is_parked {
            state.is_rung = true;
            drop(state);
            self.bell.notify_one();
        }
    }

    /// Ends the present or the next sleep.
    pub(crate) fn ring(&self) {
        self.state.lock().is_rung = true;
        self.bell.notify_one();
    }

    pub(crate) fn close(&self) {
        self.state.lock().is_closed = true;
        self.bell.notify_one();
    }

    /// Sleeps for `pause`, or with `None` until there is a reason not to, and collects the items.
    /// Returns false if it would sleep for ever.
    pub(crate) fn collect(&self, pause: Option<Duration>, items: &mut Vec<T>) -> bool {
        let mut state = self.state.lock();
        match pause {
            Some(pause) if !pause.is_zero() && !state.is_rung => {
                self.bell.wait_for(&mut state, pause);
            }
            Some(_) => {}
            None => {
                while !state.is_rung && state.items.is_empty() {
                    if state.is_closed {
                        return false;
                    }
                    state.is_parked = true;
                    self.bell.wait(&mut state);
                    state.is_parked = false;
                }
            }
        }
        state.is_rung = false;
        items.append(&mut state.items);
        true
    }
}
