//! Decides when an allocation is *settled*: it has only been read for a while, and has no unfinished
//! write and no poison. A read of it then depends on nothing, and need not enter its tracker.
//!
//! A reader checks the flag and adds to its [log](super::read_log) under that log's lock. A writer
//! clears the flag and then searches the logs under their locks. So either the reader sees the
//! cleared flag, or the writer finds the reader.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use crossbeam_utils::CachePadded;

use super::read_log::{LOG_COUNT, LogMask};

/// How many reads in a row it takes at first.
const FIRST_THRESHOLD: usize = 32;
/// Each write of settled memory quadruples the threshold, this many times at most.
const MOST_RAISES: u32 = 4;

const IS_SETTLED: u64 = 1 << LOG_COUNT;
pub(super) const ALL_LOGS: LogMask = IS_SETTLED - 1;

static EPOCH: CachePadded<AtomicU64> = CachePadded::new(AtomicU64::new(0));

/// A number that rises whenever a flag that admitted [`ALL_LOGS`] is cleared, before any log is
/// searched. While it stays the same, such flags need no second look.
#[inline]
pub(super) fn epoch() -> u64 {
    EPOCH.load(SeqCst)
}

/// Whether an allocation is settled, and which logs may have reads of it. It is set and cleared
/// under the tracker's lock.
#[derive(Default)]
pub(super) struct SettledFlag(AtomicU64);

impl SettledFlag {
    #[inline]
    pub(super) fn is_set(&self) -> bool {
        self.0.load(SeqCst) != 0
    }

    pub(super) fn set(&self) {
        self.0.fetch_or(IS_SETTLED, SeqCst);
    }

    /// Returns whether reads may go into `logs`. Only the first call for a log writes anything.
    #[inline]
    pub(super) fn admit(&self, logs: LogMask) -> bool {
        let add = |flag: u64| (flag != 0 && flag & logs != logs).then_some(flag | logs);
        let (Ok(before) | Err(before)) = self.0.fetch_update(SeqCst, SeqCst, add);
        before != 0
    }

    /// Returns the logs to search.
    pub(super) fn clear(&self) -> LogMask {
        let logs = self.0.swap(0, SeqCst) & ALL_LOGS;
        if logs == ALL_LOGS {
            EPOCH.fetch_add(1, SeqCst);
        }
        logs
    }
}

/// Counts an allocation's reads since its last change.
#[derive(Default)]
pub(super) struct ReadStreak {
    reads: usize,
    raises: u32,
}

impl ReadStreak {
    /// Counts a read, and returns whether it is time to try settling. That costs a look at each of
    /// the tracker's `changes`, so it takes at least as many reads.
    #[inline]
    pub(super) fn extend(&mut self, changes: usize) -> bool {
        self.reads += 1;
        let is_due = self.reads >= changes.max(FIRST_THRESHOLD << (2 * self.raises));
        if is_due {
            self.reset();
        }
        is_due
    }

    #[inline]
    pub(super) fn reset(&mut self) {
        self.reads = 0;
    }

    /// Memory that is written now and then should seldom pay for a search of the logs.
    pub(super) fn raise_threshold(&mut self) {
        self.raises = MOST_RAISES.min(self.raises + 1);
    }
}
