//! A stream's turn that a device fault ends at once.
//!
//! A closure may take any time, and neither its future nor those behind it may wait for that.

use std::sync::Arc;
use std::task::{Wake, Waker};

use parking_lot::Mutex;

use crate::completion::{Completion, Stage};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::runtime::HostStep;

/// Dropping it ends the turn, as a failure.
pub(super) struct WatchedTurn {
    shared: Arc<Shared>,
    key: Option<usize>,
}

struct Shared {
    turn: Mutex<Option<HostStep>>,
    failure: Arc<Completion>,
}

impl WatchedTurn {
    pub(super) fn new(turn: HostStep, device: &Device) -> Self {
        let shared = Arc::new(Shared {
            turn: Mutex::new(Some(turn)),
            failure: device.engine().health().failure().clone(),
        });
        let (waker, mut key) = (Waker::from(shared.clone()), None);
        if !shared.failure.wake_at(Stage::Done, &mut key, &waker) {
            // Ending a turn runs foreign wakers, and this thread holds the submitter's locks.
            device.0.staging.workers.run(move || waker.wake());
        }
        Self { shared, key }
    }

    pub(super) fn finish(self, result: Result<()>) {
        self.shared.end(result);
    }
}

impl Drop for WatchedTurn {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            self.shared.failure.unwatch(Stage::Done, key);
        }
        self.shared.end(Err(Error::ThreadLost));
    }
}

impl Shared {
    /// Only the first result counts.
    fn end(&self, result: Result<()>) {
        let turn = self.turn.lock().take();
        if let Some(turn) = turn {
            turn.finish(result);
        }
    }
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        self.end(self.failure.result());
    }
}
