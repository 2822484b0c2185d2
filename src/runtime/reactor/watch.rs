//! When the reactor looks at one stream.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Progress;
use super::polling::DOZE;
use crate::backend::DeviceId;
use crate::completion::Poller;

/// A stream's in-flight queue, as the reactor sees it.
pub(crate) trait Source: Poller {
    fn progress(&self) -> &Progress;

    /// Like [`poll`](Poller::poll), but may leave the retiring to another thread.
    fn poll_briefly(self: Arc<Self>);

    /// Returns false, instead, if it has work in flight. Its next commit registers it again.
    fn deregister_if_empty(&self) -> bool;

    /// Adds the kernels that are in flight, for a report.
    fn name_kernels(&self, names: &mut BTreeSet<String>);
}

/// A stream that has, or just had, work in flight.
pub(super) struct Watch {
    pub source: Arc<dyn Source>,
    pub due: Instant,
    /// For how long nothing had finished, at the last poll.
    pub waited: Duration,
    retired: u64,
    is_new: bool,
    was_awaited: bool,
    /// When the present wait began, or an operation last finished.
    waiting_since: Instant,
    /// How long the stream may stand still before the next warning.
    warn_after: Duration,
}

impl Watch {
    pub(super) fn new(source: Arc<dyn Source>, now: Instant) -> Self {
        Self {
            due: now,
            waited: Duration::ZERO,
            retired: source.progress().retired(),
            is_new: true,
            was_awaited: false,
            waiting_since: now,
            warn_after: source.progress().warn_after,
            source,
        }
    }

    /// Polls the stream if that is due. Returns whether to go on watching it.
    pub(super) fn visit(&mut self, now: Instant, is_failing: bool, device: DeviceId) -> bool {
        let progress = self.source.progress();
        if !progress.take_new_demand() && now < self.due && !is_failing {
            return true;
        }
        // While a stream's own futures retire its work, doing so here only takes it out of their cache.
        let is_self_served = std::mem::take(&mut self.is_new) || progress.retired() != self.retired;
        if !is_self_served || is_failing || progress.is_awaited() {
            self.source.clone().poll_briefly();
        }

        let retired = progress.retired();
        let has_progressed = std::mem::replace(&mut self.retired, retired) != retired;
        // A stream that has just moved is likely to get more work, so it stays for another round.
        if !has_progressed && self.source.deregister_if_empty() {
            return false;
        }
        let is_awaited = progress.is_awaited();
        if has_progressed {
            if self.was_awaited {
                progress.note_wait(now - self.waiting_since);
            }
            self.warn_after = progress.warn_after;
        }
        if has_progressed || (is_awaited && !self.was_awaited) {
            self.waiting_since = now;
        }
        self.was_awaited = is_awaited;

        let waited = now - self.waiting_since;
        self.waited = waited;
        self.due = now
            + if is_awaited {
                progress.pause(waited)
            } else {
                DOZE
            };
        if waited >= self.warn_after {
            self.warn_after = waited.saturating_mul(2);
            let mut kernels = BTreeSet::new();
            self.source.name_kernels(&mut kernels);
            tracing::warn!(%device, ?waited, ?kernels, "a stream has stopped making progress");
        }
        true
    }
}
