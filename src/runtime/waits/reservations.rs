//! The ranges that held work has reserved, and which reservation follows which.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use super::call::{Call, next_call_number};
use super::node::{Followups, NodeId};
use super::reserved_ranges::{ReservedRanges, Ticket};
use crate::runtime::tracker::Tracker;
use crate::sys::Callback;

/// The most roots that are asked before a search by range.
const MOST_ROOTS: usize = 8;

pub(super) struct Reservation {
    pub node: NodeId,
    pub call: Arc<Call>,
    pub since: Instant,
    /// By number, as are the next. Some may be gone.
    pub followers: Vec<u64>,
    follows: Vec<u64>,
    /// How many of those that it follows are still there.
    pub blockers: usize,
    pub on_ready: Option<Callback>,
    pub is_ready: bool,
    pub is_warned_of: bool,
    /// Dropping it tells its [`Ticket`]s that it is gone.
    presence: Arc<()>,
}

#[derive(Default)]
pub(super) struct Reservations {
    pub all: HashMap<u64, Reservation>,
    by_tracker: HashMap<usize, ReservedRanges>,
}

/// Where a new reservation stands among those that it conflicts with.
#[derive(Default)]
pub(super) struct Position {
    pub follows: Vec<u64>,
    pub overtakes: Vec<u64>,
}

impl Reservations {
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn ranges_of(&mut self, tracker: &Tracker) -> Option<&mut ReservedRanges> {
        self.by_tracker.get_mut(&tracker.id())
    }

    pub(super) fn followers_of(&self, number: u64) -> impl Iterator<Item = NodeId> {
        let followers = self.all[&number].followers.iter();
        followers.filter_map(|follower| Some(self.all.get(follower)?.node))
    }

    /// Whether `test` holds for all that conflict with `call`, going by the roots alone. It must
    /// hold for whatever follows one that it holds for. False if that is not quick to tell.
    pub(super) fn holds_for_all(
        &self,
        call: &Call,
        mut test: impl FnMut(&Reservation) -> bool,
    ) -> bool {
        let mut all = (call.accesses()).filter_map(|a| self.by_tracker.get(&a.tracker.id()));
        all.all(|ReservedRanges { roots, .. }| {
            roots.len() <= MOST_ROOTS && roots.iter().all(|head| test(&self.all[head]))
        })
    }

    /// `goes_first` says which of the others the new call must come before. It uses only joins that
    /// are older than its own node, if it has one: it may yet have to [swap](Self::swap) with others.
    pub(super) fn position(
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
            let may_use_join = |number| {
                self.all.get(&number).is_none_or(|join| {
                    call.parents.is_empty()
                        && own.is_none_or(|own| join.node < own)
                        && !goes_first(number, join)
                })
            };
            ranges.find_conflicts(&access, may_use_join, &mut seen);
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

    pub(super) fn add(&mut self, node: NodeId, call: Arc<Call>, position: Position) -> u64 {
        let (number, presence) = (next_call_number(), Arc::new(()));
        for access in call.accesses() {
            let tracker = access.tracker;
            tracker.add_reservation(access.mode);
            let ranges = self.by_tracker.entry(tracker.id()).or_default();
            let ticket = Ticket::new(number, &presence);
            ranges.record(access, ticket, position.overtakes.is_empty());
            let mut earlier = position.follows.iter().map(|earlier| &self.all[earlier]);
            if !earlier.any(|earlier| earlier.call.uses(tracker)) {
                ranges.roots.insert(number);
            }
        }
        let reservation = Reservation {
            node,
            call,
            since: Instant::now(),
            followers: Vec::new(),
            follows: Vec::new(),
            blockers: 0,
            on_ready: None,
            is_ready: false,
            is_warned_of: false,
            presence,
        };
        self.all.insert(number, reservation);
        (position.follows.into_iter()).for_each(|earlier| self.add_edge(number, earlier));
        (position.overtakes.into_iter()).for_each(|later| self.add_edge(later, number));
        number
    }

    fn add_edge(&mut self, later: u64, earlier: u64) {
        if let [Some(follower), Some(blocker)] = self.all.get_disjoint_mut([&later, &earlier])
            && !follower.is_ready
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
        let ticket = Ticket::new(other, &second.presence);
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
            ranges.record(access, ticket.clone(), false);
        }
        for (tracker, ..) in &self.all[&child].call.ranges {
            let ranges = self.by_tracker.entry(tracker.id()).or_default();
            ranges.roots.insert(child);
        }
        true
    }

    /// Lets a reservation go on, if it waits for that and follows nothing.
    pub(super) fn wake_if_ready(&mut self, number: u64, followups: &mut Followups) {
        if let Some(reservation) = self.all.get_mut(&number)
            && reservation.blockers == 0
            && reservation.on_ready.is_some()
        {
            reservation.is_ready = true;
            followups.callbacks.extend(reservation.on_ready.take());
        }
    }

    pub(super) fn remove(&mut self, number: u64, followups: &mut Followups) {
        let Some(ended) = self.all.remove(&number) else {
            return;
        };
        for (tracker, ..) in &ended.call.ranges {
            if tracker.remove_reservation() {
                self.by_tracker.remove(&tracker.id());
            } else if let Some(ReservedRanges { roots, .. }) =
                self.by_tracker.get_mut(&tracker.id())
            {
                let is_here =
                    |next: &&u64| self.all.get(next).is_some_and(|r| r.call.uses(tracker));
                roots.remove(&number);
                roots.extend(ended.followers.iter().filter(is_here));
            }
        }
        for number in ended.followers {
            if let Some(follower) = self.all.get_mut(&number) {
                follower.blockers -= 1;
                self.wake_if_ready(number, followups);
            }
        }
        followups.calls.push(ended.call);
        if self.all.is_empty() && self.all.capacity() > 1024 {
            *self = Self::default();
        }
    }
}
