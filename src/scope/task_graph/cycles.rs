//! Refuses edges that would form a cycle.
//!
//! An edge leads to an older node, so edges alone form no cycle. But a scope waits for members
//! that are newer than itself, and a node that holds a permit keeps others waiting.

use std::collections::HashSet;
use std::iter::successors;

use super::graph::TaskGraph;
use super::node::{Node, NodeId, Phase};
use super::worklist::Worklist;
use crate::error::{Error, Result};

impl TaskGraph {
    /// Makes it safe for a new member of `scope` to come after `earlier`, or refuses.
    pub(super) fn allow_edge(
        &mut self,
        scope: NodeId,
        earlier: NodeId,
        work: &mut Worklist,
    ) -> Result<()> {
        let Some(node) = self.get(earlier).filter(|node| node.may_wait()) else {
            return Ok(());
        };
        let Some(other_scope) = node.scope() else {
            return Err(Error::Cycle);
        };
        let depends_on_scope = node.depends_on_scope;
        let crossed = self.scopes_around_only(scope, other_scope);
        // `earlier` is inside `scope`, which waits for it anyway.
        if crossed.is_empty() {
            return Ok(());
        }
        if depends_on_scope && self.waits_for(earlier, scope) {
            return Err(Error::Cycle);
        }
        // These scopes now wait for something outside them, which may need their permits.
        for scope in crossed {
            self.scope_node(scope).released_permits_for = Some(other_scope);
            self.release_permit(scope, work);
        }
        Ok(())
    }

    /// Fails `awaited` if an ordered scope has it come after `waiter`, which now awaits it.
    pub(in crate::scope) fn check_await(
        &mut self,
        waiter: NodeId,
        awaited: NodeId,
        work: &mut Worklist,
    ) {
        let unstarted = self
            .get(awaited)
            .filter(|node| matches!(node.phase, Phase::Waiting));
        let Some(scope) = unstarted
            .filter(|node| node.kind.is_child())
            .and_then(Node::scope)
        else {
            return;
        };
        if !self.scope_node(scope).is_ordered {
            return;
        }
        let parent = |member: &&Node| self.get(member.scope()?);
        let mut around = successors(self.get(waiter), parent).take_while(|node| node.id > scope);
        let sibling = around.find(|member| member.scope() == Some(scope));
        if sibling.is_some_and(|sibling| sibling.kind.is_child() && sibling.id < awaited) {
            self.fail_unstarted(awaited, Error::Cycle, work);
        }
    }

    /// `one` and the scopes around it, except `target` and the scopes around `target`. The list
    /// ends early at a scope that has already released its permits for `target`.
    fn scopes_around_only(&mut self, mut one: NodeId, target: NodeId) -> Vec<NodeId> {
        let (mut scopes, mut other) = (Vec::new(), target);
        while one != other && self.root != Some(one) {
            let deeper = if self.scope_node(one).depth >= self.scope_node(other).depth {
                scopes.push(one);
                if self.scope_node(one).released_permits_for == Some(target) {
                    break;
                }
                &mut one
            } else {
                &mut other
            };
            let around = self.node(*deeper).scope();
            *deeper = around.expect("the deeper of two scopes is not the root");
        }
        scopes
    }

    /// Whether `waiter` waits for `scope`. The search starts at `scope`, since few things wait for
    /// a scope that is still growing.
    fn waits_for(&self, waiter: NodeId, scope: NodeId) -> bool {
        let (mut seen, mut frontier) = (HashSet::from([scope]), vec![scope]);
        while let Some(id) = frontier.pop() {
            if id == waiter {
                return true;
            }
            if let Some(node) = self.get(id) {
                let waiters = node.dependants().chain(node.scope());
                frontier.extend(waiters.filter(|&waiter| seen.insert(waiter)));
            }
        }
        false
    }
}
