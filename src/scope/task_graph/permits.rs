//! The permits of a scope that has a limit. A CPU child needs one in order to run.
//!
//! A child that adds subtasks and awaits them would deadlock if children like it held every
//! permit. So once it has waited, it lends its own permit to its subtasks, one at a time.

use super::graph::TaskGraph;
use super::node::{NodeId, Subtasks};
use super::worklist::Worklist;
use crate::runtime::waits::PermitState;

impl TaskGraph {
    /// Whether `scope` has room for one more child, added by the code of `asker`.
    pub(in crate::scope) fn has_room(&self, scope: NodeId, asker: Option<NodeId>) -> bool {
        let group = self.get(scope).and_then(|node| node.group.as_ref());
        let sibling = asker.and_then(|asker| self.get(asker));
        let sibling = sibling.filter(|sibling| sibling.scope() == Some(scope));
        group.is_none_or(|group| group.limit.is_none_or(|limit| group.children < limit))
            || sibling.is_some_and(|s| s.subtasks.as_ref().is_none_or(|h| h.unfinished == 0))
    }

    /// Notes that `creator` has added the child `id`.
    pub(super) fn note_creator(&mut self, id: NodeId, creator: NodeId) {
        let scope = self.node(id).scope();
        if let Some(subtasks) = self.subtasks_of(scope, creator) {
            subtasks.unfinished += 1;
            self.node(id).creator = Some(creator);
        }
    }

    /// Notes that the running node `id` waits for something in this graph.
    pub(in crate::scope) fn note_waiting(&mut self, id: NodeId, work: &mut Worklist) {
        let scope = self.get(id).and_then(|node| node.scope());
        if let Some(subtasks) = self.subtasks_of(scope, id) {
            subtasks.is_lending = true;
            self.lend_permit(id, work);
        }
    }

    /// `member`'s subtasks, if it is still in `scope` and that scope has a limit.
    fn subtasks_of(&mut self, scope: Option<NodeId>, member: NodeId) -> Option<&mut Subtasks> {
        self.scope_node(scope?).limit?;
        let member = self.get_mut(member).filter(|m| m.scope() == scope)?;
        Some(member.subtasks.get_or_insert_default())
    }

    /// Starts `id`, whose edges are all resolved, or makes it wait for one of `scope`'s permits.
    pub(super) fn acquire_permit(&mut self, id: NodeId, scope: NodeId, work: &mut Worklist) {
        let group = self.scope_node(scope);
        if group.limit.is_none_or(|limit| group.permits_taken < limit) {
            group.permits_taken += 1;
            self.node(id).has_permit = true;
            return self.start_on_host(id, work);
        }
        group.permit_waiters.insert(id);
        if let Some(creator) = self.node(id).creator
            && let Some(subtasks) = self.subtasks_of(Some(scope), creator)
        {
            subtasks.waiters.push_back(id);
            self.lend_permit(creator, work);
        }
        if self.scope_node(scope).permit_waiters.contains(&id) {
            self.set_permit_state(id, PermitState::Waiting);
        }
    }

    fn lend_permit(&mut self, lender: NodeId, work: &mut Worklist) {
        let Some(scope) = self.node(lender).scope() else {
            return;
        };
        while let Some(subtasks) = self.subtasks_of(Some(scope), lender)
            && subtasks.is_lending
            && subtasks.borrower.is_none()
            && let Some(next) = subtasks.waiters.pop_front()
        {
            if self.scope_node(scope).permit_waiters.remove(&next) {
                self.node(lender).subtasks.get_or_insert_default().borrower = Some(next);
                self.start_on_host(next, work);
            }
        }
    }

    /// Passes `id`'s permit, if it has one, to the next child that waits.
    pub(super) fn release_permit(&mut self, id: NodeId, work: &mut Worklist) {
        let node = self.node(id);
        let (Some(scope), creator) = (node.scope(), node.creator) else {
            return;
        };
        if std::mem::take(&mut node.has_permit) {
            let group = self.scope_node(scope);
            group.permits_taken -= 1;
            if let Some(next) = group.permit_waiters.pop_first() {
                self.acquire_permit(next, scope, work);
            }
        } else if let Some(creator) = creator
            && let Some(subtasks) = self.subtasks_of(Some(scope), creator)
            && subtasks
                .borrower
                .take_if(|borrower| *borrower == id)
                .is_some()
        {
            self.lend_permit(creator, work);
        }
    }

    /// Notes that the child `id` is about to leave its scope.
    pub(super) fn note_leaving(&mut self, id: NodeId, work: &mut Worklist) {
        self.release_permit(id, work);
        let node = self.node(id);
        if let (Some(scope), Some(creator)) = (node.scope(), node.creator)
            && let Some(subtasks) = self.subtasks_of(Some(scope), creator)
        {
            subtasks.unfinished -= 1;
            if subtasks.unfinished == 0 {
                let signals = self.scope_node(scope).signals.clone();
                work.effects.host().room_for_subtasks.push(signals);
            }
        }
    }
}
