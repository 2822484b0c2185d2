//! The graph's data, and the ways to reach a node.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use slab::Slab;

use super::node::{Kind, NewNode, Node, NodeId, ScopeNode};
use super::worklist::Worklist;
use crate::error::Error;

pub(in crate::scope) struct TaskGraph {
    pub(super) owner: Weak<dyn GraphOwner>,
    pub(super) nodes: Slab<Node>,
    /// Numbers nodes and worklists.
    last_number: u64,
    pub(super) root: Option<NodeId>,
    /// The first failure, which the outermost scope will return.
    pub failure: Option<Failure>,
    /// The external nodes, by the address of the completion that each stands for.
    pub(super) externals: HashMap<usize, NodeId>,
    pub(super) to_recheck: Vec<NodeId>,
    /// Set once a scope's body has returned with a latch unreleased. Until then no node counts as
    /// latched, since every latch would otherwise cost a visit to all the nodes behind it.
    pub(super) tracks_latches: bool,
    /// Unpublished nodes that have gained a dependant.
    pub(super) late_edges: Vec<NodeId>,
}

/// Holds the graph's lock. The wait graph's callbacks change the graph through it.
pub(in crate::scope) trait GraphOwner: Send + Sync {
    fn apply(self: Arc<Self>, change: &dyn Fn(&mut TaskGraph, &mut Worklist));
}

pub(in crate::scope) enum Failure {
    Library(Error),
    /// An error of the scope's own error type.
    User(Box<dyn Any + Send>),
    Panic(Box<dyn Any + Send>),
}

impl TaskGraph {
    pub(in crate::scope) fn new(owner: Weak<dyn GraphOwner>) -> Self {
        Self {
            owner,
            nodes: Slab::new(),
            last_number: 0,
            root: None,
            failure: None,
            externals: HashMap::new(),
            to_recheck: Vec::new(),
            tracks_latches: false,
            late_edges: Vec::new(),
        }
    }

    pub(super) fn get(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(id.key).filter(|node| node.id == id)
    }

    pub(super) fn get_mut(&mut self, id: NodeId) -> Option<&mut Node> {
        self.nodes.get_mut(id.key).filter(|node| node.id == id)
    }

    /// For a node that is known to exist.
    pub(super) fn node(&mut self, id: NodeId) -> &mut Node {
        let node = self.get_mut(id);
        node.expect("a node stays until its end is published")
    }

    pub(super) fn scope_node(&mut self, scope: NodeId) -> &mut ScopeNode {
        let group = self.node(scope).group.as_mut();
        group.expect("only scopes have members")
    }

    pub(super) fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    /// Whether `id` may still have to wait for something that has not started.
    pub(in crate::scope) fn may_wait(&self, id: NodeId) -> bool {
        self.get(id).is_some_and(Node::may_wait)
    }

    /// Adds a node with no edges, as a member of `scope` if there is one.
    pub(super) fn insert(&mut self, scope: Option<NodeId>, mut new: NewNode) -> NodeId {
        let id = NodeId {
            number: self.next_number(),
            key: self.nodes.vacant_key(),
        };
        let parent = scope.map(|scope| {
            let group = self.scope_node(scope);
            group.children += usize::from(new.kind.is_child());
            match new.kind {
                Kind::Latch => _ = group.latches.insert(id),
                Kind::Condition => _ = group.conditions.insert(id),
                Kind::Device | Kind::Host => {}
            }
            if let Some(nested) = &mut new.group {
                nested.depth = group.depth + 1;
            }
            (scope, group.members.insert(id))
        });
        self.nodes.insert(Node::new(id, parent, new));
        id
    }
}
