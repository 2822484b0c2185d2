//! One member of a tree of scopes.

use std::collections::BTreeSet;
use std::sync::Arc;

use slab::Slab;
use tokio::sync::Notify;

use super::outside::StandIn;
use super::seats::Helpers;
use crate::completion::{Completion, Timing};
use crate::error::Result;
use crate::scope::ScopeOptions;
use crate::scope::running::Running;
use crate::scope::stop::Stop;
use crate::stream::After;

/// Sorts in the order of the calls. It outlives its vertex harmlessly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::scope) struct Id {
    pub(super) number: u64,
    pub(super) key: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::scope) enum Kind {
    /// An operation for a stream.
    Device,
    /// A future, a closure, or a scope with its body.
    Host,
    /// A future that is only there for others to come after.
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
    /// For edges, or in line for a seat.
    Waiting,
    /// A thread is about to queue it on a stream, or to dispose of it.
    Due,
    Queued(Arc<Completion>),
    Running,
    /// A scope whose body has returned.
    Draining,
    Over,
}

/// How a member that has waited begins. It is called, or dropped, with no lock held.
pub(in crate::scope) enum Start {
    /// Given an error, it only poisons its outputs.
    Device(Box<dyn FnOnce(Result<After>) -> Result<Queued> + Send>),
    Host(HostStart),
}

pub(in crate::scope) type HostStart = Box<dyn FnOnce(Running) + Send>;

/// A device child that has taken its place on a stream.
pub(in crate::scope) struct Queued {
    pub operation: Arc<Completion>,
    /// Passes the operation's value on to a handle that was made before it.
    pub deliver: Option<Box<dyn FnOnce() + Send>>,
}

pub(super) struct Vertex {
    pub id: Id,
    pub kind: Kind,
    pub phase: Phase,
    /// Its scope, and its key among that scope's members.
    pub parent: Option<(Id, usize)>,
    /// What its handle awaits, unless that is an operation's own completion.
    pub completion: Option<Arc<Completion>>,
    pub outcome: Result<()>,
    pub start: Option<Start>,
    pub stop: Option<Arc<Stop>>,
    pub timing: Option<Box<Timing>>,
    /// Present if it is a scope.
    pub group: Option<Box<Group>>,
    /// Present if it stands in for an end outside the tree.
    pub stand_in: Option<Box<StandIn>>,

    /// How many of its edges the host still waits for.
    pub waits: usize,
    /// The stand-ins among those.
    pub stand_ins: Vec<Id>,
    /// It is a scope, or comes after one, however indirectly. Nothing else can be in a cycle.
    pub needs_a_scope: bool,
    /// The edges that the device will wait for.
    pub after: After,
    /// Device children that can follow this one onto the device.
    pub until_queued: Vec<Id>,
    pub until_over: Vec<Id>,
    /// The agenda that is busy with it and its dependants.
    pub settler: Option<u64>,

    /// How many of those it waits for are held.
    pub held_by: usize,
    /// Only the release of a latch can let it finish.
    pub is_held: bool,
    pub has_seat: bool,
    /// The sibling that added it, in a limited scope.
    pub creator: Option<Id>,
    pub helpers: Option<Box<Helpers>>,
    /// Only cancelling this very child stops or withdraws it.
    pub is_shielded: bool,
    pub is_halted: bool,
    /// It and all within it have been cancelled.
    pub is_cancelled: bool,
    /// It was cancelled on purpose, so its failure is nobody else's.
    pub is_excused: bool,
}

impl Vertex {
    pub(super) fn new(id: Id, kind: Kind) -> Self {
        Self {
            id,
            kind,
            phase: Phase::Waiting,
            parent: None,
            completion: None,
            outcome: Ok(()),
            start: None,
            stop: None,
            timing: None,
            group: None,
            stand_in: None,
            waits: 0,
            stand_ins: Vec::new(),
            needs_a_scope: false,
            after: After::new(),
            until_queued: Vec::new(),
            until_over: Vec::new(),
            settler: None,
            held_by: 0,
            is_held: false,
            has_seat: false,
            creator: None,
            helpers: None,
            is_shielded: false,
            is_halted: false,
            is_cancelled: false,
            is_excused: kind == Kind::Latch,
        }
    }

    pub(super) fn scope(&self) -> Option<Id> {
        self.parent.map(|(scope, _)| scope)
    }

    pub(super) fn dependants(&self) -> impl Iterator<Item = Id> {
        self.until_queued.iter().chain(&self.until_over).copied()
    }

    /// Whether its end can depend on something that has not started.
    pub(super) fn may_wait(&self) -> bool {
        self.group.is_some() || self.kind == Kind::Latch || matches!(self.phase, Phase::Waiting)
    }

    /// Has the reactor look for its end promptly.
    pub(super) fn demand(&self) {
        if let Phase::Queued(operation) = &self.phase {
            operation.demand();
        }
    }
}

/// What a scope has that other members do not.
pub(in crate::scope) struct Group {
    pub(super) signals: Arc<Signals>,
    pub(super) is_ordered: bool,
    pub(super) limit: Option<usize>,
    pub(super) depth: usize,
    pub(super) members: Slab<Id>,
    /// How many of the members are children, are held, and have a seat.
    pub(super) children: usize,
    pub(super) held: usize,
    pub(super) seated: usize,
    /// Host children that lack only a seat.
    pub(super) line: BTreeSet<Id>,
    pub(super) latches: BTreeSet<Id>,
    pub(super) conditions: BTreeSet<Id>,
    /// The last scope outside that a member had an edge to. From here outwards, the seats that
    /// such an edge could need have been given up.
    pub(super) has_yielded_to: Option<Id>,
    /// The child that was added last, and its outcome once it is gone.
    pub(super) newest: Option<(Id, Result<()>)>,
}

impl Group {
    pub(in crate::scope) fn new(options: &ScopeOptions, signals: Arc<Signals>) -> Box<Self> {
        Box::new(Self {
            signals,
            is_ordered: options.is_ordered,
            limit: options.limit,
            depth: 0,
            members: Slab::new(),
            children: 0,
            held: 0,
            seated: 0,
            line: BTreeSet::new(),
            latches: BTreeSet::new(),
            conditions: BTreeSet::new(),
            has_yielded_to: None,
            newest: None,
        })
    }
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
