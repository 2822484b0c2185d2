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

type Ruin = (Weak<dyn Any + Send + Sync>, Error);

static IS_ANY: AtomicBool = AtomicBool::new(false);
static RUINS: Mutex<Vec<Ruin>> = Mutex::new(Vec::new());

/// Fails every job that holds `allocation` and is not submitted yet.
pub(crate) fn ruin(allocation: &Hold, poison: Error) {
    let mut ruins = RUINS.lock();
    ruins.retain(|(other, _)| other.strong_count() > 0 && !is_same(other, allocation));
    ruins.push((Arc::downgrade(allocation), poison));
    IS_ANY.store(true, Release);
}

#[inline]
pub(super) fn verdict(holds: &[Hold]) -> Result<()> {
    if !IS_ANY.load(Acquire) {
        return Ok(());
    }
    let is_held = |(ruined, _): &&Ruin| holds.iter().any(|hold| is_same(ruined, hold));
    let ruins = RUINS.lock();
    let found = ruins.iter().find(is_held);
    found.map_or(Ok(()), |(_, poison)| Err(poison.clone()))
}

fn is_same(ruined: &Weak<dyn Any + Send + Sync>, hold: &Hold) -> bool {
    std::ptr::addr_eq(ruined.as_ptr(), Arc::as_ptr(hold))
}
