//! How often to ask the device whether work has finished.

use std::time::Duration;

/// How a device trades CPU time for promptness while operations are awaited.
///
/// With nothing pending, no setting uses any CPU.
///
/// See [`DeviceBuilder`](crate::DeviceBuilder) for an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Polling {
    /// Spins through waits of up to a millisecond, then looks every 25 µs.
    LowLatency,
    /// Spins through waits of up to 50 µs, then looks every 15 to 190 µs. Where waits of 4 ms
    /// or more repeat, it spins through their last 200 µs.
    #[default]
    Balanced,
    /// Never spins, and looks every 100 µs to 1 ms.
    LowCpu,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tuning {
    /// How long a future checks its own event.
    pub self_check: Duration,
    /// How long the reactor polls without sleeping.
    spin: Duration,
    shortest_nap: Duration,
    usual_nap: Duration,
}

/// What the reactor knows about a lane that somebody waits for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outlook {
    /// The time since the wait began or an operation last finished.
    pub waited: Duration,
    pub pending: u64,
    /// Recent operations outlasted their self-checks.
    pub is_slow: bool,
    /// How long the last two waits took, the newer first.
    pub last_waits: [Duration; 2],
}

/// The pause between looks at a lane that nobody waits for.
pub(crate) const DOZE: Duration = Duration::from_millis(1);
/// With more operations pending than this, a lane is run for throughput rather than latency.
pub(crate) const SHALLOW: u64 = 8;
/// Waking a core that has slept can take 100 µs. So where long waits repeat, the future is woken
/// this long before the usual end, and checks for itself for up to twice as long.
const ALERT_LEAD: Duration = Duration::from_micros(200);
pub(crate) const ALERT_CHECK: Duration = Duration::from_micros(400);
/// For shorter waits, that would be too large a share of the time.
const SHORTEST_ALERTED_WAIT: Duration = Duration::from_millis(4);
const LONGEST_NAP: Duration = Duration::from_millis(4);
/// Short enough that a stream's window does not fill between two looks.
const LONGEST_DEEP_NAP_MICROS: u64 = 400;

impl Polling {
    pub(crate) fn tuning(self) -> Tuning {
        // A sleep of under 200 µs costs a third of a longer one in a virtual machine, whose host
        // then keeps the core running.
        let (self_check, spin, shortest_nap, usual_nap) = match self {
            Self::LowLatency => (200, 1000, 10, 25),
            Self::Balanced => (50, 50, 15, 190),
            Self::LowCpu => (0, 0, 100, 1000),
        };
        // On one core, a spinning thread keeps out the very thread that it waits for.
        let spare_core = u64::from(crate::sys::cores() > 1);
        Tuning {
            self_check: Duration::from_micros(self_check * spare_core),
            spin: Duration::from_micros(spin * spare_core),
            shortest_nap: Duration::from_micros(shortest_nap),
            usual_nap: Duration::from_micros(usual_nap),
        }
    }
}

impl Outlook {
    fn repeats_within(&self, tolerance: Duration) -> bool {
        let [last, before] = self.last_waits;
        last.abs_diff(before) < tolerance + last / 64
    }
}

impl Tuning {
    /// Whether the wait is so near its usual end that its future should be woken.
    pub(crate) fn is_time_to_alert(&self, outlook: &Outlook) -> bool {
        let usual = outlook.last_waits[0];
        !self.self_check.is_zero()
            && usual >= SHORTEST_ALERTED_WAIT
            && outlook.repeats_within(ALERT_LEAD)
            && (usual - ALERT_LEAD..usual).contains(&outlook.waited)
    }

    /// How long the reactor leaves an awaited lane alone.
    pub(crate) fn pause(&self, outlook: &Outlook) -> Duration {
        let Outlook {
            waited,
            pending,
            is_slow,
            last_waits: [last, before],
        } = *outlook;
        // Spinning no longer than a self-check would be in vain where self-checks are.
        let is_hopeless = is_slow && self.spin <= self.self_check;
        if waited < self.spin && pending <= SHALLOW && !is_hopeless {
            return Duration::ZERO;
        }
        let scale = waited.max(last.min(before));
        let nap = (scale / 4).clamp(self.shortest_nap, self.usual_nap);
        // A long wait can be noticed later, by up to half a percent.
        let nap = nap.max((waited / 200).min(LONGEST_NAP));
        if pending > SHALLOW {
            // Each query slows down the thread that submits, so a long run is looked at seldom.
            let deep_nap = Duration::from_micros(pending.min(LONGEST_DEEP_NAP_MICROS));
            return nap.max(deep_nap.min(self.usual_nap * 4));
        }

        // Where waits repeat, look often around the usual end. The last one was noticed up to a
        // nap late, so that is how much earlier this one may end.
        if outlook.repeats_within(nap) && last > nap * 4 && waited < last + nap / 2 {
            let until_likely = (last - nap).saturating_sub(waited);
            return until_likely.clamp(self.shortest_nap, nap);
        }
        nap
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TUNING: Tuning = Tuning {
        self_check: Duration::from_micros(50),
        spin: Duration::from_micros(50),
        shortest_nap: Duration::from_micros(15),
        usual_nap: Duration::from_micros(100),
    };

    fn pauses<const N: usize>(outlook: Outlook, waits: [u64; N]) -> [u128; N] {
        let after = |waited| TUNING.pause(&Outlook { waited, ..outlook });
        waits.map(|micros| after(Duration::from_micros(micros)).as_micros())
    }

    #[test]
    fn the_pause_grows_with_the_wait() {
        let waits = [0, 49, 50, 200, 10_000, 100_000, 60_000_000];
        let expected = [0, 0, 15, 50, 100, 500, 4000];
        assert_eq!(pauses(Outlook::default(), waits), expected);
    }

    #[test]
    fn deep_lanes_are_looked_at_seldom() {
        let with = |pending| Outlook {
            pending,
            ..Outlook::default()
        };
        assert_eq!(
            [9, 60, 65_536].map(|n| pauses(with(n), [0])[0]),
            [15, 60, 400]
        );
    }

    #[test]
    fn a_future_is_alerted_only_just_before_a_long_waits_usual_end() {
        let alerts = |waited: u64, last_waits: [u64; 2]| {
            TUNING.is_time_to_alert(&Outlook {
                waited: Duration::from_micros(waited),
                last_waits: last_waits.map(Duration::from_micros),
                ..Outlook::default()
            })
        };
        assert!(alerts(4_850, [5_000, 5_100]));
        assert!(!alerts(4_700, [5_000, 5_100]));
        assert!(!alerts(5_050, [5_000, 5_100]));
        assert!(!alerts(4_850, [5_000, 9_000]));
        assert!(!alerts(850, [1_000, 1_000]));
    }

    #[test]
    fn a_wait_that_repeats_is_watched_closely_near_its_usual_end() {
        let outlook = Outlook {
            is_slow: true,
            last_waits: [Duration::from_millis(5); 2],
            ..Outlook::default()
        };
        let waits = [0, 4_850, 4_900, 5_040, 5_050];
        assert_eq!(pauses(outlook, waits), [100, 50, 15, 15, 100]);
    }
}
