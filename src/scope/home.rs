//! The scope that a handle adds children to.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Token;
use super::crossing::Crossing;
use super::outside_end::OutsideEnd;
use super::plan::{Admitted, Edge, Newcomer, Queued, Signals, Start};
use super::pool::StreamPool;
use super::token::Member;
use crate::error::{Error, Result};
use crate::reactor::{Completion, Op, Value};
use crate::stream::After;

pub(super) struct Home {
    pub scope: Member,
    pub signals: Arc<Signals>,
    pub streams: Arc<StreamPool>,
}

impl Home {
    /// Adds a member, and calls `queue_now` if it is a device child that has nothing to wait for,
    /// or else `prepare`, under the plan's lock. A refusal fails the scope.
    pub(super) fn admit(
        &self,
        mut newcomer: Newcomer,
        tokens: &[Token],
        prepare: impl FnOnce() -> (Arc<Completion>, Option<Start>),
        queue_now: Option<&mut dyn FnMut(After) -> Queued>,
    ) -> Result<Member> {
        let Member { tree, id: scope } = &self.scope;
        let mut session = tree.session()?;
        newcomer.creator = tree.current();
        let mut edges = SmallVec::<[Edge<'_>; 4]>::new();
        for token in tokens {
            let is_ours = |member: &&Member| Arc::ptr_eq(&member.tree, tree);
            let member = token.member.as_ref().filter(is_ours).map(|m| m.id);
            let mut crossing = None;
            if let (None, Some(stranger)) = (member, &token.member)
                && stranger.tree.inspect(|plan| plan.may_wait(stranger.id))?
            {
                crossing = Some(Crossing::new(tree, &stranger.tree).inspect_err(|e| self.fail(e))?);
            }
            let completion = token.completion();
            edges.push(Edge {
                completion,
                member,
                crossing,
            });
        }

        let admitted = session.change_then(
            |plan, agenda| plan.admit(Some(*scope), newcomer, &mut edges, prepare, agenda),
            |admitted| !matches!(admitted, Ok(Admitted { after: Some(_), .. })),
        );
        let Admitted { id, after, outside } = admitted.inspect_err(|error| self.fail(error))?;
        if let (Some(after), Some(queue_now)) = (after, queue_now) {
            let queued = queue_now(after);
            session.change(|plan, agenda| plan.queued(id, queued, agenda));
        }
        drop(session);
        for (stand_in, index) in outside {
            OutsideEnd::watch(tree, stand_in, edges[index].completion);
        }
        let tree = tree.clone();
        Ok(Member { tree, id })
    }

    /// Makes a child's refusal the scope's error.
    pub(super) fn fail(&self, error: &Error) {
        let Member { tree, id } = &self.scope;
        if !matches!(error, Error::ScopeEnded) {
            tree.change(|plan, agenda| plan.blame(*id, error.clone(), &mut None, agenda));
        }
    }
}

/// The future of a child that was refused. Unless the scope has ended, that has the error too.
pub(super) fn refused<T>(error: Error, value: Option<T>) -> Op<T> {
    let is_lost = matches!(error, Error::ScopeEnded | Error::Forked);
    let operation = Op::new(Err(error), Value::Held(value));
    if is_lost {
        operation
    } else {
        operation.reported()
    }
}
