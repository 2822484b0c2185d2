//! Which of a module's functions and variables refer to which.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

/// A directed graph.
pub(in crate::backend) struct References<K>(HashMap<K, Vec<K>>);

impl<K: Copy + Eq + Hash> References<K> {
    pub(in crate::backend) fn new() -> Self {
        Self(HashMap::new())
    }

    pub(in crate::backend) fn add(&mut self, from: K, to: K) {
        self.0.entry(from).or_default().push(to);
    }

    pub(in crate::backend) fn direct(&self, from: K) -> impl Iterator<Item = K> {
        self.0.get(&from).into_iter().flatten().copied()
    }

    /// `roots`, and all that any chain of references leads to from them.
    pub(in crate::backend) fn reachable(&self, roots: impl IntoIterator<Item = K>) -> HashSet<K> {
        let mut seen = HashSet::from_iter(roots);
        let mut unvisited = Vec::from_iter(seen.iter().copied());
        while let Some(from) = unvisited.pop() {
            unvisited.extend(self.direct(from).filter(|&to| seen.insert(to)));
        }
        seen
    }
}
