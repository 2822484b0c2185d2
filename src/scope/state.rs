//! What all handles to one scope share.

use std::sync::Arc;

use smallvec::SmallVec;

use super::cross_scope::CrossScopeEdge;
use super::current;
use super::scheduler::NodeRef;
use super::stream_pool::StreamPool;
use super::task_graph::{Added, Edge, NewNode, Signals, Starter};
use super::token::Token;
use crate::completion::{Op, Value};
use crate::device::Device;
use crate::error::{Error, Result};

pub(super) struct ScopeState {
    pub scope: NodeRef,
    pub signals: Arc<Signals>,
    pub streams: Arc<StreamPool>,
}

impl ScopeState {
    /// Adds a node that comes after `tokens`. A refusal fails the scope.
    pub(super) fn add(
        &self,
        mut new: NewNode,
        tokens: &[Token],
        starter: &mut impl Starter,
    ) -> Result<NodeRef> {
        let NodeRef {
            scheduler,
            id: scope,
        } = &self.scope;
        let mut update = scheduler.update()?;
        new.creator = current::task_in(scheduler.id);
        let mut edges = SmallVec::<[Edge<'_>; 4]>::new();
        for token in tokens {
            edges.push(self.edge_from(token)?);
        }
        let added = update.change_then(
            |graph, work| graph.add(Some(*scope), new, &mut edges, starter, work),
            |added| !matches!(added, Ok(Added { after: Some(_), .. })),
        );
        let Added {
            id,
            after,
            externals,
        } = added.inspect_err(|error| self.fail(error))?;
        if let Some(after) = after {
            let queued = starter.queue_now(after);
            update.change(|graph, work| graph.queued(id, queued, work));
        }
        drop(update);
        for (external, index) in externals {
            scheduler.watch_external(external, edges[index].completion);
        }
        Ok(scheduler.node(id))
    }

    fn edge_from<'t>(&self, token: &'t Token) -> Result<Edge<'t>> {
        let ours = &self.scope.scheduler;
        let mut edge = Edge {
            completion: token.completion(),
            node: None,
            cross_edge: None,
        };
        if let Some(NodeRef { scheduler, id }) = &token.node {
            if scheduler.id == ours.id {
                edge.node = Some(*id);
            } else if scheduler.inspect(|graph| graph.may_wait(*id))? {
                let cross_edge = CrossScopeEdge::new(ours.id, scheduler.id);
                edge.cross_edge = Some(cross_edge.inspect_err(|error| self.fail(error))?);
            }
        }
        Ok(edge)
    }

    /// Makes a child's refusal the scope's error.
    pub(super) fn fail(&self, error: &Error) {
        let NodeRef { scheduler, id } = &self.scope;
        if !matches!(error, Error::ScopeEnded) {
            scheduler.change(|graph, work| graph.fail(*id, error.clone(), &mut None, work));
        }
    }
}

/// The future of a child that was refused. The scope returns the error too, unless it has ended.
pub(super) fn refused<T>(device: &Device, error: Error, value: Option<T>) -> Op<T> {
    let is_lost = matches!(error, Error::ScopeEnded | Error::Forked);
    let operation = Op::new(Err(error), Value::Held(value));
    if is_lost {
        operation.refusing_to(&device.0.group.unreported)
    } else {
        operation.reported()
    }
}
