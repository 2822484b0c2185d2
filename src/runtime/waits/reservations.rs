//! The ranges that held work has reserved, and which reservation follows which.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use super::call::{Call, next_call_number};
use super::graph::{Downstream, Followups, NodeId, WaitGraph};
use super::reserved_ranges::ReservedRanges;
use crate::completion::Completion;
use crate::runtime::Mode;
use crate::sys::Callback;

/// Reads that would each follow more than this many reservations share a join.
const MOST_FOLLOWED: usize = 32;
/// The most heads that are asked before a search by range.
const MOST_HEADS: usize = 8;

pub(super) struct Reservation {
    pub node: NodeId,
    pub call: Arc<Call>,
    pub since: Instant,
    /// By number, as are the next. Some may be gone.
    pub followers: Vec<u64>,
    follows: Vec<u64>,
    /// How many of those that it follows are still there.
    pub blockers: usize,
    on_turn: Option<Callback>,
    has_turn: bool,
    pub is_warned_of: bool,
}

#[derive(Default)]
pub(super) struct Reservations {
    pub all: HashMap<u64, Reservation>,
    by_tracker: HashMap<usize, ReservedRanges>,
}

/// Where a new reservation stands among those that it conflicts with.
#[derive(Default)]
struct Position {
    follows: Vec<u64>,
    overtakes: Vec<u64>,
}

impl Reservations {
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn followers_of(&self, number: u64) -> impl Iterator<Item = NodeId> {
        let followers = self.all[&number].followers.iter();
        followers.filter_map(|follower| Some(self.all.get(follower)?.node))
    }

    /// Whether `test` holds for all that conflict with `call`, going by the heads alone. It must
    /// hold for whatever follows one that it holds for. False if that is not quick to tell.
    fn holds_for_all(&self, call: &Call, mut test: impl FnMut(&Reservation) -> bool) -> bool {
        let mut all = (call.accesses()).filter_map(|a| self.by_tracker.get(&a.tracker.id()));
        all.all(|ReservedRanges { heads, .. }| {
            heads.len() <= MOST_HEADS && heads.iter().all(|head| test(&self.all[head]))
        })
    }

    /// `goes_first` says which of the others the new call must come before. It uses only joins that
    /// are older than its own node, if it has one: it may yet have to [swap](Self::swap) with others.
    fn position(
        &self,
        call: &Call,
        own: Option<NodeId>,
        mut goes_first: impl FnMut(u64, &Reservation) -> bool,
    ) -> Position {
        let mut seen = BTreeSet::new();
        for access in call.accesses() {
            let Some(ranges) = self.by_tracker.get(&access.tracker.id()) else {
                continue;
            };
            let join = ranges.join_for(&access).filter(|&number| {
                let may_follow = |join: &Reservation| {
                    call.parents.is_empty()
                        && own.is_none_or(|own| join.node < own)
                        && !goes_first(number, join)
                };
                self.all.get(&number).is_none_or(may_follow)
            });
            match join {
                Some(join) => _ = seen.insert(join),
                None => ranges.find_conflicts(&access, &mut seen),
            }
        }
        let (mut found, mut position) = (Vec::from_iter(seen.iter().copied()), Position::default());
        while let Some(number) = found.pop() {
            let Some(other) = self.all.get(&number) else {
                continue;
            };
            if !goes_first(number, other) {
                position.follows.push(number);
                continue;
            }
            position.overtakes.push(number);
            // A write hides those that it follows.
            let conflicts = |earlier: &u64| {
                let reservation = self.all.get(earlier);
                reservation.is_some_and(|earlier| earlier.call.conflicts_with(call))
            };
            let hidden = other.follows.iter().copied().filter(conflicts);
            found.extend(hidden.filter(|&earlier| seen.insert(earlier)));
        }
        position
    }

    fn add(&mut self, node: NodeId, call: Arc<Call>, position: Position) -> u64 {
        let number = next_call_number();
        for access in call.accesses() {
            let tracker = access.tracker;
            tracker.add_reservation();
            let ranges = self.by_tracker.entry(tracker.id()).or_default();
            ranges.sweep(|old| old != number && !self.all.contains_key(&old));
            ranges.record(access, number, position.overtakes.is_empty());
            let mut earlier = position.follows.iter().map(|earlier| &self.all[earlier]);
            if !earlier.any(|earlier| earlier.call.uses(tracker)) {
                ranges.heads.insert(number);
            }
        }
        let reservation = Reservation {
            node,
            call,
            since: Instant::now(),
            followers: Vec::new(),
            follows: Vec::new(),
            blockers: 0,
            on_turn: None,
            has_turn: false,
            is_warned_of: false,
        };
        self.all.insert(number, reservation);
        (position.follows.into_iter()).for_each(|earlier| self.add_edge(number, earlier));
        (position.overtakes.into_iter()).for_each(|later| self.add_edge(later, number));
        number
    }

    fn add_edge(&mut self, later: u64, earlier: u64) {
        if let [Some(follower), Some(blocker)] = self.all.get_disjoint_mut([&later, &earlier])
            && !follower.has_turn
        {
            follower.follows.push(earlier);
            follower.blockers += 1;
            blocker.followers.push(later);
        }
    }

    /// Puts `child` before `other`, if it follows that. Returns whether it did.
    pub(super) fn swap(&mut self, child: u64, other: u64) -> bool {
        let [Some(first), Some(second)] = self.all.get_disjoint_mut([&child, &other]) else {
            return false;
        };
        let Some(index) = first.follows.iter().position(|&number| number == other) else {
            return false;
        };
        first.follows.swap_remove(index);
        first.blockers -= 1;
        second.followers.retain(|&number| number != child);
        let (call, its_follows) = (second.call.clone(), second.follows.clone());

        // Neither can stand for the other any more.
        let all = self.all.iter();
        let later = all.filter(|&(number, later)| {
            *number > child
                && !its_follows.contains(number)
                && !later.follows.contains(&other)
                && later.call.conflicts_with(&call)
        });
        let mut edges = Vec::from_iter(later.map(|(&later, _)| (later, other)));
        let own = &self.all[&child];
        let is_missing = |earlier: &&u64| {
            let conflicts = |earlier: &Reservation| earlier.call.conflicts_with(&own.call);
            !own.follows.contains(earlier) && self.all.get(earlier).is_some_and(conflicts)
        };
        edges.extend(
            its_follows
                .iter()
                .filter(is_missing)
                .map(|&earlier| (child, earlier)),
        );
        edges.push((other, child));
        (edges.into_iter()).for_each(|(later, earlier)| self.add_edge(later, earlier));
        for access in call.accesses() {
            let ranges = self.by_tracker.entry(access.tracker.id()).or_default();
            ranges.record(access, other, false);
        }
        for (tracker, ..) in &self.all[&child].call.ranges {
            let ranges = self.by_tracker.entry(tracker.id()).or_default();
            ranges.heads.insert(child);
        }
        true
    }

    /// Gives a reservation its turn, if it waits for that and follows nothing.
    pub(super) fn grant_turn(&mut self, number: u64, followups: &mut Followups) {
        if let Some(reservation) = self.all.get_mut(&number)
            && reservation.blockers == 0
            && reservation.on_turn.is_some()
        {
            reservation.has_turn = true;
            followups.callbacks.extend(reservation.on_turn.take());
        }
    }

    pub(super) fn remove(&mut self, number: u64, followups: &mut Followups) {
        let Some(ended) = self.all.remove(&number) else {
            return;
        };
        for (tracker, ..) in &ended.call.ranges {
            if tracker.remove_reservation() {
                self.by_tracker.remove(&tracker.id());
            } else if let Some(ReservedRanges { heads, .. }) =
                self.by_tracker.get_mut(&tracker.id())
            {
                let is_here =
                    |next: &&u64| self.all.get(next).is_some_and(|r| r.call.uses(tracker));
                heads.remove(&number);
                heads.extend(ended.followers.iter().filter(is_here));
            }
        }
        for number in ended.followers {
            if let Some(follower) = self.all.get_mut(&number) {
                follower.blockers -= 1;
                self.grant_turn(number, followups);
            }
        }
        followups.calls.push(ended.call);
        if self.all.is_empty() && self.all.capacity() > 1024 {
            *self = Self::default();
        }
    }
}

impl WaitGraph {
    /// Prepares for `call` to reserve, so that reads of a whole table behind each of its rows do not
    /// each have an edge to every row.
    pub(super) fn add_joins(&mut self, call: &Call, followups: &mut Followups) {
        for read in call.accesses().filter(|access| access.mode == Mode::Read) {
            let (mut found, tracker) = (BTreeSet::new(), read.tracker.id());
            if let Some(ranges) = self.reservations.by_tracker.get(&tracker)
                && ranges.len() > MOST_FOLLOWED
                && ranges.join_for(&read).is_none()
            {
                ranges.find_conflicts(&read, &mut found);
            }
            if found.len() <= MOST_FOLLOWED {
                continue;
            }
            found.retain(|number| self.reservations.all.contains_key(number));
            let position = Position {
                follows: Vec::from_iter(found),
                overtakes: Vec::new(),
            };
            let id = self.add_node(None);
            let join = (self.reservations).add(id, Arc::new(call.without_ranges()), position);
            self[id].reservation = Some(join);
            self.run_in_turn(id, None, followups);
            let ranges = self.reservations.by_tracker.entry(tracker).or_default();
            ranges.join = Some((read.range, join));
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

    pub(super) fn take_turn(&mut self, id: NodeId, resume: impl FnOnce() -> Callback) -> bool {
        self[id].is_past_stated_edges = true;
        let number = self[id].reservation;
        let Some(own) = number.and_then(|number| self.reservations.all.get_mut(&number)) else {
            return true;
        };
        own.has_turn = own.blockers == 0;
        own.on_turn = (!own.has_turn).then(resume);
        own.has_turn
    }

    /// Has `last_act` called in the turn of a node that is no member, which then ends.
    pub(super) fn run_in_turn(
        &mut self,
        id: NodeId,
        last_act: Option<Callback>,
        followups: &mut Followups,
    ) {
        struct End(NodeId);
        impl Drop for End {
            fn drop(&mut self) {
                super::end_node(self.0);
            }
        }
        let mut act = Some(Box::new(move || {
            let _end = End(id);
            last_act.into_iter().for_each(|act| act());
        }) as Callback);
        self.take_turn(id, || act.take().expect("it is asked for once"));
        followups.callbacks.extend(act);
    }

    /// Parts a member from its reservation, if any, which stays until its turn so that its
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
        let heir = self.add_node(None);
        self[heir].reservation = Some(number);
        if let Some(reservation) = self.reservations.all.get_mut(&number) {
            reservation.node = heir;
        }
        self.run_in_turn(heir, poison, followups);
    }
}
