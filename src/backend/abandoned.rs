//! Memory that a failed device may still be copying to or from, and that is never used again.
//!
//! It may belong to a pool of another device, which goes on working.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;

use super::RawCopy;

static IS_ANY: AtomicBool = AtomicBool::new(false);
/// Where each side of those copies starts, and whether it is written. All backends' addresses
/// are in the process's one address space.
static STARTS: Mutex<BTreeMap<usize, bool>> = Mutex::new(BTreeMap::new());

/// Call it while the copy's memory is still held.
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
