//! Keeps the process's [wait graph](crate::runtime::waits) in step with this graph.

use std::sync::Arc;

use super::graph::TaskGraph;
use super::node::{Kind, NodeId, Phase};
use super::worklist::Worklist;
use crate::completion::Completion;
use crate::error::Error;
use crate::runtime::waits::{self, Call, NewMember, PermitState, Role, RoomWait};

impl TaskGraph {
    /// Adds a node that has a completion of its own. `after` is what it waits for on the host.
    pub(super) fn join_wait_graph(
        &mut self,
        id: NodeId,
        after: &[Arc<Completion>],
        call: Option<Call>,
        work: &mut Worklist,
    ) {
        let node = &self.nodes[id.key];
        let Some(completion) = &node.completion else {
            return;
        };
        let scope = node.scope().map(|scope| &self.nodes[scope.key]);
        let role = match node.kind {
            Kind::Latch => Role::Latch,
            _ if scope.is_none() => Role::OutermostScope,
            kind if kind.is_child() => Role::Child,
            _ => Role::Condition,
        };
        let owner = self.owner.clone();
        let on_cycle = Arc::new(move || {
            if let Some(owner) = owner.upgrade() {
                owner.apply(&|graph, work| graph.break_cycle(id, work));
            }
        });
        let member = NewMember {
            completion,
            role,
            scope: scope.and_then(|scope| scope.completion.as_deref()),
            after,
            call,
            on_cycle,
        };
        waits::add_member(member, &mut work.effects.host().waits);
    }

    /// Returns whether a device child whose edges are resolved may be queued now. If it conflicts
    /// with an earlier reservation, it waits for that as for one more edge.
    pub(super) fn check_reservations(&mut self, id: NodeId) -> bool {
        let Some(completion) = &self.nodes[id.key].completion else {
            return true;
        };
        let is_clear = waits::poll_ready(completion, || {
            let owner = self.owner.clone();
            Box::new(move || {
                if let Some(owner) = owner.upgrade() {
                    owner.apply(&|graph, work| graph.resolve_edge(id, Ok(()), work));
                }
            })
        });
        self.node(id).waits += usize::from(!is_clear);
        is_clear
    }

    pub(super) fn set_permit_state(&mut self, id: NodeId, state: PermitState) {
        if let Some(completion) = &self.node(id).completion {
            waits::set_permit_state(completion, state);
        }
    }

    pub(super) fn leave_wait_graph(&mut self, id: NodeId, work: &mut Worklist) {
        if let Some(completion) = &self.node(id).completion {
            waits::end(completion, &mut work.effects.host().waits);
        }
    }

    /// Notes that the running code waits for room in `scope`, until the result is dropped.
    pub(in crate::scope) fn wait_for_room(&self, scope: NodeId) -> Option<RoomWait> {
        let scope = self.get(scope)?;
        let (end, group) = (scope.completion.as_ref()?, scope.group.as_ref()?);
        Some(RoomWait::begin(end, group.children))
    }

    /// Fails a node that waits for itself.
    fn break_cycle(&mut self, id: NodeId, work: &mut Worklist) {
        let Some(node) = self.get(id) else { return };
        match (&node.phase, node.completion.clone()) {
            (Phase::Waiting, _) => self.fail_unstarted(id, Error::Cycle, work),
            // It may be a closure, which nothing can stop. So its waiters get the error now.
            (Phase::Running | Phase::Draining, Some(end)) if node.parent.is_some() => {
                self.fail(id, Error::Cycle, &mut None, work);
                work.effects.resolve(&end, Err(Error::Cycle));
            }
            _ => {}
        }
    }
}
