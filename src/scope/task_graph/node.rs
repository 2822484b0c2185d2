//! One node of the graph: a child, a scope, a latch or a condition.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use slab::Slab;
use tokio::sync::Notify;

use crate::completion::{Completion, Timing};
use crate::error::Result;
use crate::scope::cross_scope::CrossScopeEdge;
use crate::scope::options::ScopeOptions;
use crate::scope::stop::StopSignal;
use crate::stream::After;

/// Sorts in call order. It may outlive its node, and then refers to none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::scope) struct NodeId {
    pub(super) number: u64,
    pub(super) key: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::scope) enum Kind {
    /// An operation for a stream.
    Device,
    /// A future, a closure, or a scope with its body.
    Host,
    /// The future of an `after_future`, which exists only for children to come after.
    Condition,
    Latch,
}

impl Kind {
    pub(super) fn is_device(self) -> bool {
        self == Self::Device
    }

    /// Whether it counts towards a limit, and takes part in an ordered scope's order.
    pub(super) fn is_child(self) -> bool {
        matches!(self, Self::Device | Self::Host)
    }
}

pub(super) enum Phase {
    /// For its edges, or for a permit.
    Waiting,
    /// A thread is about to queue it on a stream, or to dispose of it.
    Ready,
    Queued(Arc<Completion>),
    Running,
    /// A scope whose body has returned.
    Draining,
    Over,
}

/// Starts a node that has had to wait. It is called, or dropped, with no lock held.
pub(in crate::scope) enum Start {
    /// Given an error, it only poisons its outputs.
    Device(Box<dyn FnOnce(Result<After>) -> Result<Queued> + Send>),
    Host(HostStart),
}

pub(in crate::scope) type HostStart = Box<dyn FnOnce(NodeId, Arc<Completion>) + Send>;

/// A device child that has taken its place on a stream.
pub(in crate::scope) struct Queued {
    pub operation: Arc<Completion>,
    /// Passes the operation's value on to a handle that was made before it.
    pub deliver: Option<Box<dyn FnOnce() + Send>>,
}

pub(in crate::scope) struct NewNode {
    pub kind: Kind,
    pub(super) group: Option<Box<ScopeNode>>,
    pub(super) stop: Option<Arc<StopSignal>>,
    pub is_shielded: bool,
    /// When the call was made, if the node is timed.
    pub queued: Option<Instant>,
    /// The node whose code makes the call.
    pub creator: Option<NodeId>,
}

impl NewNode {
    pub(in crate::scope) fn new(kind: Kind) -> Self {
        Self {
            kind,
            group: None,
            stop: None,
            is_shielded: false,
            queued: None,
            creator: None,
        }
    }

    pub(in crate::scope) fn scope(options: &ScopeOptions, signals: Arc<Signals>) -> Self {
        Self {
            group: Some(ScopeNode::new(options, signals)),
            ..Self::new(Kind::Host)
        }
    }

    /// Makes it a future that can be stopped.
    pub(in crate::scope) fn add_stop_signal(&mut self) -> Arc<StopSignal> {
        self.stop.insert(Arc::default()).clone()
    }
}

pub(super) struct Node {
    pub id: NodeId,
    pub kind: Kind,
    pub phase: Phase,
    /// Its scope, and its key among that scope's members.
    pub parent: Option<(NodeId, usize)>,
    /// What its handle awaits, unless that is an operation's own completion.
    pub completion: Option<Arc<Completion>>,
    pub outcome: Result<()>,
    pub start: Option<Start>,
    pub stop: Option<Arc<StopSignal>>,
    pub timing: Option<Box<Timing>>,
    /// Present if it is a scope.
    pub group: Option<Box<ScopeNode>>,
    /// Present if it stands for something outside the graph.
    pub external: Option<Box<External>>,

    /// How many of its edges the host still waits for.
    pub waits: usize,
    /// The external nodes among those.
    pub externals: Vec<NodeId>,
    /// It is a scope, or comes after one, directly or not. No other node can be in a cycle.
    pub depends_on_scope: bool,
    /// The edges that the device will wait for.
    pub after: After,
    /// Device children that can follow this one onto the device.
    pub until_queued: Vec<NodeId>,
    /// Nodes that wait for its end.
    pub until_over: Vec<NodeId>,
    /// The number of the worklist that has yet to publish its phase.
    pub publisher: Option<u64>,

    /// How many of the nodes that it waits for are latched.
    pub latched_by: usize,
    /// Only the release of a latch can let it finish.
    pub is_latched: bool,
    pub has_permit: bool,
    /// The sibling that added it, in a limited scope.
    pub creator: Option<NodeId>,
    pub subtasks: Option<Box<Subtasks>>,
    /// Only cancelling this very child stops or withdraws it.
    pub is_shielded: bool,
    /// Its scope has failed, or it has been cancelled.
    pub is_stopping: bool,
    /// It and everything in it have been cancelled.
    pub is_cancelled: bool,
    /// It was cancelled on purpose, so its failure does not fail its scope.
    pub is_failure_ignored: bool,
}

impl Node {
    pub(super) fn new(id: NodeId, parent: Option<(NodeId, usize)>, new: NewNode) -> Self {
        Self {
            id,
            kind: new.kind,
            phase: Phase::Waiting,
            parent,
            completion: None,
            outcome: Ok(()),
            start: None,
            stop: new.stop,
            timing: new.queued.map(Timing::queued_at).map(Box::new),
            depends_on_scope: new.group.is_some(),
            group: new.group,
            external: None,
            waits: 0,
            externals: Vec::new(),
            after: After::new(),
            until_queued: Vec::new(),
            until_over: Vec::new(),
            publisher: None,
            latched_by: 0,
            is_latched: false,
            has_permit: false,
            creator: None,
            subtasks: None,
            is_shielded: new.is_shielded,
            is_stopping: false,
            is_cancelled: false,
            is_failure_ignored: new.kind == Kind::Latch,
        }
    }

    pub(super) fn scope(&self) -> Option<NodeId> {
        self.parent.map(|(scope, _)| scope)
    }

    pub(super) fn dependants(&self) -> impl Iterator<Item = NodeId> {
        self.until_queued.iter().chain(&self.until_over).copied()
    }

    /// Whether its end can depend on something that has not started.
    pub(super) fn may_wait(&self) -> bool {
        self.group.is_some() || self.kind == Kind::Latch || matches!(self.phase, Phase::Waiting)
    }

    /// Makes the reactor poll for its end promptly.
    pub(super) fn demand(&self) {
        if let Phase::Queued(operation) = &self.phase {
            operation.demand();
        }
    }
}

/// What a scope has that other nodes do not.
pub(super) struct ScopeNode {
    pub(super) signals: Arc<Signals>,
    pub(super) is_ordered: bool,
    pub(super) limit: Option<usize>,
    pub(super) depth: usize,
    pub(super) members: Slab<NodeId>,
    /// How many of the members are children, are latched, and hold a permit.
    pub(super) children: usize,
    pub(super) latched: usize,
    pub(super) permits_taken: usize,
    /// Host children that wait only for a permit.
    pub(super) permit_waiters: BTreeSet<NodeId>,
    pub(super) latches: BTreeSet<NodeId>,
    pub(super) conditions: BTreeSet<NodeId>,
    /// The outside scope that a member last had an edge into. This scope and those around it have
    /// released every permit that such an edge could need.
    pub(super) released_permits_for: Option<NodeId>,
    /// The child that was added last, and its outcome once it is gone.
    pub(super) last_child: Option<(NodeId, Result<()>)>,
}

impl ScopeNode {
    fn new(options: &ScopeOptions, signals: Arc<Signals>) -> Box<Self> {
        Box::new(Self {
            signals,
            is_ordered: options.is_ordered,
            limit: options.limit,
            depth: 0,
            members: Slab::new(),
            children: 0,
            latched: 0,
            permits_taken: 0,
            permit_waiters: BTreeSet::new(),
            latches: BTreeSet::new(),
            conditions: BTreeSet::new(),
            released_permits_for: None,
            last_child: None,
        })
    }
}

/// The children that one child has added to its own scope, if that scope has a limit.
#[derive(Default)]
pub(super) struct Subtasks {
    pub unfinished: usize,
    /// Those that have asked for a permit. Some may have got one since.
    pub waiters: VecDeque<NodeId>,
    /// The one that runs on this child's permit.
    pub borrower: Option<NodeId>,
    pub is_lending: bool,
}

/// What a node has if it stands for something outside the graph.
pub(super) struct External {
    /// The address of that completion, which its watcher keeps alive.
    pub address: usize,
    pub waiters: usize,
    /// Present while a node waits for something that another graph has yet to start.
    pub cross_edge: Option<CrossScopeEdge>,
}

/// What a scope's handles wait for.
pub(in crate::scope) struct Signals {
    /// Finishes, with the reason, once the scope takes no more children.
    pub closed: Arc<Completion>,
    pub room: Notify,
}

impl Signals {
    pub(in crate::scope) fn new() -> Arc<Self> {
        Arc::new(Self {
            closed: Arc::new(Completion::new(None)),
            room: Notify::new(),
        })
    }
}
