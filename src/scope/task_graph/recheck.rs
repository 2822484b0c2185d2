//! Ends the scopes that have nothing left to wait for, or nothing but latches.
//!
//! A node is *latched* if only the release of a latch can let it finish.

use super::graph::TaskGraph;
use super::node::{Kind, Node, NodeId, Phase};
use super::worklist::Worklist;
use crate::error::Error;

impl TaskGraph {
    pub(in crate::scope) fn recheck_all(&mut self, work: &mut Worklist) {
        while let Some(id) = self.to_recheck.pop() {
            self.recheck(id, work);
        }
    }

    fn recheck(&mut self, id: NodeId, work: &mut Worklist) {
        self.start_tracking_latches(id);
        self.drop_idle_conditions(id, work);
        let Some(node) = self.get(id) else { return };
        let is_latched = match (&node.phase, &node.group) {
            (Phase::Waiting, _) => node.latched_by > 0,
            (Phase::Running, _) => node.kind == Kind::Latch && self.tracks_latches,
            (Phase::Draining, Some(group)) if group.members.is_empty() => {
                return self.complete(id, work);
            }
            (Phase::Draining, Some(group)) => {
                // No latched member holds a permit that another waits for: see `allow_edge`.
                let is_stuck = group.latched == group.members.len();
                if is_stuck && !group.latches.is_empty() {
                    for latch in group.latches.clone() {
                        self.end_latch(latch, Err(Error::Unreleased), work);
                    }
                    return;
                }
                is_stuck
            }
            _ => false,
        };
        self.set_latched(id, is_latched);
    }

    /// Only children come after conditions, so a scope that has none left waits for none.
    fn drop_idle_conditions(&mut self, id: NodeId, work: &mut Worklist) {
        if let Some(scope) = self.get_mut(id)
            && let (Phase::Draining, Some(group)) = (&scope.phase, &mut scope.group)
            && group.children == 0
        {
            for condition in std::mem::take(&mut group.conditions) {
                self.cancel(condition, work);
            }
        }
    }

    /// Starts to track which nodes are latched, if `id` is the first scope that could be stuck.
    fn start_tracking_latches(&mut self, id: NodeId) {
        let may_be_stuck = |scope: &Node| {
            matches!(scope.phase, Phase::Draining)
                && (scope.group.as_ref()).is_some_and(|group| !group.latches.is_empty())
        };
        if !self.tracks_latches && self.get(id).is_some_and(may_be_stuck) {
            self.tracks_latches = true;
            let latches = self
                .nodes
                .iter()
                .filter(|(_, node)| node.kind == Kind::Latch);
            self.to_recheck.extend(latches.map(|(_, latch)| latch.id));
        }
    }

    pub(super) fn set_latched(&mut self, id: NodeId, is_latched: bool) {
        let node = self.node(id);
        if std::mem::replace(&mut node.is_latched, is_latched) == is_latched {
            return;
        }
        let update = |count: &mut usize| *count = if is_latched { *count + 1 } else { *count - 1 };
        let (scope, dependants) = (node.scope(), Vec::from_iter(node.dependants()));
        if let Some(scope) = scope {
            update(&mut self.scope_node(scope).latched);
            self.to_recheck.push(scope);
        }
        for dependant in dependants {
            if let Some(node) = self.get_mut(dependant) {
                update(&mut node.latched_by);
                self.to_recheck.push(dependant);
            }
        }
    }
}
