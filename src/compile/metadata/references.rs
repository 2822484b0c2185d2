//! Which of a module's functions and variables refer to which.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

/// A directed graph.
pub(crate) struct References<K>(HashMap<K, Vec<K>>);

impl<K: Copy + Eq + Hash> References<K> {
    pub(crate) fn new() -> Self {
        Self(HashMap::new())
    }

    pub(crate) fn add(&mut self, from: K, to: K) {
        self.0.entry(from).or_default().push(to);
    }

    pub(crate) fn direct(&self, from: K) -> impl Iterator<Item = K> {
        self.0.get(&from).into_iter().flatten().copied()
    }

    /// `roots`, and all that any chain of references leads to from them.
    pub(crate) fn reachable(&self, roots: impl IntoIterator<Item = K>) -> HashSet<K> {
        let mut seen = HashSet::from_iter(roots);
        let mut unvisited = Vec::from_iter(seen.iter().copied());
        while let Some(from) = unvisited.pop() {
            unvisited.extend(self.direct(from).filter(|&to| seen.insert(to)));
        }
        seen
    }
}
