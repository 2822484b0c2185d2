//! Ends the scopes that have nothing left to wait for, or nothing but latches.

use super::{Agenda, Id, Kind, Phase, Plan, Vertex};
use crate::error::Error;

impl Plan {
    pub(in crate::scope) fn review_all(&mut self, agenda: &mut Agenda) {
        while let Some(id) = self.to_review.pop() {
            self.review(id, agenda);
        }
    }

    fn review(&mut self, id: Id, agenda: &mut Agenda) {
        self.notice_shut_latches(id);
        self.drop_idle_conditions(id, agenda);
        let Some(vertex) = self.get(id) else { return };
        let is_held = match (&vertex.phase, &vertex.group) {
            (Phase::Waiting, _) => vertex.held_by > 0,
            (Phase::Running, _) => vertex.kind == Kind::Latch && self.seeks_lost_latches,
            (Phase::Draining, Some(group)) if group.members.is_empty() => {
                return self.conclude(id, agenda);
            }
            (Phase::Draining, Some(group)) => {
                // None of these has a seat that another is in line for: see `allow_edge`.
                let is_stuck = group.held == group.members.len();
                if is_stuck && !group.latches.is_empty() {
                    for latch in group.latches.clone() {
                        self.open_latch(latch, Err(Error::Unreleased), agenda);
                    }
                    return;
                }
                is_stuck
            }
            _ => false,
        };
        self.set_held(id, is_held);
    }

    /// Only children come after conditions, so a scope that has none left waits for none.
    fn drop_idle_conditions(&mut self, id: Id, agenda: &mut Agenda) {
        if let Some(scope) = self.get_mut(id)
            && let (Phase::Draining, Some(group)) = (&scope.phase, &mut scope.group)
            && group.children == 0
        {
            for condition in std::mem::take(&mut group.conditions) {
                self.cancel(condition, agenda);
            }
        }
    }

    /// Starts to track what is held, if `id` is the first scope that could be stuck.
    fn notice_shut_latches(&mut self, id: Id) {
        let may_be_stuck = |scope: &Vertex| {
            matches!(scope.phase, Phase::Draining)
                && (scope.group.as_ref()).is_some_and(|group| !group.latches.is_empty())
        };
        if !self.seeks_lost_latches && self.get(id).is_some_and(may_be_stuck) {
            self.seeks_lost_latches = true;
            let latches = self.vertices.iter().filter(|(_, v)| v.kind == Kind::Latch);
            self.to_review.extend(latches.map(|(_, latch)| latch.id));
        }
    }

    pub(super) fn set_held(&mut self, id: Id, is_held: bool) {
        let vertex = self.vertex(id);
        if std::mem::replace(&mut vertex.is_held, is_held) == is_held {
            return;
        }
        let count = |held: &mut usize| *held = if is_held { *held + 1 } else { *held - 1 };
        let (scope, dependants) = (vertex.scope(), Vec::from_iter(vertex.dependants()));
        if let Some(scope) = scope {
            count(&mut self.group(scope).held);
            self.to_review.push(scope);
        }
        for dependant in dependants {
            if let Some(vertex) = self.get_mut(dependant) {
                count(&mut vertex.held_by);
                self.to_review.push(dependant);
            }
        }
    }
}
