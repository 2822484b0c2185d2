//! Tells from a block's polls whether it is waiting for something outside itself.

use std::time::{Duration, Instant};
use std::{mem, thread};

/// A block has stalled once its polls have changed nothing for this long.
const IDLE_LIMIT: Duration = Duration::from_millis(20);
/// A block has also stalled once it has polled for this long, since a spin loop may write a
/// counter.
const POLLING_LIMIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Spinning {
    /// Whether all polls of this round were idle, if it has had any.
    round: Option<bool>,
    polling_since: Option<Instant>,
    idle_since: Option<Instant>,
    has_stalled: bool,
}

impl Spinning {
    pub(super) fn note_poll(&mut self, is_idle: bool) {
        self.round = Some(self.round.unwrap_or(true) && is_idle);
    }

    /// Call this each time that all lanes have run once. It calls `on_stall` at most once.
    #[inline]
    pub(super) fn end_round(&mut self, on_stall: &dyn Fn()) {
        let Some(is_idle) = self.round.take() else {
            return;
        };
        let now = Instant::now();
        self.idle_since = is_idle.then(|| self.idle_since.unwrap_or(now));
        let is_stalled = self
            .idle_since
            .is_some_and(|since| now - since >= IDLE_LIMIT)
            || now - *self.polling_since.get_or_insert(now) >= POLLING_LIMIT;
        if is_stalled && !mem::replace(&mut self.has_stalled, true) {
            on_stall();
        }
        // What it waits for may need this core.
        if self.has_stalled && is_idle {
            thread::yield_now();
        }
    }
}
