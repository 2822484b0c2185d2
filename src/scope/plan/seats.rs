//! A limited scope's seats, which its CPU children need in order to run.
//!
//! A child that adds helpers and awaits them would wait for ever if all seats were taken by its
//! like. So once it has waited, its helpers take turns on its own seat.

use std::collections::VecDeque;

use super::{Agenda, Id, Plan};
use crate::runtime::waits::Seat;

/// The children that one child has added to its own, limited, scope.
#[derive(Default)]
pub(super) struct Helpers {
    unfinished: usize,
    /// Some may have left the line since.
    in_line: VecDeque<Id>,
    guest: Option<Id>,
    is_lending: bool,
}

impl Plan {
    /// Whether `scope` has room for a child, which the member `asker` would add.
    pub(in crate::scope) fn has_room(&self, scope: Id, asker: Option<Id>) -> bool {
        let group = self.get(scope).and_then(|vertex| vertex.group.as_ref());
        let sibling = asker.and_then(|asker| self.get(asker));
        let sibling = sibling.filter(|sibling| sibling.scope() == Some(scope));
        group.is_none_or(|group| group.limit.is_none_or(|limit| group.children < limit))
            || sibling.is_some_and(|s| s.helpers.as_ref().is_none_or(|h| h.unfinished == 0))
    }

    /// Notes that `creator` has added the child `id`.
    pub(super) fn note_creator(&mut self, id: Id, creator: Id) {
        let scope = self.vertex(id).scope();
        if let Some(helpers) = self.helpers_in(scope, creator) {
            helpers.unfinished += 1;
            self.vertex(id).creator = Some(creator);
        }
    }

    /// Notes that the running member `id` waits for something of the tree's.
    pub(in crate::scope) fn note_waiting(&mut self, id: Id, agenda: &mut Agenda) {
        let scope = self.get(id).and_then(|vertex| vertex.scope());
        if let Some(helpers) = self.helpers_in(scope, id) {
            helpers.is_lending = true;
            self.lend_seat(id, agenda);
        }
    }

    /// `member`'s helpers, if it is still in `scope` and that has a limit.
    fn helpers_in(&mut self, scope: Option<Id>, member: Id) -> Option<&mut Helpers> {
        self.group(scope?).limit?;
        let member = self.get_mut(member).filter(|m| m.scope() == scope)?;
        Some(member.helpers.get_or_insert_default())
    }

    /// Starts `id`, a child of `scope` with no edge left to wait for, or puts it in line.
    pub(super) fn seat(&mut self, id: Id, scope: Id, agenda: &mut Agenda) {
        let group = self.group(scope);
        if group.limit.is_none_or(|limit| group.seated < limit) {
            group.seated += 1;
            self.vertex(id).has_seat = true;
            return self.start_on_host(id, agenda);
        }
        group.line.insert(id);
        if let Some(creator) = self.vertex(id).creator
            && let Some(helpers) = self.helpers_in(Some(scope), creator)
        {
            helpers.in_line.push_back(id);
            self.lend_seat(creator, agenda);
        }
        if self.group(scope).line.contains(&id) {
            self.note_seat(id, Seat::InLine);
        }
    }

    fn lend_seat(&mut self, lender: Id, agenda: &mut Agenda) {
        let Some(scope) = self.vertex(lender).scope() else {
            return;
        };
        while let Some(helpers) = self.helpers_in(Some(scope), lender)
            && helpers.is_lending
            && helpers.guest.is_none()
            && let Some(next) = helpers.in_line.pop_front()
        {
            if self.group(scope).line.remove(&next) {
                self.vertex(lender).helpers.get_or_insert_default().guest = Some(next);
                self.start_on_host(next, agenda);
            }
        }
    }

    /// Gives `id`'s seat, if it has one, to whoever is next.
    pub(super) fn unseat(&mut self, id: Id, agenda: &mut Agenda) {
        let vertex = self.vertex(id);
        let (Some(scope), creator) = (vertex.scope(), vertex.creator) else {
            return;
        };
        if std::mem::take(&mut vertex.has_seat) {
            let group = self.group(scope);
            group.seated -= 1;
            if let Some(next) = group.line.pop_first() {
                self.seat(next, scope, agenda);
            }
        } else if let Some(creator) = creator
            && let Some(helpers) = self.helpers_in(Some(scope), creator)
            && helpers.guest.take_if(|guest| *guest == id).is_some()
        {
            self.lend_seat(creator, agenda);
        }
    }

    /// Notes that the child `id` is about to leave its scope.
    pub(super) fn note_leaving(&mut self, id: Id, agenda: &mut Agenda) {
        self.unseat(id, agenda);
        let vertex = self.vertex(id);
        if let (Some(scope), Some(creator)) = (vertex.scope(), vertex.creator)
            && let Some(helpers) = self.helpers_in(Some(scope), creator)
        {
            helpers.unfinished -= 1;
            if helpers.unfinished == 0 {
                let signals = self.group(scope).signals.clone();
                agenda.effects.room_for_helpers.push(signals);
            }
        }
    }
}
