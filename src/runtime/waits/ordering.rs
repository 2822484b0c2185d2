//! Places a new call among the reservations, and lets it go on when those before it have.

use std::sync::Arc;

use super::call::Call;
use super::downstream::Downstream;
use super::graph::WaitGraph;
use super::node::{Followups, NodeId};
use super::reservations::{Position, Reservation};
use crate::completion::Completion;
use crate::sys::Callback;

impl WaitGraph {
    /// Prepares for `call` to reserve. Where it would follow many reservations, as a read of a
    /// table does behind the writes of its rows, a *join* follows them once for all such calls.
    pub(super) fn add_joins(&mut self, call: &Call, followups: &mut Followups) {
        for access in call.accesses() {
            let ranges = self.reservations.ranges_of(access.tracker);
            let Some(follows) = ranges.and_then(|ranges| ranges.worth_joining(&access)) else {
                continue;
            };
            let position = Position {
                follows,
                overtakes: Vec::new(),
            };
            let id = self.add_node(None);
            let join = (self.reservations).add(id, Arc::new(call.without_ranges()), position);
            self[id].reservation = Some(join);
            self.run_when_ready(id, None, followups);
            if let Some(ranges) = self.reservations.ranges_of(access.tracker) {
                ranges.set_join(&access, join);
            }
        }
    }

    /// Reserves a device child's ranges, unless that has been done.
    pub(super) fn reserve_member(&mut self, id: NodeId, waiting_for_caller: &mut Downstream) {
        let node = &self[id];
        let call = node.member.as_ref().and_then(|member| member.call.clone());
        let Some(call) = call.filter(|_| node.reservation.is_none()) else {
            return;
        };
        let mut waiting_for_child = Downstream::of(Some(id));
        let position = self
            .reservations
            .position(&call, Some(id), |number, other| {
                // A child that itself waits for its caller may wait for `other` too, so it keeps its place.
                call.belongs_before(&other.call, number)
                    || waiting_for_child.has(self, other.node)
                    || !waiting_for_caller.has(self, id) && waiting_for_caller.has(self, other.node)
            });
        self[id].reservation = Some(self.reservations.add(id, call, position));
    }

    /// Returns false, and reserves nothing, if there is nothing to follow.
    pub(super) fn reserve_follower(
        &mut self,
        operation: &Arc<Completion>,
        call: Arc<Call>,
        after: &[NodeId],
        waiting_for_caller: &mut Downstream,
    ) -> bool {
        let after = Vec::from_iter(after.iter().filter_map(|&id| self[id].reservation));
        let waits_for_caller = |other: &Reservation| waiting_for_caller.has(self, other.node);
        if after.is_empty() && self.reservations.holds_for_all(&call, waits_for_caller) {
            return false;
        }
        let belongs_before = |number, other: &Reservation| call.belongs_before(&other.call, number);
        // Behind an outsider's later call, it cannot come before what that may follow.
        let is_behind = (after.iter()).any(|&n| belongs_before(n, &self.reservations.all[&n]));
        let mut position = self.reservations.position(&call, None, |number, other| {
            !is_behind && belongs_before(number, other) || waiting_for_caller.has(self, other.node)
        });
        position.follows.extend(after);
        position.follows.sort_unstable();
        position.follows.dedup();
        if position.follows.is_empty() {
            return false;
        }
        let id = self.add_node(Some(operation));
        self[id].reservation = Some(self.reservations.add(id, call, position));
        true
    }

    pub(super) fn poll_ready(&mut self, id: NodeId, resume: impl FnOnce() -> Callback) -> bool {
        self[id].is_past_stated_edges = true;
        let number = self[id].reservation;
        let Some(own) = number.and_then(|number| self.reservations.all.get_mut(&number)) else {
            return true;
        };
        own.is_ready = own.blockers == 0;
        own.on_ready = (!own.is_ready).then(resume);
        own.is_ready
    }

    /// Has `last_act` called when a node that is no member is ready. The node then ends.
    pub(super) fn run_when_ready(
        &mut self,
        id: NodeId,
        last_act: Option<Callback>,
        followups: &mut Followups,
    ) {
        /// Ends it even if the act panics.
        struct End(NodeId, fn(NodeId));
        impl Drop for End {
            fn drop(&mut self) {
                self.1(self.0);
            }
        }
        let end_node = self.end_node;
        let mut act = Some(Box::new(move || {
            let _end = End(id, end_node);
            last_act.into_iter().for_each(|act| act());
        }) as Callback);
        self.poll_ready(id, || act.take().expect("it is asked for once"));
        followups.callbacks.extend(act);
    }

    /// Parts a member from its reservation, if any, which stays until it is ready so that its
    /// followers still come after all that it follows. Given `poison`, the member is withdrawn.
    pub(super) fn leave_reservation(
        &mut self,
        id: NodeId,
        poison: Option<Callback>,
        followups: &mut Followups,
    ) {
        let node = &mut self[id];
        if let Some(member) = node.member.as_mut().filter(|_| poison.is_some()) {
            followups.calls.extend(member.call.take());
        }
        let Some(number) = node.reservation.take() else {
            return followups.callbacks.extend(poison);
        };
        let stand_in = self.add_node(None);
        self[stand_in].reservation = Some(number);
        if let Some(reservation) = self.reservations.all.get_mut(&number) {
            reservation.node = stand_in;
        }
        self.run_when_ready(stand_in, poison, followups);
    }
}
