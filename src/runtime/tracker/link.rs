//! Enters all of an operation's accesses in one step.
//!
//! Nothing is unlocked until all is locked, so any two operations see each other in one order only,
//! and no cycle can form. Trackers are locked by address and a read log last, which rules out
//! deadlock.

use std::sync::Arc;

use parking_lot::MutexGuard;
use smallvec::SmallVec;

use super::access::Access;
use super::predecessors::Found;
use super::pruning::State;
use super::read_log::{READS_PER_ENTRY, Read, ReadLog, Reads};
use super::read_set::ReadSet;
use crate::completion::Completion;

type Sorted<'a> = SmallVec<[&'a Access<'a>; 8]>;
type Guards<'a> = SmallVec<[MutexGuard<'a, State>; 8]>;

/// Reports what `operation` must come after to `found`, and records its own uses. Nobody can find
/// the operation there until `then` has returned.
#[inline]
pub(in crate::runtime) fn link<F: Found, R>(
    accesses: &[Access<'_>],
    operation: &Arc<Completion>,
    mut found: F,
    then: impl FnOnce(F) -> R,
) -> R {
    if let [first, rest @ ..] = accesses
        && rest.iter().all(|a| Arc::ptr_eq(a.tracker, first.tracker))
    {
        let mut state = first.tracker.lock_for(accesses.iter());
        (first.tracker).apply(&mut state, accesses.iter(), operation, &mut found);
        return then(found);
    }
    let (mut sorted, mut guards) = (Sorted::new(), Guards::new());
    accesses.iter().for_each(|access| sorted.push(access));
    lock_all(&mut sorted, &mut guards);
    apply_all(&sorted, &mut guards, operation, &mut found);
    then(found)
}

/// Like [`link`], but only logs `set` and the accesses whose bits are in `settled`. Returns false,
/// with nothing recorded, if some of that memory is no longer settled or the log is full.
#[inline]
pub(in crate::runtime) fn link_settled(
    accesses: &[Access<'_>],
    mut settled: u64,
    set: Option<&ReadSet>,
    operation: &Arc<Completion>,
    found: &mut impl Found,
) -> bool {
    let (mut sorted, mut guards) = (Sorted::new(), Guards::new());
    let mut logged = Sorted::new();
    for access in accesses {
        match settled & 1 {
            0 => sorted.push(access),
            _ => logged.push(access),
        }
        settled >>= 1;
    }
    lock_all(&mut sorted, &mut guards);
    let Some(mut log) = ReadLog::lock_with_room() else {
        return false;
    };
    if !(logged.iter()).all(|access| access.tracker.settled.admit(log.mask)) {
        return false;
    }
    match set {
        Some(set) if !set.is_settled() => return false,
        Some(set) => log.push(operation, set.to_reads()),
        None => {}
    }
    for reads in logged.chunks(READS_PER_ENTRY) {
        let read = |index| {
            reads
                .get(index)
                .map_or(Read::NONE, |access: &&Access<'_>| access.to_read())
        };
        log.push(operation, Reads::Own(std::array::from_fn(read)));
    }
    drop(log);
    apply_all(&sorted, &mut guards, operation, found);
    true
}

#[inline]
fn by_tracker<'a, 'b>(sorted: &'b [&'a Access<'a>]) -> impl Iterator<Item = &'b [&'a Access<'a>]> {
    sorted.chunk_by(|one, other| Arc::ptr_eq(one.tracker, other.tracker))
}

#[inline]
fn lock_all<'a>(accesses: &mut [&'a Access<'a>], guards: &mut Guards<'a>) {
    accesses.sort_by_key(|access| access.tracker.id());
    for own in by_tracker(accesses) {
        guards.push(own[0].tracker.lock_for(own.iter().copied()));
    }
}

#[inline]
fn apply_all<'a>(
    sorted: &[&'a Access<'a>],
    guards: &mut [MutexGuard<'_, State>],
    operation: &Arc<Completion>,
    found: &mut impl Found,
) {
    for (own, state) in by_tracker(sorted).zip(guards) {
        (own[0].tracker).apply(state, own.iter().copied(), operation, found);
    }
}
