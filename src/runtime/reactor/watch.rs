//! When the reactor looks at one lane.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::InFlightQueue;
use super::polling::DOZE;

/// A lane that has, or just had, work in flight.
pub(super) struct Watch {
    pub lane: Arc<InFlightQueue>,
    pub due: Instant,
    retired: u64,
    was_awaited: bool,
    has_alerted: bool,
    /// When the present wait began, or an operation last finished.
    waiting_since: Instant,
    /// How long the lane may stand still before the next warning.
    warn_after: Duration,
}

impl Watch {
    pub(super) fn new(lane: Arc<InFlightQueue>, now: Instant) -> Self {
        Self {
            due: now,
            retired: lane.attention.retired(),
            was_awaited: false,
            has_alerted: false,
            waiting_since: now,
            warn_after: lane.attention.warn_after,
            lane,
        }
    }

    /// Polls the lane if that is due. Returns whether to go on watching it.
    pub(super) fn visit(&mut self, now: Instant, is_failing: bool) -> bool {
        let is_new_wait = self.lane.attention.take_new_demand();
        if now < self.due && !is_new_wait && !is_failing {
            return true;
        }
        self.lane.poll();

        let retired = self.lane.attention.retired();
        let has_progressed = std::mem::replace(&mut self.retired, retired) != retired;
        // A lane that has just moved is likely to get more work, so it stays for another round.
        if !has_progressed && self.lane.unwatch_if_empty() {
            self.lane.end_lease_if_idle();
            return false;
        }
        let is_awaited = self.lane.attention.is_awaited();
        if has_progressed {
            if std::mem::take(&mut self.has_alerted) {
                self.lane.attention.set_alert(false);
            }
            if self.was_awaited {
                self.lane.attention.note_wait(now - self.waiting_since);
            }
            self.warn_after = self.lane.attention.warn_after;
        }
        if has_progressed || (is_awaited && !self.was_awaited) {
            self.waiting_since = now;
        }
        self.was_awaited = is_awaited;

        let waited = now - self.waiting_since;
        self.warn_if_stuck(waited);
        self.due = now
            + if is_awaited {
                self.attend(waited)
            } else {
                DOZE
            };
        true
    }

    /// Returns the pause until the next look at a lane that somebody waits for.
    fn attend(&mut self, waited: Duration) -> Duration {
        let attention = &self.lane.attention;
        let outlook = attention.outlook(waited);
        if !self.has_alerted && attention.tuning.is_time_to_alert(&outlook) {
            self.has_alerted = true;
            self.lane.alert_oldest();
        }
        attention.tuning.pause(&outlook)
    }

    fn warn_if_stuck(&mut self, waited: Duration) {
        if waited < self.warn_after {
            return;
        }
        self.warn_after = waited.saturating_mul(2);
        let mut kernels = BTreeSet::new();
        self.lane.collect_kernel_names(&mut kernels);
        let device = self.lane.reactor().context.info().id;
        tracing::warn!(%device, ?waited, ?kernels, "a stream has stopped making progress");
    }
}
