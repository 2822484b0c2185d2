//! Failure and cancellation.

use std::collections::VecDeque;

use super::graph::{Failure, TaskGraph};
use super::node::{Kind, Node, NodeId, Phase};
use super::worklist::Worklist;
use crate::error::Error;
use crate::scope::stop::StopReason;

impl Node {
    pub(super) fn withdraw(&self) {
        if let (Phase::Queued(work), _) | (Phase::Running, Some(work)) =
            (&self.phase, &self.completion)
        {
            work.abort();
        }
    }

    /// Makes a device child's poison name `cause`, the failure for which it is withdrawn.
    fn note_cause(&self, cause: Option<&Error>) {
        if let (Phase::Queued(work), _) | (_, Some(work)) = (&self.phase, &self.completion)
            && let Some(cause) = cause.filter(|_| self.kind.is_device())
        {
            work.withdraw_for(cause);
        }
    }

    fn fail(&mut self, error: &Error) {
        if self.outcome.is_ok() {
            self.outcome = Err(error.clone());
        }
    }
}

impl TaskGraph {
    /// The failure, as an error of the library's.
    pub(in crate::scope) fn library_failure(&self) -> Option<Error> {
        Some(match self.failure.as_ref()? {
            Failure::Library(error) => error.clone(),
            Failure::User(_) | Failure::Panic(_) => Error::ChildFailed,
        })
    }

    /// Whether `id` is shielded, and is still running after its scope's result was decided.
    pub(in crate::scope) fn has_outlived_its_scope(&self, id: NodeId) -> bool {
        self.get(id).is_some_and(|node| {
            let is_decided = node.is_failure_ignored || self.failure.is_some();
            node.is_shielded && !node.is_cancelled && is_decided
        })
    }

    /// Fails `id` and, unless its failure is ignored, the whole graph. If it is the first failure,
    /// the outermost scope will return `cause` if there is one, and `error` otherwise.
    pub(in crate::scope) fn fail(
        &mut self,
        id: NodeId,
        error: Error,
        cause: &mut Option<Failure>,
        work: &mut Worklist,
    ) {
        let Some(node) = self.get_mut(id) else {
            return;
        };
        node.fail(&error);
        let (mut around, is_failure_ignored) = (node.scope(), node.is_failure_ignored);
        if is_failure_ignored || self.failure.is_some() {
            return;
        }
        while let Some(scope) = around {
            let scope = self.node(scope);
            scope.fail(&error);
            around = scope.scope();
        }
        self.failure = Some(cause.take().unwrap_or(Failure::Library(error)));
        if let Some(root) = self.root {
            self.stop_within(root, StopReason::Failure, work);
        }
    }

    /// Fails a node that has not started, and now never will.
    pub(super) fn fail_unstarted(&mut self, id: NodeId, error: Error, work: &mut Worklist) {
        if let Some(scope) = self.node(id).scope() {
            self.scope_node(scope).permit_waiters.remove(&id);
        }
        self.leave_externals(id);
        self.push_ready(id, work);
        self.fail(id, error, &mut None, work);
    }

    /// Cancels `id` and everything in it. That fails the graph only if `id` is the root.
    pub(in crate::scope) fn cancel(&mut self, id: NodeId, work: &mut Worklist) {
        let is_over = |node: &Node| matches!(node.phase, Phase::Over);
        if self.get(id).is_none_or(is_over) {
            return;
        }
        if self.root == Some(id) {
            self.failure
                .get_or_insert(Failure::Library(Error::Cancelled));
        }
        self.stop_within(id, StopReason::Cancellation, work);
    }

    pub(in crate::scope) fn cancel_all(&mut self, work: &mut Worklist) {
        if let Some(root) = self.root {
            self.cancel(root, work);
        }
    }

    fn stop_within(&mut self, top: NodeId, reason: StopReason, work: &mut Worklist) {
        // Mark every node before any fails. Otherwise one could fail a dependant whose failure is
        // not yet marked as ignored.
        let (mut all, mut unmarked) = (Vec::new(), VecDeque::from([top]));
        while let Some(id) = unmarked.pop_front() {
            let node = self.node(id);
            if node.is_cancelled {
                continue;
            }
            node.is_failure_ignored |= reason == StopReason::Cancellation;
            if node.is_shielded && id != top {
                continue;
            }
            all.push(id);
            node.is_stopping = true;
            node.is_cancelled = reason == StopReason::Cancellation;
            if let Some(group) = &node.group {
                unmarked.extend(group.members.iter().map(|(_, member)| *member));
            }
        }
        let cause = self
            .library_failure()
            .filter(|_| reason == StopReason::Failure);
        let cause = cause.map(|cause| cause.without_data());
        for &id in &all {
            self.node(id).note_cause(cause.as_ref());
        }
        for id in all {
            let node = self.node(id);
            match (&node.phase, node.kind) {
                (Phase::Over, _) => continue,
                (Phase::Waiting, _) => self.fail_unstarted(id, Error::Cancelled, work),
                (Phase::Ready, _) if node.start.is_some() => node.fail(&Error::Cancelled),
                (_, Kind::Latch) => self.end_latch(id, Err(Error::Cancelled), work),
                (_, kind) => {
                    node.withdraw();
                    // A condition has nothing to clean up, so it never runs on after a failure.
                    let reason = match kind {
                        Kind::Condition => StopReason::Cancellation,
                        _ => reason,
                    };
                    let stop = node.stop.clone().map(|stop| (stop, reason));
                    work.effects.host().stops.extend(stop);
                }
            }
            let node = self.node(id);
            if let Some(group) = &node.group {
                work.effects.close(&group.signals, Error::Cancelled);
                node.fail(&Error::Cancelled);
            }
        }
    }
}
