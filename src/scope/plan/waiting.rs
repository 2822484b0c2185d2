//! Keeps the process's [wait graph](crate::runtime::waits) in step with the plan.

use std::sync::Arc;

use super::{Agenda, Id, Kind, Phase, Plan, resolve};
use crate::completion::Completion;
use crate::error::Error;
use crate::runtime::waits::{self, Call, NewMember, Role, RoomWait, Seat};

impl Plan {
    /// Adds a member that has its completion. `after` are the ends that it waits for on the host.
    pub(super) fn add_to_graph(
        &mut self,
        id: Id,
        after: &[Arc<Completion>],
        call: Option<Call>,
        agenda: &mut Agenda,
    ) {
        let vertex = &self.vertices[id.key];
        let Some(completion) = &vertex.completion else {
            return;
        };
        let scope = vertex.scope().map(|scope| &self.vertices[scope.key]);
        let role = match vertex.kind {
            Kind::Latch => Role::Latch,
            _ if scope.is_none() => Role::OutermostScope,
            kind if kind.is_child() => Role::Child,
            _ => Role::Condition,
        };
        let tree = self.tree.clone();
        let on_cycle = Arc::new(move || {
            if let Some(tree) = tree.upgrade() {
                tree.change(|plan, agenda| plan.break_cycle(id, agenda));
            }
        });
        let member = NewMember {
            completion,
            role,
            scope: scope.and_then(|scope| scope.completion.as_deref()),
            after,
            call,
            on_cycle,
        };
        waits::add_member(member, &mut agenda.effects.waits);
    }

    /// Whether a device child that has no stated edge left follows no reservation either. If it
    /// does, it waits for its turn as for one more edge.
    pub(super) fn take_turn(&mut self, id: Id) -> bool {
        let Some(completion) = &self.vertices[id.key].completion else {
            return true;
        };
        let has_turn = waits::take_turn(completion, || {
            let tree = self.tree.clone();
            Box::new(move || {
                if let Some(tree) = tree.upgrade() {
                    tree.change(|plan, agenda| plan.satisfy(id, Ok(()), agenda));
                }
            })
        });
        self.vertex(id).waits += usize::from(!has_turn);
        has_turn
    }

    pub(super) fn note_seat(&mut self, id: Id, seat: Seat) {
        if let Some(completion) = &self.vertex(id).completion {
            waits::set_seat(completion, seat);
        }
    }

    pub(super) fn leave_graph(&mut self, id: Id, agenda: &mut Agenda) {
        if let Some(completion) = &self.vertex(id).completion {
            waits::end(completion, &mut agenda.effects.waits);
        }
    }

    /// Notes that the running code waits for room in `scope`, until the result is dropped.
    pub(in crate::scope) fn wait_for_room(&self, scope: Id) -> Option<RoomWait> {
        let scope = self.get(scope)?;
        let (end, group) = (scope.completion.as_ref()?, scope.group.as_ref()?);
        Some(RoomWait::begin(end, group.children))
    }

    /// Fails a member that waits for itself.
    fn break_cycle(&mut self, id: Id, agenda: &mut Agenda) {
        let Some(vertex) = self.get(id) else { return };
        match (&vertex.phase, vertex.completion.clone()) {
            (Phase::Waiting, _) => self.doom(id, Error::Cycle, agenda),
            // It may be a closure, which nothing can stop. So those that await it get the error now.
            (Phase::Running | Phase::Draining, Some(end)) if vertex.parent.is_some() => {
                self.blame(id, Error::Cycle, &mut None, agenda);
                resolve(&end, Err(Error::Cycle), &mut agenda.effects);
            }
            _ => {}
        }
    }
}
