//! Where reads of settled memory are noted: in a log that belongs to the calling thread.
//!
//! No other thread looks at a log until some of that memory is written or freed.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use parking_lot::{Mutex, MutexGuard};

use crate::completion::{Completion, Stage};
use crate::runtime::spare_completions;

/// With more threads than this, some share a log.
pub(super) const LOG_COUNT: usize = 63;
const READS_PER_ENTRY: usize = 4;
/// A log with this many entries takes no more operations. That limits what a write has to search.
const CAPACITY: usize = if cfg!(test) { 16 } else { 1024 };

static LOGS: [CachePadded<Mutex<VecDeque<Entry>>>; LOG_COUNT] =
    [const { CachePadded::new(Mutex::new(VecDeque::new())) }; LOG_COUNT];
static NEXT_INDEX: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OWN_INDEX: usize = NEXT_INDEX.fetch_add(1, Relaxed) % LOG_COUNT;
}

/// Some of the logs, with a bit for each.
pub(super) type LogMask = u64;

pub(super) struct Read {
    /// The tracker's id.
    pub tracker: usize,
    pub range: Range<usize>,
}

impl Read {
    /// No tracker has this id.
    pub(super) const NONE: Self = Self {
        tracker: 0,
        range: 0..0,
    };
}

/// What one operation reads.
pub(super) enum Reads {
    Own([Read; READS_PER_ENTRY]),
    /// Sorted by tracker.
    Shared(Arc<[Read]>),
}

struct Entry {
    operation: Arc<Completion>,
    reads: Reads,
}

/// This thread's log, locked. That lock comes after those of the trackers.
pub(super) struct ReadLog {
    entries: MutexGuard<'static, VecDeque<Entry>>,
    pub mask: LogMask,
}

impl ReadLog {
    /// Returns nothing if the log is full of unfinished operations.
    #[inline]
    pub(super) fn lock_with_room() -> Option<Self> {
        let index = OWN_INDEX.with(|index| *index);
        let mut entries = LOGS[index].lock();
        // Two go for each that comes, so the log shrinks after a burst.
        for _ in 0..2 {
            let is_done = |oldest: &mut Entry| oldest.operation.has_reached(Stage::Done);
            match entries.pop_front_if(is_done) {
                Some(oldest) => spare_completions::give(oldest.operation),
                // A long operation must not keep those behind it in the log.
                None if entries.len() >= CAPACITY => entries.rotate_left(1),
                None => break,
            }
        }
        let mask = 1 << index;
        (entries.len() < CAPACITY).then_some(Self { entries, mask })
    }

    #[inline]
    pub(super) fn push(&mut self, operation: &Arc<Completion>, reads: Reads) {
        let operation = operation.clone();
        self.entries.push_back(Entry { operation, reads });
    }
}

/// The unfinished operations in `logs` that read from `tracker`, with their ranges.
pub(super) fn take_readers(logs: LogMask, tracker: usize) -> Vec<(Arc<Completion>, Range<usize>)> {
    let mut readers = Vec::new();
    for index in (0..LOG_COUNT).filter(|index| logs >> index & 1 == 1) {
        LOGS[index].lock().retain_mut(|Entry { operation, reads }| {
            let mut is_finished = false;
            let mut found = |read: &Read| {
                is_finished = operation.has_reached(Stage::Done);
                readers.extend((!is_finished).then(|| (operation.clone(), read.range.clone())));
            };
            match reads {
                // These must go, since another tracker may get the id while the reader is pending.
                Reads::Own(reads) => {
                    let matches = reads.iter_mut().filter(|read| read.tracker == tracker);
                    matches.for_each(|read| found(&std::mem::replace(read, Read::NONE)));
                }
                // These can stay, since the reader keeps their trackers alive.
                Reads::Shared(reads) => {
                    let rest = &reads[reads.partition_point(|read| read.tracker < tracker)..];
                    let matches = rest.iter().take_while(|read| read.tracker == tracker);
                    matches.for_each(found);
                }
            }
            !is_finished && !matches!(reads, Reads::Own(reads) if reads.iter().all(|it| it.tracker == Read::NONE.tracker))
        });
    }
    readers
}
