//! Edges between scopes that are not nested in each other.
//!
//! Neither knows the other's plan, so two of them may never both wait for what the other has yet
//! to start.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::tree::Tree;
use crate::error::{Error, Result};
use crate::sys;

/// How many such edges lead to one tree from another, by their addresses in that order.
static CROSSINGS: Mutex<BTreeMap<(usize, usize), usize>> = Mutex::new(BTreeMap::new());

/// One pending edge. It keeps both addresses in use.
pub(super) struct Crossing([Arc<Tree>; 2]);

fn key([waiter, awaited]: &[Arc<Tree>; 2]) -> (usize, usize) {
    (Arc::as_ptr(awaited).addr(), Arc::as_ptr(waiter).addr())
}

impl Crossing {
    pub(super) fn new(waiter: &Arc<Tree>, awaited: &Arc<Tree>) -> Result<Self> {
        let trees = [waiter.clone(), awaited.clone()];
        let (awaited, waiter) = key(&trees);
        let mut crossings = CROSSINGS.lock();
        // Searches back from the waiter, as few wait for a tree that is still growing.
        let (mut seen, mut frontier) = (BTreeSet::from([waiter]), vec![waiter]);
        while let Some(tree) = frontier.pop() {
            if tree == awaited {
                return Err(Error::Cycle);
            }
            let inward = crossings.range((tree, 0)..=(tree, usize::MAX));
            frontier.extend(
                inward
                    .map(|(&(_, from), _)| from)
                    .filter(|&from| seen.insert(from)),
            );
        }
        *crossings.entry((awaited, waiter)).or_default() += 1;
        Ok(Self(trees))
    }
}

impl Drop for Crossing {
    fn drop(&mut self) {
        if sys::is_forked() {
            return;
        }
        let (mut crossings, key) = (CROSSINGS.lock(), key(&self.0));
        match crossings.get_mut(&key) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(crossings.remove(&key)),
        }
    }
}
