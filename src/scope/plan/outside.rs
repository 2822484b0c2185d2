//! Edges to ends that are not this tree's.
//!
//! Each such end has one vertex, in no scope, that stands in for it. So the children that it lets
//! go do so on one agenda, in the order of their calls.

use std::sync::Arc;

use super::{Agenda, Id, Kind, Newcomer, Phase, Plan};
use crate::completion::Completion;
use crate::error::Result;
use crate::scope::crossing::Crossing;

pub(super) struct StandIn {
    /// Its key in [`Plan::stand_ins`]. Whoever watches the end keeps the address in use.
    pub address: usize,
    waiters: usize,
    /// Present while a member waits for what another tree has yet to start.
    pub crossing: Option<Crossing>,
}

impl Plan {
    pub(super) fn stand_in_for(&self, end: &Arc<Completion>) -> Option<Id> {
        self.stand_ins.get(&Arc::as_ptr(end).addr()).copied()
    }

    /// The caller must have `end` watched.
    pub(super) fn add_stand_in(&mut self, end: &Arc<Completion>) -> Id {
        let address = Arc::as_ptr(end).addr();
        let id = self.insert(None, Newcomer::new(Kind::Condition));
        let vertex = self.vertex(id);
        (vertex.phase, vertex.is_excused) = (Phase::Running, true);
        vertex.stand_in = Some(Box::new(StandIn {
            address,
            waiters: 0,
            crossing: None,
        }));
        self.stand_ins.insert(address, id);
        id
    }

    /// Puts `id` after a stand-in, which takes `crossing` unless it has one.
    pub(super) fn follow_stand_in(&mut self, id: Id, earlier: Id, crossing: &mut Option<Crossing>) {
        self.follow_member(id, earlier);
        self.vertex(id).stand_ins.push(earlier);
        if let Some(stand_in) = &mut self.vertex(earlier).stand_in {
            stand_in.waiters += 1;
            if stand_in.crossing.is_none() {
                stand_in.crossing = crossing.take();
            }
        }
    }

    /// Notes that `id` no longer waits for anything outside.
    pub(super) fn leave_stand_ins(&mut self, id: Id, agenda: &mut Agenda) {
        for earlier in std::mem::take(&mut self.vertex(id).stand_ins) {
            if let Some(stand_in) = self.get_mut(earlier).and_then(|v| v.stand_in.as_mut()) {
                stand_in.waiters -= 1;
                if stand_in.waiters == 0 {
                    agenda.effects.crossings.extend(stand_in.crossing.take());
                }
            }
        }
    }

    /// Notes that the end that `id` stands in for has come.
    pub(in crate::scope) fn end_stand_in(
        &mut self,
        id: Id,
        result: Result<()>,
        agenda: &mut Agenda,
    ) {
        self.vertex(id).outcome = result;
        self.conclude(id, agenda);
    }
}
