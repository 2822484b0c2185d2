//! Finds who waits for a node.

use std::collections::HashSet;

use super::graph::WaitGraph;
use super::node::NodeId;

/// The nodes that wait for one node, however indirectly. They are found when first asked for.
pub(super) struct Downstream {
    origin: Option<NodeId>,
    unexplored: Vec<NodeId>,
    found: HashSet<NodeId>,
}

impl Downstream {
    pub(super) fn of(origin: Option<NodeId>) -> Self {
        Self {
            origin,
            unexplored: Vec::from_iter(origin),
            found: HashSet::new(),
        }
    }

    pub(super) fn has(&mut self, graph: &WaitGraph, id: NodeId) -> bool {
        while !self.found.contains(&id)
            && let Some(next) = self.unexplored.pop()
        {
            let Some(node) = graph.get(next) else {
                continue;
            };
            // What comes after a latch has reserved nothing, and it may be a long chain. But a
            // scope that has the latch within it is not latched.
            if node.is_latched && Some(next) != self.origin {
                self.add(node.parent);
            } else {
                self.add(graph.waiters(node).map(|waiter| waiter.id));
            }
        }
        self.found.contains(&id)
    }

    fn add(&mut self, waiters: impl IntoIterator<Item = NodeId>) {
        let new = waiters.into_iter().filter(|&id| self.found.insert(id));
        self.unexplored.extend(new);
    }

    /// Notes that `id` is no longer latched.
    pub(super) fn look_past(&mut self, id: NodeId) {
        if self.found.contains(&id) {
            self.unexplored.push(id);
        }
    }
}
