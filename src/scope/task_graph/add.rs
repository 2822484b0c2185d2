//! Adds a node, with its edges.

use std::sync::Arc;

use smallvec::SmallVec;

use super::graph::TaskGraph;
use super::node::{HostStart, NewNode, NodeId, Phase, Queued, Start};
use super::worklist::Worklist;
use crate::completion::{Completion, Stage};
use crate::error::{Error, Result};
use crate::runtime::waits::Call;
use crate::scope::cross_scope::CrossScopeEdge;
use crate::stream::After;

/// What a node needs unless it goes straight to a stream.
pub(in crate::scope) struct Prepared {
    pub completion: Arc<Completion>,
    pub start: Option<Start>,
    /// The memory that a device child reserves while it waits.
    pub call: Option<Call>,
}

/// Says how a new node starts. It keeps a refused node's code, which must not be dropped under
/// the graph's lock.
pub(in crate::scope) trait Starter {
    /// Whether it is a device child, and no waiting child has reserved any of its memory.
    fn may_queue_now(&self) -> bool;

    /// Called outside the graph's lock, and only if `may_queue_now` has returned true.
    fn queue_now(&mut self, after: After) -> Queued;

    /// Called under the graph's lock, for every other node that is added.
    fn defer(&mut self) -> Prepared;
}

/// Starts a CPU child, a scope or a latch.
pub(in crate::scope) struct HostStarter<'a> {
    completion: &'a Arc<Completion>,
    start: Option<HostStart>,
}

impl<'a> HostStarter<'a> {
    pub(in crate::scope) fn new(completion: &'a Arc<Completion>, start: Option<HostStart>) -> Self {
        Self { completion, start }
    }
}

impl Starter for HostStarter<'_> {
    fn may_queue_now(&self) -> bool {
        false
    }

    fn queue_now(&mut self, _: After) -> Queued {
        unreachable!("only device children are queued")
    }

    fn defer(&mut self) -> Prepared {
        Prepared {
            completion: self.completion.clone(),
            start: self.start.take().map(Start::Host),
            call: None,
        }
    }
}

/// Something that a new node comes after.
pub(in crate::scope) struct Edge<'a> {
    pub completion: &'a Arc<Completion>,
    /// Present if it is, or was, a node of this graph.
    pub node: Option<NodeId>,
    /// Present if it is a node of another graph, and may still wait there.
    pub cross_edge: Option<CrossScopeEdge>,
}

pub(in crate::scope) struct Added {
    pub id: NodeId,
    /// Present for a device child that the caller must queue now, and report as queued.
    pub after: Option<After>,
    /// New external nodes, whose ends the caller must watch, each with the index of its edge.
    pub externals: Vec<(NodeId, usize)>,
}

impl TaskGraph {
    /// Adds a node to `scope`, or the root.
    pub(in crate::scope) fn add(
        &mut self,
        scope: Option<NodeId>,
        new: NewNode,
        edges: &mut [Edge<'_>],
        starter: &mut impl Starter,
        work: &mut Worklist,
    ) -> Result<Added> {
        if let Some(scope) = scope {
            self.check_open(scope)?;
            for earlier in edges.iter().filter_map(|edge| edge.node) {
                self.allow_edge(scope, earlier, work)?;
            }
        }
        let (kind, creator) = (new.kind, new.creator);
        let id = self.insert(scope, new);
        if scope.is_none() {
            self.root = Some(id);
        }
        if let Some(creator) = creator.filter(|_| kind.is_child()) {
            self.note_creator(id, creator);
        }
        let mut held = SmallVec::<[Arc<Completion>; 2]>::new();
        let mut outcome = self.follow_last_child(id, &mut held);
        let mut externals = Vec::new();
        for (index, edge) in edges.iter_mut().enumerate() {
            let completion = edge.completion;
            let is_held = completion.is_held();
            held.extend(is_held.then(|| completion.clone()));
            if (edge.node).is_some_and(|earlier| self.follow_node(id, earlier)) {
                continue;
            }
            let is_on_device = kind.is_device() && completion.position.is_some() && !is_held;
            // Even if it has ended, its external node may still be starting earlier children.
            if let Some(external) = self.external_for(completion).filter(|_| !is_on_device) {
                self.follow_external(id, external, &mut edge.cross_edge);
            } else if completion.has_reached(Stage::Done) {
                outcome = outcome.and(completion.result());
            } else if is_on_device {
                self.node(id).after.push(completion.clone());
            } else {
                let external = self.add_external(completion);
                self.follow_external(id, external, &mut edge.cross_edge);
                externals.push((external, index));
            }
        }

        let node = self.node(id);
        let mut after = None;
        // Reservations are checked after the edges, since the end of an edge can make one.
        if node.waits == 0 && outcome.is_ok() && starter.may_queue_now() {
            after = Some(std::mem::take(&mut node.after));
            self.enter_phase(id, Phase::Ready, work);
        } else {
            let prepared = starter.defer();
            (node.completion, node.start) = (Some(prepared.completion), prepared.start);
            self.join_wait_graph(id, &held, prepared.call, work);
            match outcome {
                Err(error) => self.fail_unstarted(id, error, work),
                Ok(()) if self.node(id).waits == 0 => self.make_ready(id, work),
                Ok(()) => {}
            }
            self.to_recheck.push(id);
        }
        let is_draining = |scope: &NodeId| matches!(self.nodes[scope.key].phase, Phase::Draining);
        self.to_recheck.extend(scope.filter(is_draining));
        Ok(Added {
            id,
            after,
            externals,
        })
    }

    fn check_open(&self, scope: NodeId) -> Result<()> {
        match self.get(scope) {
            Some(scope) if scope.is_stopping => Err(Error::Cancelled),
            Some(scope) if !matches!(scope.phase, Phase::Over) => Ok(()),
            _ => Err(Error::ScopeEnded),
        }
    }

    /// In an ordered scope, puts `id` after the previous child, and adds that to `held` if it is in
    /// the wait graph. Returns the previous child's error, if it has failed and is gone.
    fn follow_last_child(
        &mut self,
        id: NodeId,
        held: &mut impl Extend<Arc<Completion>>,
    ) -> Result<()> {
        let node = self.node(id);
        let Some(scope) = node.scope().filter(|_| node.kind.is_child()) else {
            return Ok(());
        };
        let group = self.scope_node(scope);
        if group.is_ordered
            && let Some((previous, outcome)) = group.last_child.replace((id, Ok(())))
        {
            if !self.follow_node(id, previous) {
                return outcome;
            }
            let end = self.node(previous).completion.as_ref();
            held.extend(end.filter(|end| end.is_held()).cloned());
        }
        Ok(())
    }

    /// Puts `id` after `earlier`. Returns false if `earlier` is gone.
    pub(super) fn follow_node(&mut self, id: NodeId, earlier: NodeId) -> bool {
        let is_device = self.node(id).kind.is_device();
        let Some(node) = self.get_mut(earlier) else {
            return false;
        };
        let (is_latched, is_unpublished) = (node.is_latched, node.publisher.is_some());
        let depends_on_scope = node.depends_on_scope && node.may_wait();
        match &node.phase {
            Phase::Queued(operation) if is_device && !is_unpublished => {
                let operation = operation.clone();
                self.node(id).after.push(operation);
                return true;
            }
            _ if is_device && node.kind.is_device() => node.until_queued.push(id),
            _ => {
                node.until_over.push(id);
                node.demand();
            }
        }
        if is_unpublished {
            self.late_edges.push(earlier);
        }
        let node = self.node(id);
        node.waits += 1;
        node.depends_on_scope |= depends_on_scope;
        node.latched_by += usize::from(is_latched);
        true
    }
}
