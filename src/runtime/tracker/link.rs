//! Enters all of an operation's accesses in one step.
//!
//! Nothing is unlocked until all is locked, so any two operations see each other in one order only,
//! and no cycle can form. Whoever waits for trackers locks them by address, and a read log last,
//! which rules out deadlock.

use std::num::NonZero;
use std::sync::Arc;

use parking_lot::MutexGuard;
use smallvec::SmallVec;

use super::access::Access;
use super::predecessors::Found;
use super::pruning::State;
use super::read_log::{Read, ReadLog, Reads};
use super::read_set::ReadSet;
use crate::completion::Completion;

/// The most accesses for [`link_without_waiting`], which takes a stack frame for each.
const MOST_WITHOUT_WAITING: usize = 16;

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
    settled: u64,
    set: Option<&ReadSet>,
    operation: &Arc<Completion>,
    found: &mut impl Found,
) -> bool {
    let log = || settled == 0 && set.is_none() || log_reads(accesses, settled, set, operation);
    if accesses.len() <= MOST_WITHOUT_WAITING {
        let tracked = !settled & ((1 << accesses.len()) - 1);
        if let Some(is_linked) = link_without_waiting(accesses, tracked, operation, found, &log) {
            return is_linked;
        }
    }
    link_by_address(accesses, settled, operation, found, &log)
}

/// Locks the trackers of the accesses whose bits are in `tracked`, in that order, calls `log`, and
/// records the accesses if that returns true. Returns nothing if a tracker is locked already, by
/// another thread or for another of the accesses.
fn link_without_waiting(
    accesses: &[Access<'_>],
    mut tracked: u64,
    operation: &Arc<Completion>,
    found: &mut impl Found,
    log: &impl Fn() -> bool,
) -> Option<bool> {
    let Some(access) = pop_lowest(&mut tracked, accesses) else {
        return Some(log());
    };
    let mut state = access.tracker.try_lock_for(access.mode)?;
    let is_linked = match tracked {
        0 => log(),
        _ => link_without_waiting(accesses, tracked, operation, found, log)?,
    };
    if is_linked {
        (access.tracker).apply(&mut state, std::iter::once(access), operation, found);
    }
    Some(is_linked)
}

#[inline(never)]
fn link_by_address(
    accesses: &[Access<'_>],
    mut settled: u64,
    operation: &Arc<Completion>,
    found: &mut impl Found,
    log: &impl Fn() -> bool,
) -> bool {
    let (mut sorted, mut guards) = (Sorted::new(), Guards::new());
    for access in accesses {
        if settled & 1 == 0 {
            sorted.push(access);
        }
        settled >>= 1;
    }
    lock_all(&mut sorted, &mut guards);
    let is_logged = log();
    if is_logged {
        apply_all(&sorted, &mut guards, operation, found);
    }
    is_logged
}

/// Returns false, with nothing logged, if some of the memory is no longer settled or the log is full.
#[inline(never)]
fn log_reads(
    accesses: &[Access<'_>],
    mut settled: u64,
    set: Option<&ReadSet>,
    operation: &Arc<Completion>,
) -> bool {
    let Some(mut log) = ReadLog::lock_with_room() else {
        return false;
    };
    let mut unchecked = settled;
    while let Some(access) = pop_lowest(&mut unchecked, accesses) {
        if !access.tracker.settled.admit(log.mask) {
            return false;
        }
    }
    match set {
        Some(set) if !set.is_settled() => return false,
        Some(set) => log.push(operation, set.to_reads()),
        None => {}
    }
    while settled != 0 {
        let next = |_| pop_lowest(&mut settled, accesses).map_or(Read::NONE, Access::to_read);
        log.push(operation, Reads::Own(std::array::from_fn(next)));
    }
    true
}

/// Clears the lowest of `bits`, and returns the access that it stands for.
#[inline(always)]
fn pop_lowest<'a, 'b>(bits: &mut u64, accesses: &'b [Access<'a>]) -> Option<&'b Access<'a>> {
    let index = NonZero::new(*bits)?.trailing_zeros();
    *bits &= *bits - 1;
    Some(&accesses[index as usize])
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
