//! How often to ask the device whether work has finished.

use std::time::Duration;

/// How a device trades CPU time for promptness while operations are awaited.
///
/// With nothing pending, no setting uses any CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Polling {
    /// Spins through waits of up to a millisecond, then looks every 25 µs.
    LowLatency,
    /// Spins through waits of up to 50 µs, then looks about every 100 µs.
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
pub(super) struct Outlook {
    /// The time since the wait began or an operation last finished.
    pub waited: Duration,
    /// Many operations are pending, so queries would slow down the thread that submits them.
    pub is_deep: bool,
    /// Recent operations outlasted their self-checks.
    pub is_slow: bool,
    /// How long the last two waits took, if they took about as long.
    pub usual_wait: Option<Duration>,
}

/// The pause between looks at a lane that nobody waits for.
pub(super) const DOZE: Duration = Duration::from_millis(1);
const LONGEST_NAP: Duration = Duration::from_millis(4);
const DEEP_NAP: Duration = Duration::from_micros(50);
fn knob(n: &str, d: u64) -> u64 {
    std::env::var(n).map_or(d, |v| v.parse().unwrap())
}
static DEEP: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| knob("DEEP", 100));

impl Polling {
    pub(crate) fn tuning(self) -> Tuning {
        let (self_check, spin, shortest_nap, usual_nap) = match self {
            Self::LowLatency => (200, 1000, 10, 25),
            Self::Balanced => (50, 50, 15, knob("NAP", 185)),
            Self::LowCpu => (0, 0, 100, 1000),
        };
        // On one core, a spinning thread keeps out the very thread that it waits for.
        let spare_core = u64::from(crate::os::cores() > 1);
        Tuning {
            self_check: Duration::from_micros(self_check * spare_core),
            spin: Duration::from_micros(spin * spare_core),
            shortest_nap: Duration::from_micros(shortest_nap),
            usual_nap: Duration::from_micros(usual_nap),
        }
    }
}

impl Tuning {
    /// How long the reactor leaves an awaited lane alone.
    pub(super) fn pause(&self, outlook: &Outlook) -> Duration {
        // Spinning no longer than a self-check would be in vain where self-checks are.
        let is_hopeless = outlook.is_slow && self.spin <= self.self_check;
        let shortest = if outlook.is_deep || is_hopeless {
            self.shortest_nap
                .max(Duration::from_micros(*DEEP).min(self.usual_nap))
        } else if outlook.waited < self.spin {
            return Duration::ZERO;
        } else {
            self.shortest_nap
        };
        let nap = (outlook.waited / 4).clamp(shortest, self.usual_nap);
        // A long wait can be noticed later, by up to half a percent.
        let nap = nap.max((outlook.waited / 200).min(LONGEST_NAP));

        // Where waits repeat, look often around the usual end. The last one was noticed up to a
        // nap late, so that is how much earlier this one may end.
        match outlook.usual_wait {
            Some(usual) if usual > nap * 4 && outlook.waited < usual + nap / 2 => {
                let until_likely = (usual - nap).saturating_sub(outlook.waited);
                until_likely.clamp(self.shortest_nap, nap)
            }
            _ => nap,
        }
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

    fn pause(waited_micros: u64, is_deep: bool, is_slow: bool) -> u128 {
        let outlook = Outlook {
            waited: Duration::from_micros(waited_micros),
            is_deep,
            is_slow,
            usual_wait: None,
        };
        TUNING.pause(&outlook).as_micros()
    }

    #[test]
    fn the_pause_grows_with_the_wait() {
        let waits = [0, 49, 50, 200, 10_000, 100_000, 60_000_000];
        let pauses = waits.map(|waited| pause(waited, false, false));
        assert_eq!(pauses, [0, 0, 15, 50, 100, 500, 4000]);
    }

    #[test]
    fn deep_and_slow_lanes_are_not_spun_on() {
        assert_eq!(pause(0, true, false), 50);
        assert_eq!(pause(0, false, true), 50);
    }
}
