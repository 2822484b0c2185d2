//! A device child with an unreleased latch among its predecessors reserves only at the release.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::iter::successors;

use super::downstream::Downstream;
use super::graph::WaitGraph;
use super::node::{Edge, Followups, NodeId};

impl WaitGraph {
    /// Follows up on a new member's stated edge to `earlier`.
    pub(super) fn inherit_latch(&mut self, id: NodeId, earlier: NodeId, followups: &mut Followups) {
        if !self[earlier].is_latched {
            return;
        }
        self.add_latched_edge(id, followups);
        if self[id].parent != self[earlier].parent {
            let mut edges = std::mem::take(&mut self.latched_from_within);
            crate::sys::push_pruned(&mut edges, (id, earlier), |&old| self.is_latched_edge(old));
            self.latched_from_within = edges;
        }
    }

    fn is_latched_edge(&self, (id, earlier): (NodeId, NodeId)) -> bool {
        self.get(id).is_some() && self.get(earlier).is_some_and(|node| node.is_latched)
    }

    /// Latches the scopes whose members wait for a latch outside them, and all that comes after
    /// those. That is put off until a call may have to follow a reservation, since
    /// each latch that came and went would cost a visit to all that waits behind its scope.
    pub(super) fn latch_scopes(&mut self, followups: &mut Followups) {
        for (id, earlier) in std::mem::take(&mut self.latched_from_within) {
            if self.is_latched_edge((id, earlier)) {
                self.latch_scopes_around(id, earlier, followups);
            }
        }
    }

    fn latch_scopes_around(&mut self, id: NodeId, earlier: NodeId, followups: &mut Followups) {
        let around = |id: NodeId| {
            let parent = |&id: &NodeId| self[id].parent.filter(|&p| self.get(p).is_some());
            successors(parent(&id), parent)
        };
        let around_earlier = HashSet::<NodeId>::from_iter(around(earlier).chain([earlier]));
        let is_new = |scope: &NodeId| {
            self[*scope].latched_by != Some(earlier) && !around_earlier.contains(scope)
        };
        for scope in Vec::from_iter(around(id).take_while(is_new)) {
            self[scope].latched_by = Some(earlier);
            self.add_edge(scope, earlier, Edge::FromWithin);
            self.add_latched_edge(scope, followups);
        }
    }

    fn add_latched_edge(&mut self, id: NodeId, followups: &mut Followups) {
        let mut reached = vec![id];
        while let Some(id) = reached.pop() {
            let Some(node) = self.get_mut(id) else {
                continue;
            };
            node.latched_edges += 1;
            if !std::mem::replace(&mut node.is_latched, true) {
                reached.extend(node.dependants.iter().map(|&(dependant, _)| dependant));
                if !node.is_past_stated_edges {
                    self.leave_reservation(id, None, followups);
                }
            }
        }
    }

    /// Removes a node. `caller` is the member whose code has brought its end about.
    pub(super) fn end(&mut self, id: NodeId, caller: Option<NodeId>, followups: &mut Followups) {
        let node = self.remove_node(id, followups);
        // These come first, so that no call finds their ranges free in between.
        if node.is_latched {
            self.release_dependants(&node.dependants, caller, followups);
        }
        if let Some(number) = node.reservation {
            self.reservations.remove(number, followups);
        }
    }

    /// Follows up on the end of a latched node. What that lets go counts as called now, by
    /// `caller`, in the order of the first calls.
    fn release_dependants(
        &mut self,
        of_ended: &[(NodeId, Edge)],
        caller: Option<NodeId>,
        followups: &mut Followups,
    ) {
        let mut waiting_for_caller = Downstream::of(caller);
        let (mut dependants, mut released) = (of_ended.to_vec(), BinaryHeap::new());
        loop {
            for (id, _) in dependants.drain(..) {
                let Some(node) = self.get_mut(id) else {
                    continue;
                };
                node.latched_edges -= 1;
                if node.latched_edges == 0 {
                    released.push(Reverse(id));
                }
            }
            let Some(Reverse(id)) = released.pop() else {
                return;
            };
            let member = self[id].member.as_ref();
            if member.is_some_and(|member| member.call.as_ref().is_some_and(|c| c.is_contested())) {
                self.latch_scopes(followups);
            }
            // That can put it behind another latch, and so into the heap again.
            if self[id].latched_edges > 0 || !std::mem::take(&mut self[id].is_latched) {
                continue;
            }
            waiting_for_caller.look_past(id);
            self.reserve_member(id, &mut waiting_for_caller);
            dependants.extend(&self[id].dependants);
        }
    }
}
