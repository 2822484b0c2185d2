//! Adding a member, with its edges.

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::{Agenda, Group, Id, Kind, Phase, Plan, Start, Vertex};
use crate::completion::{Completion, Stage, Timing};
use crate::error::{Error, Result};
use crate::runtime::waits::Call;
use crate::scope::crossing::Crossing;
use crate::scope::stop::Stop;
use crate::stream::After;

pub(in crate::scope) struct Newcomer {
    pub kind: Kind,
    pub group: Option<Box<Group>>,
    pub stop: Option<Arc<Stop>>,
    pub is_shielded: bool,
    /// When the call was made, if the plan is to time it.
    pub queued: Option<Instant>,
    /// The member whose code makes the call.
    pub creator: Option<Id>,
}

impl Newcomer {
    pub(in crate::scope) fn new(kind: Kind) -> Self {
        Self {
            kind,
            group: None,
            stop: None,
            is_shielded: false,
            queued: None,
            creator: None,
        }
    }
}

/// What a member needs unless it goes straight to a stream.
pub(in crate::scope) struct Prepared {
    pub completion: Arc<Completion>,
    pub start: Option<Start>,
    /// What a device child reserves meanwhile.
    pub call: Option<Call>,
}

impl Prepared {
    pub(in crate::scope) fn on_host(completion: &Arc<Completion>, start: Option<Start>) -> Self {
        Self {
            completion: completion.clone(),
            start,
            call: None,
        }
    }
}

/// Something to come after.
pub(in crate::scope) struct Edge<'a> {
    pub completion: &'a Arc<Completion>,
    /// Present if it is, or was, a member of this tree.
    pub member: Option<Id>,
    /// Present if it is a member of another tree, and may wait there.
    pub crossing: Option<Crossing>,
}

pub(in crate::scope) struct Admitted {
    pub id: Id,
    /// Present for a device child that the caller must queue now, and report as queued.
    pub after: Option<After>,
    /// New stand-ins, whose ends the caller must watch, each with the index of its edge.
    pub outside: Vec<(Id, usize)>,
}

impl Plan {
    /// Adds a member to `scope`, or the root. `prepare` is called unless it is refused, or is a
    /// device child that can be queued at once. One cannot if `is_contested` says that some of its
    /// memory is reserved, which the end of one of its edges may only just have done.
    pub(in crate::scope) fn admit(
        &mut self,
        scope: Option<Id>,
        newcomer: Newcomer,
        edges: &mut [Edge<'_>],
        prepare: impl FnOnce() -> Prepared,
        is_contested: impl FnOnce() -> bool,
        agenda: &mut Agenda,
    ) -> Result<Admitted> {
        if let Some(scope) = scope {
            self.check_open(scope)?;
            for member in edges.iter().filter_map(|edge| edge.member) {
                self.allow_edge(scope, member, agenda)?;
            }
        }
        let (kind, creator) = (newcomer.kind, newcomer.creator);
        let id = self.insert(scope, newcomer);
        if scope.is_none() {
            self.root = Some(id);
        }
        if let Some(creator) = creator.filter(|_| kind.is_child()) {
            self.note_creator(id, creator);
        }
        let mut held = SmallVec::<[Arc<Completion>; 2]>::new();
        let mut verdict = self.follow_newest(id, &mut held);
        let mut outside = Vec::new();
        for (index, edge) in edges.iter_mut().enumerate() {
            let completion = edge.completion;
            let is_held = completion.is_held();
            held.extend(is_held.then(|| completion.clone()));
            if (edge.member).is_some_and(|member| self.follow_member(id, member)) {
                continue;
            }
            let is_on_device = kind.is_device() && completion.place.is_some() && !is_held;
            // An end that has come may still be letting earlier children go.
            if let Some(stand_in) = self.stand_in_for(completion).filter(|_| !is_on_device) {
                self.follow_stand_in(id, stand_in, &mut edge.crossing);
            } else if completion.has_reached(Stage::Done) {
                verdict = verdict.and(completion.result());
            } else if is_on_device {
                self.vertex(id).after.push(completion.clone());
            } else {
                let stand_in = self.add_stand_in(completion);
                self.follow_stand_in(id, stand_in, &mut edge.crossing);
                outside.push((stand_in, index));
            }
        }

        let vertex = self.vertex(id);
        let mut after = None;
        if kind.is_device() && vertex.waits == 0 && verdict.is_ok() && !is_contested() {
            after = Some(std::mem::take(&mut vertex.after));
            self.claim(id, Phase::Due, agenda);
        } else {
            let prepared = prepare();
            (vertex.completion, vertex.start) = (Some(prepared.completion), prepared.start);
            self.add_to_graph(id, &held, prepared.call, agenda);
            match verdict {
                Err(error) => self.doom(id, error, agenda),
                Ok(()) if self.vertex(id).waits == 0 => self.let_go(id, agenda),
                Ok(()) => {}
            }
            self.to_review.push(id);
        }
        let is_draining = |scope: &Id| matches!(self.vertices[scope.key].phase, Phase::Draining);
        self.to_review.extend(scope.filter(is_draining));
        Ok(Admitted { id, after, outside })
    }

    fn check_open(&self, scope: Id) -> Result<()> {
        match self.get(scope) {
            Some(scope) if scope.is_halted => Err(Error::Cancelled),
            Some(scope) if !matches!(scope.phase, Phase::Over) => Ok(()),
            _ => Err(Error::ScopeEnded),
        }
    }

    pub(super) fn insert(&mut self, scope: Option<Id>, newcomer: Newcomer) -> Id {
        let id = Id {
            number: self.next_number(),
            key: self.vertices.vacant_key(),
        };
        let mut vertex = Vertex::new(id, newcomer.kind);
        (vertex.group, vertex.stop) = (newcomer.group, newcomer.stop);
        vertex.is_shielded = newcomer.is_shielded;
        vertex.needs_a_scope = vertex.group.is_some();
        vertex.timing = newcomer.queued.map(Timing::queued_at).map(Box::new);
        if let Some(scope) = scope {
            let group = self.group(scope);
            vertex.parent = Some((scope, group.members.insert(id)));
            group.children += usize::from(vertex.kind.is_child());
            match vertex.kind {
                Kind::Latch => _ = group.latches.insert(id),
                Kind::Condition => _ = group.conditions.insert(id),
                Kind::Device | Kind::Host => {}
            }
            if let Some(nested) = &mut vertex.group {
                nested.depth = group.depth + 1;
            }
        }
        self.vertices.insert(vertex);
        id
    }

    /// Puts a child of an ordered scope after the one before, which joins `held` if it is. Returns
    /// that one's known failure.
    fn follow_newest(&mut self, id: Id, held: &mut impl Extend<Arc<Completion>>) -> Result<()> {
        let vertex = self.vertex(id);
        let Some(scope) = vertex.scope().filter(|_| vertex.kind.is_child()) else {
            return Ok(());
        };
        let group = self.group(scope);
        if group.is_ordered
            && let Some((previous, outcome)) = group.newest.replace((id, Ok(())))
        {
            if !self.follow_member(id, previous) {
                return outcome;
            }
            let end = self.vertex(previous).completion.as_ref();
            held.extend(end.filter(|end| end.is_held()).cloned());
        }
        Ok(())
    }

    /// Puts `id` after `earlier`. Returns false if that one is gone.
    pub(super) fn follow_member(&mut self, id: Id, earlier: Id) -> bool {
        let is_device = self.vertex(id).kind.is_device();
        let Some(vertex) = self.get_mut(earlier) else {
            return false;
        };
        let (is_held, is_unsettled) = (vertex.is_held, vertex.settler.is_some());
        let needs_a_scope = vertex.needs_a_scope && vertex.may_wait();
        match &vertex.phase {
            Phase::Queued(operation) if is_device && !is_unsettled => {
                let operation = operation.clone();
                self.vertex(id).after.push(operation);
                return true;
            }
            _ if is_device && vertex.kind.is_device() => vertex.until_queued.push(id),
            _ => {
                vertex.until_over.push(id);
                vertex.demand();
            }
        }
        if is_unsettled {
            self.late.push(earlier);
        }
        let vertex = self.vertex(id);
        vertex.waits += 1;
        vertex.needs_a_scope |= needs_a_scope;
        vertex.held_by += usize::from(is_held);
        true
    }
}
