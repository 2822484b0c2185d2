//! Moves nodes through their phases, from waiting to removed.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::graph::TaskGraph;
use super::node::{Kind, Node, NodeId, Phase, Queued, Start};
use super::worklist::Worklist;
use crate::completion::Completion;
use crate::error::{Error, Result};
use crate::runtime::waits::PermitState;
use crate::stream::After;

/// A node that the calling thread must now queue on a stream, or dispose of.
pub(in crate::scope) struct Ready {
    pub id: NodeId,
    pub start: Start,
    /// The operations that it must follow on the device, or the reason why it must not run.
    pub dependencies: Result<After>,
}

impl TaskGraph {
    /// Propagates changes until a node is ready, or all of the worklist's nodes are published.
    pub(in crate::scope) fn advance(&mut self, work: &mut Worklist) -> Option<Ready> {
        loop {
            self.recheck_all(work);
            if let Some(Reverse(id)) = work.ready.pop() {
                let node = self.node(id);
                let after = std::mem::take(&mut node.after);
                return Some(Ready {
                    id,
                    start: node.start.take().expect("a node is ready only once"),
                    dependencies: node.outcome.clone().map(|()| after),
                });
            }
            if work.unpublished.is_empty() {
                return None;
            }
            if !self.release_late_edges(work) {
                for id in std::mem::take(&mut work.unpublished) {
                    self.publish(id, work);
                }
            }
        }
    }

    /// Resolves the new edges from `work`'s unpublished nodes. Returns whether there were any.
    fn release_late_edges(&mut self, work: &mut Worklist) -> bool {
        if self.late_edges.is_empty() {
            return false;
        }
        let nodes = &self.nodes;
        let is_ours = |id: &mut NodeId| nodes[id.key].publisher == work.number;
        let late: Vec<NodeId> = self.late_edges.extract_if(.., is_ours).collect();
        for &id in &late {
            self.release_dependants(id, work);
        }
        !late.is_empty()
    }

    /// Notes that one of `id`'s edges is resolved.
    pub(super) fn resolve_edge(&mut self, id: NodeId, result: Result<()>, work: &mut Worklist) {
        let Some(node) = self.get_mut(id) else {
            return;
        };
        if !matches!(node.phase, Phase::Waiting) {
            return;
        }
        node.waits -= 1;
        match result {
            Err(error) => self.fail_unstarted(id, error, work),
            Ok(()) if node.waits == 0 => self.make_ready(id, work),
            Ok(()) => {}
        }
    }

    /// Starts a node whose edges are resolved, unless it must wait for a permit or a reservation.
    pub(super) fn make_ready(&mut self, id: NodeId, work: &mut Worklist) {
        let node = self.node(id);
        if node.kind.is_device() {
            if self.check_reservations(id) {
                self.push_ready(id, work);
            }
            return;
        }
        match (node.kind, node.scope()) {
            (Kind::Host, Some(scope)) => self.acquire_permit(id, scope, work),
            _ => self.start_on_host(id, work),
        }
    }

    pub(super) fn start_on_host(&mut self, id: NodeId, work: &mut Worklist) {
        self.set_permit_state(id, PermitState::Held);
        let node = self.node(id);
        node.phase = Phase::Running;
        if let Some(timing) = &mut node.timing {
            timing.ready = Instant::now();
        }
        if let (Some(start), Some(completion)) = (node.start.take(), &node.completion) {
            work.effects
                .host()
                .starts
                .push((id, completion.clone(), start));
        }
    }

    pub(super) fn push_ready(&mut self, id: NodeId, work: &mut Worklist) {
        self.enter_phase(id, Phase::Ready, work);
        work.ready.push(Reverse(id));
    }

    /// Moves `id` to `phase`, and makes `work` responsible for publishing that.
    pub(super) fn enter_phase(&mut self, id: NodeId, phase: Phase, work: &mut Worklist) {
        let number = match work.number {
            Some(number) => number,
            None => *work.number.insert(self.next_number()),
        };
        let node = self.node(id);
        node.phase = phase;
        if node.publisher.replace(number).is_none() {
            work.unpublished.push(id);
        }
        self.set_latched(id, false);
    }

    /// Notes that a device child that was ready is on its stream.
    pub(in crate::scope) fn queued(&mut self, id: NodeId, queued: Queued, work: &mut Worklist) {
        let node = self.node(id);
        node.phase = Phase::Queued(queued.operation.clone());
        if node.is_stopping {
            node.withdraw();
        }
        work.effects.queued.push((id, queued));
        self.leave_wait_graph(id, work);
        self.release_dependants(id, work);
    }

    /// Notes that `id`'s own work is over. A scope then still waits for its members.
    pub(in crate::scope) fn finish(&mut self, id: NodeId, result: Result<()>, work: &mut Worklist) {
        if let Err(error) = result {
            self.fail(id, error, &mut None, work);
        }
        let node = self.node(id);
        let Some(group) = &node.group else {
            return self.complete(id, work);
        };
        let members: Vec<NodeId> = group.members.iter().map(|(_, member)| *member).collect();
        node.phase = Phase::Draining;
        // The scope's end must not wait for later work that shares a stream with its members.
        let mut newest = SmallVec::<[Arc<Completion>; 4]>::new();
        for &member in &members {
            let Phase::Queued(operation) = &self.node(member).phase else {
                continue;
            };
            match newest
                .iter_mut()
                .find(|it| it.stream_id() == operation.stream_id())
            {
                Some(other) if other.number() >= operation.number() => {}
                Some(other) => *other = operation.clone(),
                None => newest.push(operation.clone()),
            }
        }
        newest.iter().for_each(|operation| operation.want());
        members.into_iter().for_each(|m| self.node(m).demand());
        self.to_recheck.push(id);
    }

    /// Ends a latch, unless it has ended already.
    pub(in crate::scope) fn end_latch(
        &mut self,
        id: NodeId,
        result: Result<()>,
        work: &mut Worklist,
    ) {
        let is_unreleased = |latch: &&mut Node| matches!(latch.phase, Phase::Running);
        if let Some(latch) = self.get_mut(id).filter(is_unreleased) {
            latch.outcome = result;
            if let Some(scope) = latch.scope() {
                self.scope_node(scope).latches.remove(&id);
            }
            self.complete(id, work);
        }
    }

    pub(in crate::scope) fn note_start(&mut self, id: NodeId, started: Instant) {
        if let Some(timing) = &mut self.node(id).timing {
            timing.started = started;
        }
    }

    pub(super) fn complete(&mut self, id: NodeId, work: &mut Worklist) {
        self.enter_phase(id, Phase::Over, work);
        // A host child stays in the wait graph until it has released its permit. Otherwise the
        // children that wait for the permit would look deadlocked.
        if self.node(id).kind != Kind::Host {
            self.leave_wait_graph(id, work);
        }
        if let Some(timing) = &mut self.node(id).timing {
            timing.ended = Instant::now();
        }
        self.release_dependants(id, work);
    }

    /// Resolves the edges from `id` that wait for its present phase.
    fn release_dependants(&mut self, id: NodeId, work: &mut Worklist) {
        let node = self.node(id);
        if node.until_queued.is_empty() && node.until_over.is_empty() {
            return;
        }
        let (mut dependants, outcome) = (Vec::new(), node.outcome.clone());
        let operation = match &node.phase {
            Phase::Queued(operation) => Some(operation.clone()),
            Phase::Over => {
                dependants = std::mem::take(&mut node.until_over);
                None
            }
            _ => return,
        };
        dependants.append(&mut node.until_queued);
        for dependant in dependants {
            if let Some(node) = self.get_mut(dependant) {
                node.after.extend(operation.clone());
                self.resolve_edge(dependant, outcome.clone(), work);
            }
        }
    }

    fn publish(&mut self, id: NodeId, work: &mut Worklist) {
        let node = self.node(id);
        node.publisher = None;
        if matches!(node.phase, Phase::Over) {
            return self.remove(id, work);
        }
        // The reactor polls for an operation's end promptly only if somebody waits for it.
        let is_needed = node.completion.is_some() || !node.until_over.is_empty();
        let scope = node.scope().map(|scope| &*self.node(scope));
        let is_waiting_for_ends = |scope: &Node| {
            matches!(scope.phase, Phase::Draining)
                || (scope.group.as_ref()).is_some_and(|group| group.limit.is_some())
        };
        if is_needed || scope.is_some_and(is_waiting_for_ends) {
            self.node(id).demand();
        }
    }

    fn remove(&mut self, id: NodeId, work: &mut Worklist) {
        self.note_leaving(id, work);
        self.leave_wait_graph(id, work);
        let node = self.nodes.remove(id.key);
        let effects = &mut work.effects;
        if let Some(stop) = node.stop {
            effects.host().unused_stops.push(stop);
        }
        if let Some(external) = node.external {
            self.externals.remove(&external.address);
        }
        if let Some(group) = node.group {
            effects.close(&group.signals, Error::ScopeEnded);
        }
        if let Some(completion) = &node.completion {
            if let Some(timing) = node.timing {
                completion.set_timing(*timing);
            }
            effects.resolve(completion, node.outcome.clone());
        }
        let Some((scope, key)) = node.parent else {
            return;
        };
        let group = self.scope_node(scope);
        group.members.remove(key);
        group.conditions.remove(&id);
        group.children -= usize::from(node.kind.is_child());
        if let Some((_, outcome)) = group.last_child.as_mut().filter(|(last, _)| *last == id) {
            *outcome = node.outcome;
        }
        if group.limit.is_some_and(|limit| group.children < limit) {
            effects.changed.push(group.signals.clone());
        }
        self.to_recheck.push(scope);
    }
}
