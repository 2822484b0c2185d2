//! What all handles to one scope share.

use std::sync::Arc;

use smallvec::SmallVec;

use super::cross_scope::CrossScopeEdge;
use super::current;
use super::scheduler::NodeRef;
use super::stream_pool::StreamPool;
use super::task_graph::{Added, Edge, NewNode, Prepared, Queued, Signals};
use super::token::Token;
use crate::completion::{Op, Value};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::stream::After;

pub(super) struct ScopeState {
    pub scope: NodeRef,
    pub signals: Arc<Signals>,
    pub streams: Arc<StreamPool>,
}

/// How a device child goes straight to a stream.
pub(super) struct AtOnce<'a> {
    /// Whether a waiting child has reserved some of its memory.
    pub is_reserved: &'a dyn Fn() -> bool,
    pub queue: &'a mut dyn FnMut(After) -> Queued,
}

impl ScopeState {
    /// Adds a node. A device child that need not wait for the host is queued with `at_once`. For
    /// any other node, `prepare` is called under the graph's lock. A refusal fails the scope.
    pub(super) fn add(
        &self,
        mut new: NewNode,
        tokens: &[Token],
        prepare: impl FnOnce() -> Prepared,
        mut at_once: Option<AtOnce<'_>>,
    ) -> Result<NodeRef> {
        let NodeRef {
            scheduler,
            id: scope,
        } = &self.scope;
        let mut update = scheduler.update()?;
        new.creator = current::task_in(scheduler.id);
        let mut edges = SmallVec::<[Edge<'_>; 4]>::new();
        for token in tokens {
            let is_ours = |node: &&NodeRef| Arc::ptr_eq(&node.scheduler, scheduler);
            let node = token.node.as_ref().filter(is_ours).map(|node| node.id);
            let mut cross_edge = None;
            if let (None, Some(other)) = (node, &token.node)
                && other.scheduler.inspect(|graph| graph.may_wait(other.id))?
            {
                cross_edge = Some(
                    CrossScopeEdge::new(scheduler.id, other.scheduler.id)
                        .inspect_err(|e| self.fail(e))?,
                );
            }
            let completion = token.completion();
            edges.push(Edge {
                completion,
                node,
                cross_edge,
            });
        }

        let is_reserved = || at_once.as_ref().is_some_and(|child| (child.is_reserved)());
        let added = update.change_then(
            |graph, work| graph.add(Some(*scope), new, &mut edges, prepare, is_reserved, work),
            |added| !matches!(added, Ok(Added { after: Some(_), .. })),
        );
        let Added {
            id,
            after,
            externals,
        } = added.inspect_err(|error| self.fail(error))?;
        if let (Some(after), Some(child)) = (after, &mut at_once) {
            let queued = (child.queue)(after);
            update.change(|graph, work| graph.queued(id, queued, work));
        }
        drop(update);
        for (external, index) in externals {
            scheduler.watch_external(external, edges[index].completion);
        }
        Ok(scheduler.node(id))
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
