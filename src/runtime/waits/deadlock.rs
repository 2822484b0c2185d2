//! Finds the members that wait for themselves.
//!
//! Most nodes wait for all that they have edges to. One that waits for a permit, or waits for
//! room, needs only one of several. So this marks whatever can still happen, and the rest is stuck.

use std::collections::HashMap;
use std::sync::Arc;

use super::graph::WaitGraph;
use super::node::{Followups, Node, NodeId, PermitState, Role};
use crate::completion::Stage;

/// An await counts once it has lasted through a whole round, so one that only peeks never does.
const ROUNDS_OF_AN_AWAIT: u64 = 2;

/// Those who wait for any one of a scope's children.
#[derive(Default)]
struct AnyChild {
    for_a_permit: Vec<NodeId>,
    for_room: Vec<NodeId>,
}

impl AnyChild {
    /// Those that the end of `child` would let go.
    fn served_by(&mut self, child: &Node) -> impl Iterator<Item = &mut Vec<NodeId>> {
        let permits =
            (permit_of(child) == Some(PermitState::Held)).then_some(&mut self.for_a_permit);
        permits.into_iter().chain([&mut self.for_room])
    }
}

fn permit_of(node: &Node) -> Option<PermitState> {
    node.member.as_ref()?.permit
}

fn scope_of_child(node: &Node) -> Option<NodeId> {
    (node.parent).filter(|_| (node.member.as_ref()).is_some_and(|m| m.role == Role::Child))
}

/// One thing that a stuck node waits for.
#[derive(Clone, Copy)]
struct Obstacle {
    key: usize,
    is_awaited: bool,
}

impl WaitGraph {
    /// Breaks each cycle, if need be by failing one of its members.
    pub(super) fn break_cycles(&mut self, followups: &mut Followups) {
        let obstacles = self.obstacles();
        let mut visited_from = vec![None; obstacles.len()];
        for start in 0..obstacles.len() {
            let mut key = start;
            while let (None, Some(next)) = (visited_from[key], obstacles[key]) {
                visited_from[key] = Some(start);
                key = next.key;
            }
            if visited_from[key] != Some(start) {
                continue;
            }
            let next = |last: &Obstacle| obstacles[last.key].filter(|_| last.key != key);
            let cycle = Vec::from_iter(std::iter::successors(obstacles[key], next));
            if !self.restore_order_of_calls(&cycle, followups)
                && let Some(fail) = self.choose_victim(&cycle)
            {
                followups.callbacks.push(Box::new(move || fail()));
            }
        }
    }

    /// A child that a latch has released follows calls that were made after its own. If one of
    /// those turns out to come after it, through a scope that has grown since, it was behind that
    /// latch too. So the two go in the order of their calls. Returns whether there was such a pair.
    fn restore_order_of_calls(&mut self, cycle: &[Obstacle], followups: &mut Followups) -> bool {
        if cycle.iter().any(|obstacle| obstacle.is_awaited) {
            return false;
        }
        let mut pairs = cycle.iter().zip(cycle.iter().cycle().skip(1));
        pairs.any(|(waiter, obstacle)| {
            let (waiter, obstacle) = (&self.nodes[waiter.key], &self.nodes[obstacle.key]);
            let (Some(child), Some(other)) = (waiter.reservation, obstacle.reservation) else {
                return false;
            };
            let was_released = waiter.member.is_some() && waiter.id < obstacle.id && child > other;
            let is_swapped = was_released && self.reservations.swap(child, other);
            self.reservations.wake_if_ready(child, followups);
            is_swapped
        })
    }

    /// Best is a member that has not started, and whose handle will show the error.
    fn choose_victim(&self, cycle: &[Obstacle]) -> Option<Arc<dyn Fn() + Send + Sync>> {
        let members = cycle.iter().filter_map(|obstacle| {
            let node = &self.nodes[obstacle.key];
            let is_unstarted = permit_of(node) != Some(PermitState::Held);
            let rank = (is_unstarted, obstacle.is_awaited, node.id);
            // An outermost scope cannot end early. The member that opened it is in the cycle too.
            let member = node.member.as_ref()?;
            (member.role != Role::OutermostScope).then_some((rank, member))
        });
        let (_, victim) = members.max_by_key(|&(rank, _)| rank)?;
        Some(victim.on_cycle.clone())
    }

    /// By key. Only stuck nodes have one, and it is stuck too.
    fn obstacles(&self) -> Vec<Option<Obstacle>> {
        let mut any_child = HashMap::<NodeId, AnyChild>::new();
        let mut waits = vec![0_usize; self.nodes.capacity()];
        for (key, node) in &self.nodes {
            self.all_waiters(node)
                .for_each(|(waiter, _)| waits[waiter.key] += 1);
            if let (Some(PermitState::Waiting), Some(scope)) = (permit_of(node), node.parent) {
                any_child
                    .entry(scope)
                    .or_default()
                    .for_a_permit
                    .push(node.id);
                waits[key] += 1;
            }
        }
        for (_, wait) in &self.room_waits {
            let changes = self.get(wait.scope).map(|scope| scope.changes_of_children);
            if changes == Some(wait.changes_of_children) && self.get(wait.waiter).is_some() {
                any_child
                    .entry(wait.scope)
                    .or_default()
                    .for_room
                    .push(wait.waiter);
                waits[wait.waiter.key] += 1;
            }
        }

        let keys = self.nodes.iter().map(|(key, _)| key);
        let mut can_happen = Vec::from_iter(keys.filter(|&key| waits[key] == 0));
        while let Some(key) = can_happen.pop() {
            let node = &self.nodes[key];
            let scope = scope_of_child(node).and_then(|scope| any_child.get_mut(&scope));
            let served = scope.into_iter().flat_map(|scope| scope.served_by(node));
            let waiters = self.all_waiters(node).map(|(waiter, _)| waiter);
            for waiter in waiters.chain(served.flat_map(std::mem::take)) {
                waits[waiter.key] -= 1;
                if waits[waiter.key] == 0 {
                    can_happen.push(waiter.key);
                }
            }
        }

        let mut obstacles = vec![None; waits.len()];
        for (key, node) in self.nodes.iter().filter(|&(key, _)| waits[key] > 0) {
            let scope = scope_of_child(node).and_then(|scope| any_child.get_mut(&scope));
            let served = scope.into_iter().flat_map(|scope| scope.served_by(node));
            let served = served
                .flat_map(std::mem::take)
                .map(|waiter| (waiter, false));
            for (waiter, is_awaited) in self.all_waiters(node).chain(served) {
                if is_awaited || obstacles[waiter.key].is_none() {
                    obstacles[waiter.key] = Some(Obstacle { key, is_awaited });
                }
            }
        }
        obstacles
    }

    /// Those that wait for `node`, and whether by an await.
    fn all_waiters<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = (NodeId, bool)> {
        let is_over = (node.completion.as_ref()).is_some_and(|end| end.has_reached(Stage::Done));
        let awaits = node.awaits.values().filter(move |wait| {
            !is_over
                && wait.since_round + ROUNDS_OF_AN_AWAIT <= self.round
                && self.get(wait.waiter).is_some()
        });
        let by_structure = self.waiters(node).map(|waiter| (waiter.id, false));
        by_structure.chain(awaits.map(|wait| (wait.waiter, true)))
    }
}
