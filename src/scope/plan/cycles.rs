//! Keeps stated edges from ever waiting in a circle.
//!
//! An edge leads to an older member, so edges alone form no cycle. But a scope waits for members
//! that are newer than itself, and one that has a seat keeps others in line.

use std::collections::HashSet;
use std::iter::successors;

use super::{Agenda, Id, Phase, Plan, Vertex};
use crate::error::{Error, Result};

impl Plan {
    /// Makes it safe for a new member of `scope` to come after `earlier`, or refuses.
    pub(super) fn allow_edge(&mut self, scope: Id, earlier: Id, agenda: &mut Agenda) -> Result<()> {
        let Some(vertex) = self.get(earlier).filter(|vertex| vertex.may_wait()) else {
            return Ok(());
        };
        let Some(other_scope) = vertex.scope() else {
            return Err(Error::Cycle);
        };
        let needs_a_scope = vertex.needs_a_scope;
        let left_behind = self.scopes_around_only(scope, other_scope);
        // `scope` waits for whatever is within it already.
        if left_behind.is_empty() {
            return Ok(());
        }
        if needs_a_scope && self.waits_for(earlier, scope) {
            return Err(Error::Cycle);
        }
        // They now wait for something outside, which may need their seats.
        for scope in left_behind {
            self.group(scope).has_yielded_to = Some(other_scope);
            self.unseat(scope, agenda);
        }
        Ok(())
    }

    /// Fails `awaited` if an ordered scope has it come after `waiter`, which now awaits it.
    pub(in crate::scope) fn check_await(&mut self, waiter: Id, awaited: Id, agenda: &mut Agenda) {
        let unstarted = self
            .get(awaited)
            .filter(|v| matches!(v.phase, Phase::Waiting));
        let Some(scope) = unstarted
            .filter(|v| v.kind.is_child())
            .and_then(Vertex::scope)
        else {
            return;
        };
        if !self.group(scope).is_ordered {
            return;
        }
        let parent = |member: &&Vertex| self.get(member.scope()?);
        let mut around = successors(self.get(waiter), parent).take_while(|v| v.id > scope);
        let sibling = around.find(|member| member.scope() == Some(scope));
        if sibling.is_some_and(|sibling| sibling.kind.is_child() && sibling.id < awaited) {
            self.doom(awaited, Error::Cycle, agenda);
        }
    }

    /// `one` and the scopes around it, without those that are `target` or around that. The list
    /// ends early at one that has yielded to `target` before.
    fn scopes_around_only(&mut self, mut one: Id, target: Id) -> Vec<Id> {
        let (mut scopes, mut other) = (Vec::new(), target);
        while one != other && self.root != Some(one) {
            let deeper = if self.group(one).depth >= self.group(other).depth {
                scopes.push(one);
                if self.group(one).has_yielded_to == Some(target) {
                    break;
                }
                &mut one
            } else {
                &mut other
            };
            let around = self.vertex(*deeper).scope();
            *deeper = around.expect("the deeper of two scopes is not the root");
        }
        scopes
    }

    /// Searches back from `scope`, as few things wait for a scope that is still growing.
    fn waits_for(&self, waiter: Id, scope: Id) -> bool {
        let (mut seen, mut frontier) = (HashSet::from([scope]), vec![scope]);
        while let Some(id) = frontier.pop() {
            if id == waiter {
                return true;
            }
            if let Some(vertex) = self.get(id) {
                let waiters = vertex.dependants().chain(vertex.scope());
                frontier.extend(waiters.filter(|&waiter| seen.insert(waiter)));
            }
        }
        false
    }
}
