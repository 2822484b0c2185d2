//! Allocations of a working device that a failed one may still be copying into.
//!
//! Nothing says when those bytes land, so no overwrite can clear this poison.

use std::any::Any;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Hold;
use crate::error::{Error, Result};

type Poisoned = (Weak<dyn Any + Send + Sync>, Error);

static IS_ANY: AtomicBool = AtomicBool::new(false);
static POISONED: Mutex<Vec<Poisoned>> = Mutex::new(Vec::new());

/// Fails every operation that holds `allocation` and is not submitted yet.
pub(super) fn poison_for_good(allocation: &Hold, poison: Error) {
    let mut all = POISONED.lock();
    all.retain(|(other, _)| other.strong_count() > 0 && !is_same(other, allocation));
    all.push((Arc::downgrade(allocation), poison));
    IS_ANY.store(true, Release);
}

#[inline]
pub(super) fn verdict(holds: &[Hold]) -> Result<()> {
    if !IS_ANY.load(Acquire) {
        return Ok(());
    }
    let is_held = |(poisoned, _): &&Poisoned| holds.iter().any(|hold| is_same(poisoned, hold));
    let all = POISONED.lock();
    let found = all.iter().find(is_held);
    found.map_or(Ok(()), |(_, poison)| Err(poison.clone()))
}

fn is_same(poisoned: &Weak<dyn Any + Send + Sync>, hold: &Hold) -> bool {
    std::ptr::addr_eq(poisoned.as_ptr(), Arc::as_ptr(hold))
}
