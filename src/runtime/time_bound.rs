//! How long a kernel takes at most, going by the last eight measured runs that it was part of.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const UNIT_MICROS: u64 = 8;

/// A byte for each of those runs. The greatest value, some 2 ms, also stands for longer and unknown.
pub(crate) struct TimeBound(AtomicU64);

impl TimeBound {
    pub(super) fn unknown() -> Self {
        Self(AtomicU64::new(u64::MAX))
    }

    #[inline]
    pub(super) fn get(&self) -> Duration {
        let units = self.0.load(Relaxed).to_ne_bytes().into_iter().max();
        Duration::from_micros(u64::from(units.unwrap_or(u8::MAX)) * UNIT_MICROS)
    }

    pub(super) fn note_run(&self, time: Duration) {
        let units = u8::try_from(time.as_micros().div_ceil(UNIT_MICROS.into())).unwrap_or(u8::MAX);
        let push = |runs: u64| Some(runs << u8::BITS | u64::from(units));
        _ = self.0.fetch_update(Relaxed, Relaxed, push);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_longest_of_the_last_eight_runs() {
        let bound = TimeBound::unknown();
        let after = |micros| {
            bound.note_run(Duration::from_micros(micros));
            bound.get().as_micros()
        };
        let bounds = [100, 9, 9, 9, 9, 9, 9, 9, 9, 60_000_000, 9].map(after);
        assert_eq!(bounds[6..], [2040, 104, 16, 2040, 2040]);
    }
}
