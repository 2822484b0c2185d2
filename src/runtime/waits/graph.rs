//! The wait graph, and the edges that scopes and awaits give it.

use std::collections::{BTreeMap, HashMap};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use slab::Slab;

use super::call::next_call_number;
use super::node::{Await, Edge, Followups, Member, Node, NodeId, PermitState, Role, RoomWait};
use super::reservations::Reservations;
use crate::completion::{Awaiter, Completion};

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
    /// Locks the graph and ends a node. For callbacks, which run outside the lock.
    pub end_node: fn(NodeId),
}

pub(super) fn address(completion: &Completion) -> usize {
    std::ptr::from_ref(completion).addr()
}

impl WaitGraph {
    pub(super) fn new(end_node: fn(NodeId)) -> Self {
        Self {
            nodes: Slab::new(),
            by_completion: HashMap::new(),
            reservations: Reservations::default(),
            room_waits: Slab::new(),
            latched_from_within: Vec::new(),
            awaits: 0,
            round: 0,
            is_watched: false,
            end_node,
        }
    }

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

    pub(super) fn set_permit_state(&mut self, id: NodeId, permit: PermitState) {
        let node = &mut self[id];
        node.is_past_stated_edges = true;
        if let Some(member) = &mut node.member {
            member.permit = Some(permit);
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

    /// The node's dependants and its reservation are left to the caller.
    pub(super) fn remove_node(&mut self, id: NodeId, followups: &mut Followups) -> Node {
        let mut node = self.nodes.remove(id.key);
        self.awaits -= node.awaits.len();
        if let Some(completion) = &node.completion {
            self.by_completion.remove(&address(completion));
            completion.clear_held();
        }
        if let Some(member) = node.member.take() {
            let scope = node.parent.filter(|_| member.role == Role::Child);
            if let Some(scope) = scope.and_then(|scope| self.get_mut(scope)) {
                scope.children -= 1;
                scope.changes_of_children += 1;
            }
            followups.calls.extend(member.call);
        }
        if self.nodes.is_empty() && self.nodes.capacity() > 1024 {
            (self.nodes, self.by_completion) = Default::default();
        }
        node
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
