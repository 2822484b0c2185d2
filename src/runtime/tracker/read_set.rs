//! Many reads of settled memory that operations declare in one step.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::access::{Access, Tracker};
use super::read_log::{Read, Reads};
use super::settling::{self, ALL_LOGS};
use super::uses::Mode;

/// An operation that declares it must keep the allocations alive by itself.
pub(crate) struct ReadSet {
    /// Sorted by tracker.
    reads: Arc<[Read]>,
    /// One for each read.
    trackers: Vec<Arc<Tracker>>,
    /// The [epoch](settling::epoch) in which all were last found settled.
    checked_in: AtomicU64,
}

impl ReadSet {
    pub(crate) fn new(mut accesses: Vec<Access<'_>>) -> Self {
        debug_assert!(accesses.iter().all(|access| access.mode == Mode::Read));
        accesses.sort_unstable_by_key(|access| access.tracker.id());
        Self {
            reads: accesses.iter().map(Access::to_read).collect(),
            trackers: accesses.iter().map(|a| a.tracker.clone()).collect(),
            checked_in: AtomicU64::new(u64::MAX),
        }
    }

    /// Whether all of its memory is settled. That takes constant time, unless the memory of some
    /// set has been written or freed since the last call.
    #[inline]
    pub(crate) fn is_settled(&self) -> bool {
        let epoch = settling::epoch();
        if self.checked_in.load(Acquire) == epoch {
            return true;
        }
        let is_settled = self.trackers.iter().all(|it| it.settled.admit(ALL_LOGS));
        if is_settled {
            self.checked_in.store(epoch, Release);
        }
        is_settled
    }

    pub(in crate::runtime) fn accesses(&self) -> impl Iterator<Item = Access<'_>> {
        let all = self.trackers.iter().zip(&*self.reads);
        all.map(|(tracker, read)| Access {
            tracker,
            range: read.range.clone(),
            mode: Mode::Read,
        })
    }

    pub(super) fn to_reads(&self) -> Reads {
        Reads::Shared(self.reads.clone())
    }
}
