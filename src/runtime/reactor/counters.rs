//! A device's running totals.

use std::ops::AddAssign;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// How many operations have ended.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub completed: u64,
    /// Among those.
    pub failed: u64,
}

impl Tally {
    #[inline]
    pub(crate) fn of_one(has_succeeded: bool) -> Self {
        Self {
            completed: 1,
            failed: u64::from(!has_succeeded),
        }
    }
}

impl AddAssign for Tally {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.completed += other.completed;
        self.failed += other.failed;
    }
}

/// Each changes once for a poll or a submission, rather than for each task.
#[derive(Default)]
pub(crate) struct Counters {
    completed: AtomicU64,
    failed: AtomicU64,
    wakeups: AtomicU64,
    /// Tasks in flight that have joined another's operation, so that no stream counts them.
    joiners: AtomicU64,
}

impl Counters {
    #[inline]
    pub(crate) fn add(&self, tally: Tally) {
        self.completed.fetch_add(tally.completed, Relaxed);
        if tally.failed > 0 {
            self.failed.fetch_add(tally.failed, Release);
        }
    }

    pub(crate) fn tally(&self) -> Tally {
        // First, so that it never exceeds the other.
        let failed = self.failed.load(Acquire);
        let completed = self.completed.load(Relaxed);
        Tally { completed, failed }
    }

    pub(super) fn note_wakeup(&self) {
        self.wakeups.fetch_add(1, Relaxed);
    }

    pub(crate) fn wakeups(&self) -> u64 {
        self.wakeups.load(Relaxed)
    }

    pub(crate) fn note_joiners_submitted(&self, count: usize) {
        self.joiners.fetch_add(count as u64, Relaxed);
    }

    pub(crate) fn note_joiners_retired(&self, count: usize) {
        self.joiners.fetch_sub(count as u64, Relaxed);
    }

    pub(crate) fn joiners_in_flight(&self) -> u64 {
        self.joiners.load(Relaxed)
    }
}
