//! Edges from operations and tasks outside this graph.
//!
//! Each of those is represented by one *external* node, which is in no scope. So all the children
//! that its end unblocks are started by one worklist, in call order.

use std::sync::Arc;

use super::graph::TaskGraph;
use super::node::{External, Kind, NewNode, NodeId, Phase};
use super::worklist::Worklist;
use crate::completion::Completion;
use crate::error::Result;
use crate::scope::cross_scope::CrossScopeEdge;

impl TaskGraph {
    pub(super) fn external_for(&self, end: &Arc<Completion>) -> Option<NodeId> {
        self.externals.get(&Arc::as_ptr(end).addr()).copied()
    }

    /// The caller must watch `end`, and report it to `end_external`.
    pub(super) fn add_external(&mut self, end: &Arc<Completion>) -> NodeId {
        let address = Arc::as_ptr(end).addr();
        let id = self.insert(None, NewNode::new(Kind::Condition));
        let node = self.node(id);
        (node.phase, node.is_failure_ignored) = (Phase::Running, true);
        node.external = Some(Box::new(External {
            address,
            waiters: 0,
            cross_edge: None,
        }));
        self.externals.insert(address, id);
        id
    }

    /// Puts `id` after an external node, which takes `cross_edge` unless it has one.
    pub(super) fn follow_external(
        &mut self,
        id: NodeId,
        earlier: NodeId,
        cross_edge: &mut Option<CrossScopeEdge>,
    ) {
        self.follow_node(id, earlier);
        self.node(id).externals.push(earlier);
        if let Some(external) = &mut self.node(earlier).external {
            external.waiters += 1;
            if external.cross_edge.is_none() {
                external.cross_edge = cross_edge.take();
            }
        }
    }

    /// Notes that `id` no longer waits for anything outside.
    pub(super) fn leave_externals(&mut self, id: NodeId) {
        for earlier in std::mem::take(&mut self.node(id).externals) {
            if let Some(external) = self.get_mut(earlier).and_then(|n| n.external.as_mut()) {
                external.waiters -= 1;
                if external.waiters == 0 {
                    external.cross_edge = None;
                }
            }
        }
    }

    /// Notes that what `id` stands for has ended.
    pub(in crate::scope) fn end_external(
        &mut self,
        id: NodeId,
        result: Result<()>,
        work: &mut Worklist,
    ) {
        self.node(id).outcome = result;
        self.complete(id, work);
    }
}
