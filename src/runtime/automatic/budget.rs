//! How much of a device's time may go into building automatic graphs.
//!
//! Building *pauses* the device: nothing is submitted meanwhile. However a program's runs come and
//! go, those pauses must stay a small part of the time.

use std::time::{Duration, Instant};

/// In the long run, one part in this many.
const SHARE: u32 = 20;
/// What may be spent beyond that, for a service that is warming up.
const BURST: Duration = Duration::from_millis(500);
/// Between two looks at whether a build is possible.
const RETRY: Duration = Duration::from_millis(2);
/// After a pause that was in vain. It doubles each time.
const BACKOFF: [Duration; 2] = [Duration::from_millis(20), Duration::from_secs(2)];

pub(in crate::runtime) struct BuildBudget {
    not_before: Instant,
    /// When all pauses so far will have been paid for.
    paid_at: Instant,
    backoff: Duration,
}

impl BuildBudget {
    pub(in crate::runtime) fn new(now: Instant) -> Self {
        Self {
            not_before: now,
            paid_at: now,
            backoff: BACKOFF[0],
        }
    }

    /// Whether this thread may try to build now. If so, no other may for a moment.
    pub(in crate::runtime) fn try_begin(&mut self, now: Instant) -> bool {
        let is_due = now >= self.not_before && self.paid_at <= now + BURST * SHARE;
        if is_due {
            self.not_before = now + RETRY;
        }
        is_due
    }

    pub(in crate::runtime) fn note_pause(&mut self, from: Instant, to: Instant, has_built: bool) {
        self.paid_at = self.paid_at.max(from) + (to - from) * SHARE;
        if has_built {
            (self.not_before, self.backoff) = (to + (to - from), BACKOFF[0]);
        } else {
            self.not_before = to + self.backoff;
            self.backoff = (self.backoff * 2).min(BACKOFF[1]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of the milliseconds in 100 seconds are paused, if each pause takes four.
    fn paused(has_built: bool) -> u64 {
        let (start, mut paused) = (Instant::now(), 0);
        let mut budget = BuildBudget::new(start);
        for now in (0..100_000).map(|millis| start + Duration::from_millis(millis)) {
            if budget.try_begin(now) {
                budget.note_pause(now, now + Duration::from_millis(4), has_built);
                paused += 4;
            }
        }
        paused
    }

    #[test]
    fn endless_builds_get_a_twentieth_of_the_time_and_a_burst() {
        assert!((5_400..5_600).contains(&paused(true)));
    }

    #[test]
    fn pauses_that_are_in_vain_become_rare() {
        assert!((200..250).contains(&paused(false)));
    }
}
