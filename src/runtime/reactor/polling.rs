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
    /// Spins through waits of up to 50 µs, or 400 µs behind an automatic graph, then looks every 15
    /// to 190 µs. After eight long waits in a row, it sleeps through half of the shortest.
    #[default]
    Balanced,
    /// Never spins, and looks every 100 µs to 1 ms.
    LowCpu,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Tuning {
    /// How long a future checks its own event.
    pub self_check: Duration,
    /// How long the reactor polls without sleeping.
    spin: Duration,
    shortest_nap: Duration,
    usual_nap: Duration,
}

/// What the reactor knows about a stream that somebody waits for.
#[derive(Clone, Copy, Default)]
pub(super) struct Outlook {
    /// The time since the wait began or an operation last finished.
    pub waited: Duration,
    pub pending: u64,
    /// Recent operations outlasted their self-checks.
    pub is_slow: bool,
    /// The shorter of the last two waits.
    pub recent_wait: Duration,
    /// The shortest of the last eight.
    pub shortest_wait: Duration,
}

/// The pause between looks at a stream that nobody waits for.
pub(super) const DOZE: Duration = Duration::from_millis(1);
/// With more operations pending than this, a stream is run for throughput rather than latency.
pub(super) const SHALLOW: u64 = 8;
const LONGEST_NAP: Duration = Duration::from_millis(4);
/// Short enough that a stream's window does not fill between two looks.
const LONGEST_DEEP_NAP_MICROS: u64 = 400;

impl Polling {
    pub(super) fn tuning(self) -> Tuning {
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

impl Tuning {
    /// How long the reactor leaves an awaited stream alone.
    pub(super) fn pause(&self, outlook: &Outlook) -> Duration {
        let Outlook {
            waited,
            pending,
            is_slow,
            recent_wait,
            shortest_wait,
        } = *outlook;
        // Spinning no longer than a self-check would be in vain where self-checks are.
        let is_hopeless = is_slow && self.spin <= self.self_check;
        if waited < self.spin && pending <= SHALLOW && !is_hopeless {
            return Duration::ZERO;
        }
        // Each nap costs about 7 µs of CPU time, so a stream of long kernels skips the short ones.
        let scale = waited.max(recent_wait);
        let nap = (scale / 4).clamp(self.shortest_nap, self.usual_nap);
        // A long wait can be noticed later, by up to half a percent.
        let nap = nap.max((waited / 200).min(LONGEST_NAP));
        // Where all waits have been long, the first naps would be in vain.
        let head_start = (shortest_wait / 2).min(LONGEST_NAP).saturating_sub(waited);
        let nap =
            if head_start >= self.usual_nap * 4 && self.spin <= self.self_check && pending == 1 {
                head_start
            } else {
                nap
            };
        if pending > SHALLOW {
            // Each query slows down the thread that submits, so a long run is looked at seldom.
            let deep_nap = Duration::from_micros(pending.min(LONGEST_DEEP_NAP_MICROS));
            return nap.max(deep_nap.min(self.usual_nap * 4));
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
    fn deep_streams_are_looked_at_seldom() {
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
    fn half_of_the_shortest_recent_wait_is_one_nap() {
        let outlook = Outlook {
            is_slow: true,
            pending: 1,
            recent_wait: Duration::from_millis(5),
            shortest_wait: Duration::from_millis(3),
            ..Outlook::default()
        };
        assert_eq!(pauses(outlook, [0, 1_400, 4_900]), [1500, 100, 100]);
    }

    #[test]
    fn after_long_waits_the_first_nap_is_long_already() {
        let outlook = Outlook {
            is_slow: true,
            recent_wait: Duration::from_millis(5),
            ..Outlook::default()
        };
        assert_eq!(pauses(outlook, [0, 4_900]), [100, 100]);
    }
}
