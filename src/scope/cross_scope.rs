//! Edges between scopes that are not nested in each other.
//!
//! Neither scope knows the other's task graph, so a cycle through both could not be found there.
//! Instead, outermost scopes may not wait for each other's unstarted work in a cycle.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::sys;

/// Tells outermost scopes apart. No number is used twice.
pub(super) type SchedulerId = u64;

/// The number of pending edges for each pair of an awaited scheduler and a waiting one.
static EDGES: Mutex<BTreeMap<(SchedulerId, SchedulerId), usize>> = Mutex::new(BTreeMap::new());

/// One pending edge. No other lock is taken under `EDGES`, so this may be dropped under any.
pub(super) struct CrossScopeEdge((SchedulerId, SchedulerId));

impl CrossScopeEdge {
    pub(super) fn new(waiter: SchedulerId, awaited: SchedulerId) -> Result<Self> {
        let mut edges = EDGES.lock();
        // The search starts at the waiter, since few wait for a scope that is still growing.
        let (mut seen, mut frontier) = (BTreeSet::from([waiter]), vec![waiter]);
        while let Some(next) = frontier.pop() {
            if next == awaited {
                return Err(Error::Cycle);
            }
            let inward = edges.range((next, SchedulerId::MIN)..=(next, SchedulerId::MAX));
            let waiters = inward.map(|(&(_, waiter), _)| waiter);
            frontier.extend(waiters.filter(|&waiter| seen.insert(waiter)));
        }
        *edges.entry((awaited, waiter)).or_default() += 1;
        Ok(Self((awaited, waiter)))
    }
}

impl Drop for CrossScopeEdge {
    fn drop(&mut self) {
        if sys::is_forked() {
            return;
        }
        let mut edges = EDGES.lock();
        match edges.get_mut(&self.0) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(edges.remove(&self.0)),
        }
    }
}
