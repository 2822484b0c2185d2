//! The state of one tree of scopes: who waits for whom, and what may start.
//!
//! It changes under one lock and runs no foreign code. Whatever must be done about a change goes
//! on the changing thread's [`Agenda`], and nothing recurses, so graphs may be any size or depth.
//!
//! A vertex that has been queued or is over stays *unsettled* until its agenda has queued every
//! device child that this lets go. Its handle resolves only then, and children that are stated
//! after it meanwhile join that agenda. So children that one event releases reach their buffers in
//! the order of the calls, and before any call of a task that has awaited the event.

mod admit;
mod agenda;
mod cycles;
mod halt;
mod outside;
mod review;
mod seats;
mod vertex;
mod waiting;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Instant;

use slab::Slab;

pub(super) use admit::{Admitted, Edge, Newcomer, Prepared};
pub(super) use agenda::{Agenda, Effects};
pub(super) use halt::Failure;
pub(super) use vertex::{Group, Id, Kind, Queued, Signals, Start};
use vertex::{Phase, Vertex};

use crate::completion::{Completion, Stage};
use crate::error::{Error, Result};
use crate::runtime::waits::Seat;
use crate::scope::tree::Tree;
use crate::stream::After;

#[derive(Default)]
pub(super) struct Plan {
    /// For the wait graph to call back.
    tree: Weak<Tree>,
    vertices: Slab<Vertex>,
    /// Counts vertices and agendas.
    numbers: u64,
    root: Option<Id>,
    failure: Option<Failure>,
    /// By the addresses of the ends that they stand in for.
    stand_ins: HashMap<usize, Id>,
    to_review: Vec<Id>,
    /// Some scope's body has returned with a latch shut. Until then nothing counts as held, since
    /// each latch that came and went would cost a visit to all that waits behind it.
    seeks_lost_latches: bool,
    /// Unsettled vertices that have gained a dependant.
    late: Vec<Id>,
}

/// A member whose turn has come, with the operations to follow or the reason not to run.
pub(super) struct Due {
    pub id: Id,
    pub start: Start,
    pub verdict: Result<After>,
}

impl Plan {
    pub(super) fn of(tree: Weak<Tree>) -> Self {
        Self {
            tree,
            ..Self::default()
        }
    }

    fn get(&self, id: Id) -> Option<&Vertex> {
        self.vertices.get(id.key).filter(|vertex| vertex.id == id)
    }

    fn get_mut(&mut self, id: Id) -> Option<&mut Vertex> {
        let vertex = self.vertices.get_mut(id.key);
        vertex.filter(|vertex| vertex.id == id)
    }

    /// For a vertex that is known to be there.
    fn vertex(&mut self, id: Id) -> &mut Vertex {
        self.get_mut(id).expect("a vertex stays until it settles")
    }

    fn group(&mut self, scope: Id) -> &mut Group {
        let group = self.vertex(scope).group.as_mut();
        group.expect("only scopes have members")
    }

    fn next_number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }

    /// Whether `id` may yet have to wait for something that has not started.
    pub(super) fn may_wait(&self, id: Id) -> bool {
        self.get(id).is_some_and(Vertex::may_wait)
    }

    /// Carries changes through, until a member is due or the agenda has settled.
    pub(super) fn advance(&mut self, agenda: &mut Agenda) -> Option<Due> {
        loop {
            self.review_all(agenda);
            if let Some(Reverse(id)) = agenda.due.pop() {
                let vertex = self.vertex(id);
                let after = std::mem::take(&mut vertex.after);
                return Some(Due {
                    id,
                    start: vertex.start.take().expect("a member is due only once"),
                    verdict: vertex.outcome.clone().map(|()| after),
                });
            }
            if agenda.unsettled.is_empty() {
                return None;
            }
            let vertices = &self.vertices;
            let is_ours = |id: &mut Id| vertices[id.key].settler == agenda.number;
            let late: Vec<Id> = self.late.extract_if(.., is_ours).collect();
            if late.is_empty() {
                for id in std::mem::take(&mut agenda.unsettled) {
                    self.settle(id, agenda);
                }
            }
            late.into_iter().for_each(|id| self.release(id, agenda));
        }
    }

    /// Notes that one of `id`'s edges is resolved.
    fn satisfy(&mut self, id: Id, result: Result<()>, agenda: &mut Agenda) {
        let Some(vertex) = self.get_mut(id) else {
            return;
        };
        if !matches!(vertex.phase, Phase::Waiting) {
            return;
        }
        vertex.waits -= 1;
        match result {
            Err(error) => self.doom(id, error, agenda),
            Ok(()) if vertex.waits == 0 => self.let_go(id, agenda),
            Ok(()) => {}
        }
    }

    /// Starts a member that has no edge left to wait for, or has it wait for a seat.
    fn let_go(&mut self, id: Id, agenda: &mut Agenda) {
        let vertex = self.vertex(id);
        if vertex.kind.is_device() {
            if self.take_turn(id) {
                self.make_due(id, agenda);
            }
            return;
        }
        match (vertex.kind, vertex.scope()) {
            (Kind::Host, Some(scope)) => self.seat(id, scope, agenda),
            _ => self.start_on_host(id, agenda),
        }
    }

    fn start_on_host(&mut self, id: Id, agenda: &mut Agenda) {
        self.note_seat(id, Seat::Running);
        let vertex = self.vertex(id);
        vertex.phase = Phase::Running;
        if let Some(timing) = &mut vertex.timing {
            timing.ready = Instant::now();
        }
        if let (Some(start), Some(completion)) = (vertex.start.take(), &vertex.completion) {
            agenda.effects.starts.push((id, completion.clone(), start));
        }
    }

    fn make_due(&mut self, id: Id, agenda: &mut Agenda) {
        self.claim(id, Phase::Due, agenda);
        agenda.due.push(Reverse(id));
    }

    /// Moves `id` on to `phase`, and leaves the rest of that step to `agenda`.
    fn claim(&mut self, id: Id, phase: Phase, agenda: &mut Agenda) {
        let number = match agenda.number {
            Some(number) => number,
            None => *agenda.number.insert(self.next_number()),
        };
        let vertex = self.vertex(id);
        vertex.phase = phase;
        if vertex.settler.replace(number).is_none() {
            agenda.unsettled.push(id);
        }
        self.set_held(id, false);
    }

    /// Notes that a device child that was due is on its stream.
    pub(super) fn queued(&mut self, id: Id, queued: Queued, agenda: &mut Agenda) {
        let vertex = self.vertex(id);
        vertex.phase = Phase::Queued(queued.operation.clone());
        if vertex.is_halted {
            vertex.withdraw();
        }
        agenda.effects.queued.push((id, queued));
        self.leave_graph(id, agenda);
        self.release(id, agenda);
    }

    /// Notes that `id`'s own work is over. A scope then still waits for its members.
    pub(super) fn finish(&mut self, id: Id, result: Result<()>, agenda: &mut Agenda) {
        if let Err(error) = result {
            self.blame(id, error, &mut None, agenda);
        }
        let vertex = self.vertex(id);
        let Some(group) = &vertex.group else {
            return self.conclude(id, agenda);
        };
        let members: Vec<Id> = group.members.iter().map(|(_, member)| *member).collect();
        vertex.phase = Phase::Draining;
        members.into_iter().for_each(|m| self.vertex(m).demand());
        self.to_review.push(id);
    }

    /// Ends a latch, unless something else has.
    pub(super) fn open_latch(&mut self, id: Id, result: Result<()>, agenda: &mut Agenda) {
        let is_shut = |latch: &&mut Vertex| matches!(latch.phase, Phase::Running);
        if let Some(latch) = self.get_mut(id).filter(is_shut) {
            latch.outcome = result;
            if let Some(scope) = latch.scope() {
                self.group(scope).latches.remove(&id);
            }
            self.conclude(id, agenda);
        }
    }

    pub(super) fn note_start(&mut self, id: Id, started: Instant) {
        if let Some(timing) = &mut self.vertex(id).timing {
            timing.started = started;
        }
    }

    fn conclude(&mut self, id: Id, agenda: &mut Agenda) {
        self.claim(id, Phase::Over, agenda);
        // A child on the host stays until it has given up its seat, or its line would seem stuck.
        if self.vertex(id).kind != Kind::Host {
            self.leave_graph(id, agenda);
        }
        if let Some(timing) = &mut self.vertex(id).timing {
            timing.ended = Instant::now();
        }
        self.release(id, agenda);
    }

    /// Resolves the edges that `id`'s phase allows.
    fn release(&mut self, id: Id, agenda: &mut Agenda) {
        let vertex = self.vertex(id);
        let (mut dependants, outcome) = (Vec::new(), vertex.outcome.clone());
        let operation = match &vertex.phase {
            Phase::Queued(operation) => Some(operation.clone()),
            Phase::Over => {
                dependants = std::mem::take(&mut vertex.until_over);
                None
            }
            _ => return,
        };
        dependants.append(&mut vertex.until_queued);
        for dependant in dependants {
            if let Some(vertex) = self.get_mut(dependant) {
                vertex.after.extend(operation.clone());
                self.satisfy(dependant, outcome.clone(), agenda);
            }
        }
    }

    fn settle(&mut self, id: Id, agenda: &mut Agenda) {
        let vertex = self.vertex(id);
        vertex.settler = None;
        if matches!(vertex.phase, Phase::Over) {
            return self.remove(id, agenda);
        }
        // An end that nobody needs at once is noticed late, which spares the reactor.
        let is_needed = vertex.completion.is_some() || !vertex.until_over.is_empty();
        let scope = vertex.scope().map(|scope| &*self.vertex(scope));
        let is_pressed = |scope: &Vertex| {
            matches!(scope.phase, Phase::Draining)
                || (scope.group.as_ref()).is_some_and(|group| group.limit.is_some())
        };
        if is_needed || scope.is_some_and(is_pressed) {
            self.vertex(id).demand();
        }
    }

    fn remove(&mut self, id: Id, agenda: &mut Agenda) {
        self.note_leaving(id, agenda);
        self.leave_graph(id, agenda);
        let vertex = self.vertices.remove(id.key);
        let effects = &mut agenda.effects;
        effects.unused_stops.extend(vertex.stop);
        if let Some(stand_in) = vertex.stand_in {
            self.stand_ins.remove(&stand_in.address);
            effects.crossings.extend(stand_in.crossing);
        }
        if let Some(group) = vertex.group {
            close(&group.signals, Error::ScopeEnded, effects);
        }
        if let Some(completion) = &vertex.completion {
            if let Some(timing) = vertex.timing {
                completion.set_timing(*timing);
            }
            resolve(completion, vertex.outcome.clone(), effects);
        }
        let Some((scope, key)) = vertex.parent else {
            return;
        };
        let group = self.group(scope);
        group.members.remove(key);
        group.conditions.remove(&id);
        group.children -= usize::from(vertex.kind.is_child());
        if let Some((_, outcome)) = group.newest.as_mut().filter(|(newest, _)| *newest == id) {
            *outcome = vertex.outcome;
        }
        if group.limit.is_some_and(|limit| group.children < limit) {
            effects.changed.push(group.signals.clone());
        }
        self.to_review.push(scope);
    }
}

/// Under the plan's lock, so that a vertex is never gone before its completion says why.
fn resolve(completion: &Completion, outcome: Result<()>, effects: &mut Effects) {
    if let Err(error) = outcome {
        completion.fail(error);
    }
    completion.advance(Stage::Done, &mut effects.wakeups);
}

fn close(signals: &Arc<Signals>, reason: Error, effects: &mut Effects) {
    resolve(&signals.closed, Err(reason), effects);
    effects.changed.push(signals.clone());
}
