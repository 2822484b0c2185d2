//! Memory that a failed device may still be copying to or from. It is never reused.
//!
//! The list is global, since the memory may belong to the pool of another device that goes on
//! working.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;

use super::RawCopy;

static IS_ANY: AtomicBool = AtomicBool::new(false);
/// The start of each side of those copies, and whether that side is written. All backends share the
/// process's address space, so one map serves them all.
static STARTS: Mutex<BTreeMap<usize, bool>> = Mutex::new(BTreeMap::new());

/// Records a copy that may never end. Call it before the copy's memory is released.
pub(crate) fn abandon(copy: RawCopy) {
    let mut starts = STARTS.lock();
    starts.entry(copy.from).or_insert(false);
    starts.insert(copy.to, true);
    IS_ANY.store(true, Release);
}

/// Whether such a copy uses the allocation at `addresses`.
#[inline]
pub(crate) fn is_in_use(addresses: Range<usize>) -> bool {
    is_any() && STARTS.lock().range(addresses).next().is_some()
}

/// Whether such a copy has its destination at `address`.
pub(crate) fn is_written(address: usize) -> bool {
    is_any() && STARTS.lock().get(&address) == Some(&true)
}

#[inline]
fn is_any() -> bool {
    IS_ANY.load(Acquire) && !crate::sys::is_forked()
}
