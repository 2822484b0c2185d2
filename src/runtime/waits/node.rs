//! The nodes of the wait graph.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::call::Call;
use crate::completion::{Awaiter, Completion};
use crate::sys::Callback;

/// Sorts in the order of the calls. It outlives its node harmlessly.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct NodeId {
    pub number: u64,
    pub key: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It counts towards its scope's limit.
    Child,
    Latch,
    /// A future that others come after.
    Condition,
    OutermostScope,
}

/// Whether a member on the host has one of the permits that its scope's limit allows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PermitState {
    /// It starts when one of its scope's running children has ended.
    Waiting,
    Held,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edge {
    /// The dependant was added `after` it, or later to an ordered scope.
    Stated,
    /// The dependant is a scope with a member that comes after it. It only passes on latches.
    FromWithin,
}

pub(super) struct Member {
    pub role: Role,
    pub permit: Option<PermitState>,
    /// A device child's, for as long as it may have to reserve.
    pub call: Option<Arc<Call>>,
    pub on_cycle: Arc<dyn Fn() + Send + Sync>,
}

impl Member {
    pub(super) fn new(
        role: Role,
        call: Option<Arc<Call>>,
        on_cycle: Arc<dyn Fn() + Send + Sync>,
    ) -> Self {
        Self {
            role,
            permit: None,
            call,
            on_cycle,
        }
    }
}

/// Something that has yet to happen: a host member's end, or an operation's entry into the trackers.
pub(super) struct Node {
    pub id: NodeId,
    pub completion: Option<Arc<Completion>>,
    pub member: Option<Member>,
    /// The scope, or the member with an inner scope, that waits for it.
    pub parent: Option<NodeId>,
    /// Some may be gone.
    pub dependants: Vec<(NodeId, Edge)>,
    /// Until then, it waits for those that it is a stated dependant of.
    pub is_past_stated_edges: bool,
    pub awaits: BTreeMap<Awaiter, Await>,
    pub reservation: Option<u64>,
    /// It is a latch, or comes after one, however indirectly.
    pub is_latched: bool,
    /// How many of its edges lead to latched nodes.
    pub latched_edges: usize,
    /// The last node that it got an edge [from within](Edge::FromWithin) to.
    pub latched_by: Option<NodeId>,
    /// How many children a scope has in the graph, and how often that has changed.
    pub children: usize,
    pub changes_of_children: u64,
}

pub(super) struct Await {
    pub waiter: NodeId,
    pub since_round: u64,
}

pub(super) struct RoomWait {
    pub waiter: NodeId,
    pub scope: NodeId,
    /// The scope's count when the wait began. After any change, the wait may be about to end.
    pub changes_of_children: u64,
}

/// What a change leaves for its thread to do once every lock is released.
#[derive(Default)]
pub(super) struct Followups {
    pub callbacks: Vec<Callback>,
    /// Dropping one can free a tracker, and the errors in it.
    pub calls: Vec<Arc<Call>>,
}
