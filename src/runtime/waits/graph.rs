//! The nodes of the wait graph, and the edges that scopes and awaits give it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use slab::Slab;

use super::call::{Call, next_call_number};
use super::reservations::Reservations;
use crate::completion::{Awaiter, Completion};
use crate::sys::Callback;

/// Sorts in the order of the calls. It outlives its node harmlessly.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct NodeId {
    number: u64,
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

/// How a member on the host stands with its scope's limit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Seat {
    /// It starts when one of its scope's running children has ended.
    InLine,
    Running,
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
    pub seat: Option<Seat>,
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
            seat: None,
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

#[derive(Default)]
pub(super) struct WaitGraph {
    pub nodes: Slab<Node>,
    by_completion: HashMap<usize, NodeId>,
    pub reservations: Reservations,
    pub room_waits: Slab<RoomWait>,
    /// Members, each with a latched node in another scope that it comes after.
    pub latched_from_within: Vec<(NodeId, NodeId)>,
    awaits: usize,
    /// Counts the watchdog's looks.
    pub round: u64,
    pub is_watched: bool,
}

pub(super) fn address(completion: &Completion) -> usize {
    std::ptr::from_ref(completion).addr()
}

impl WaitGraph {
    pub(super) fn get(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(id.key).filter(|node| node.id == id)
    }

    pub(super) fn get_mut(&mut self, id: NodeId) -> Option<&mut Node> {
        self.nodes.get_mut(id.key).filter(|node| node.id == id)
    }

    pub(super) fn find(&self, completion: &Completion) -> Option<NodeId> {
        self.find_address(address(completion))
    }

    pub(super) fn find_address(&self, completion: usize) -> Option<NodeId> {
        self.by_completion.get(&completion).copied()
    }

    /// Without these, a scope's own checks have refused every cycle.
    pub(super) fn needs_watching(&self) -> bool {
        self.awaits > 0 || !self.room_waits.is_empty() || !self.reservations.is_empty()
    }

    pub(super) fn add_node(&mut self, completion: Option<&Arc<Completion>>) -> NodeId {
        let id = NodeId {
            number: next_call_number(),
            key: self.nodes.vacant_key(),
        };
        if let Some(completion) = completion {
            self.by_completion.insert(address(completion), id);
        }
        self.nodes.insert(Node {
            id,
            completion: completion.cloned(),
            member: None,
            parent: None,
            dependants: Vec::new(),
            is_past_stated_edges: true,
            awaits: BTreeMap::new(),
            reservation: None,
            is_latched: false,
            latched_edges: 0,
            latched_by: None,
            children: 0,
            changes_of_children: 0,
        });
        id
    }

    pub(super) fn add_member(
        &mut self,
        completion: &Arc<Completion>,
        parent: Option<NodeId>,
        member: Member,
    ) -> NodeId {
        let id = self.add_node(Some(completion));
        if let Some(scope) = parent.filter(|_| member.role == Role::Child) {
            self[scope].children += 1;
            self[scope].changes_of_children += 1;
        }
        let node = &mut self[id];
        (node.parent, node.is_past_stated_edges) = (parent, false);
        node.is_latched = member.role == Role::Latch;
        node.member = Some(member);
        id
    }

    pub(super) fn add_stated_edge(&mut self, dependant: NodeId, earlier: NodeId) {
        self.add_edge(dependant, earlier, Edge::Stated);
    }

    pub(super) fn add_edge(&mut self, dependant: NodeId, earlier: NodeId, edge: Edge) {
        let mut dependants = std::mem::take(&mut self[earlier].dependants);
        let is_live = |&(old, _): &(NodeId, Edge)| self.get(old).is_some();
        crate::sys::push_pruned(&mut dependants, (dependant, edge), is_live);
        self[earlier].dependants = dependants;
    }

    pub(super) fn set_seat(&mut self, id: NodeId, seat: Seat) {
        let node = &mut self[id];
        node.is_past_stated_edges = true;
        if let Some(member) = &mut node.member {
            member.seat = Some(seat);
        }
    }

    /// Notes which member, if any, waits for one of `awaited`'s futures.
    pub(super) fn set_await(&mut self, awaited: NodeId, awaiter: Awaiter, waiter: Option<NodeId>) {
        // Nothing waits for a member that is in nothing, so it is in no cycle.
        let waiter = waiter.filter(|&waiter| self[waiter].parent.is_some());
        let since_round = self.round;
        let awaits = &mut self[awaited].awaits;
        let before = awaits.len();
        match waiter {
            Some(waiter) if awaits.get(&awaiter).is_some_and(|old| old.waiter == waiter) => {}
            Some(waiter) => {
                _ = awaits.insert(
                    awaiter,
                    Await {
                        waiter,
                        since_round,
                    },
                )
            }
            None => _ = awaits.remove(&awaiter),
        }
        let after = awaits.len();
        self.awaits = self.awaits + after - before;
    }

    pub(super) fn add_room_wait(
        &mut self,
        waiter: NodeId,
        scope: NodeId,
        children: usize,
    ) -> Option<usize> {
        // A child that is not in the graph is on a stream, and will end.
        let may_be_stuck = self[waiter].parent.is_some() && self[scope].children == children;
        let wait = RoomWait {
            waiter,
            scope,
            changes_of_children: self[scope].changes_of_children,
        };
        may_be_stuck.then(|| self.room_waits.insert(wait))
    }

    /// `caller` is the member whose code has brought the end about.
    pub(super) fn end(&mut self, id: NodeId, caller: Option<NodeId>, followups: &mut Followups) {
        let node = self.nodes.remove(id.key);
        self.awaits -= node.awaits.len();
        if let Some(completion) = &node.completion {
            self.by_completion.remove(&address(completion));
            completion.clear_held();
        }
        if let Some(member) = node.member {
            let scope = node.parent.filter(|_| member.role == Role::Child);
            if let Some(scope) = scope.and_then(|scope| self.get_mut(scope)) {
                scope.children -= 1;
                scope.changes_of_children += 1;
            }
            followups.calls.extend(member.call);
        }
        // These come first, so that no call finds their ranges free in between.
        if node.is_latched {
            self.release_dependants(&node.dependants, caller, followups);
        }
        if let Some(number) = node.reservation {
            self.reservations.remove(number, followups);
        }
        if self.nodes.is_empty() && self.nodes.capacity() > 1024 {
            (self.nodes, self.by_completion) = Default::default();
        }
    }

    /// The nodes that wait for `node` by the program's structure, whatever its code awaits.
    pub(super) fn waiters<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        let stated = (node.dependants.iter()).filter(|(_, edge)| *edge == Edge::Stated);
        let stated = stated.filter_map(|&(id, _)| self.get(id));
        let followers = node.reservation.into_iter();
        let followers = followers.flat_map(|number| self.reservations.followers_of(number));
        let others = followers.chain(node.parent).filter_map(|id| self.get(id));
        (stated.filter(|dependant| !dependant.is_past_stated_edges)).chain(others)
    }
}

impl Index<NodeId> for WaitGraph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        self.get(id).expect("the node has not ended")
    }
}

impl IndexMut<NodeId> for WaitGraph {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        self.get_mut(id).expect("the node has not ended")
    }
}

/// The nodes that wait for one node, however indirectly. They are found when first asked for.
pub(super) struct Downstream {
    origin: Option<NodeId>,
    unexplored: Vec<NodeId>,
    found: HashSet<NodeId>,
}

impl Downstream {
    pub(super) fn of(origin: Option<NodeId>) -> Self {
        Self {
            origin,
            unexplored: Vec::from_iter(origin),
            found: HashSet::new(),
        }
    }

    pub(super) fn has(&mut self, graph: &WaitGraph, id: NodeId) -> bool {
        while !self.found.contains(&id)
            && let Some(next) = self.unexplored.pop()
        {
            let Some(node) = graph.get(next) else {
                continue;
            };
            // What comes after a latch has reserved nothing, and it may be a long chain. But a
            // scope that has the latch within it is not latched.
            if node.is_latched && Some(next) != self.origin {
                self.add(node.parent);
            } else {
                self.add(graph.waiters(node).map(|waiter| waiter.id));
            }
        }
        self.found.contains(&id)
    }

    fn add(&mut self, waiters: impl IntoIterator<Item = NodeId>) {
        let new = waiters.into_iter().filter(|&id| self.found.insert(id));
        self.unexplored.extend(new);
    }

    /// Notes that `id` is no longer latched.
    pub(super) fn look_past(&mut self, id: NodeId) {
        if self.found.contains(&id) {
            self.unexplored.push(id);
        }
    }
}
