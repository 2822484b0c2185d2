//! The scope that a handle adds children to.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Token;
use super::crossing::Crossing;
use super::outside_end::OutsideEnd;
use super::plan::{Admitted, Edge, Newcomer, Prepared, Queued, Signals};
use super::pool::StreamPool;
use super::token::Member;
use crate::completion::{Op, Value};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::stream::After;

pub(super) struct Home {
    pub scope: Member,
    pub signals: Arc<Signals>,
    pub streams: Arc<StreamPool>,
}

/// How a device child goes straight to a stream.
pub(super) struct AtOnce<'a> {
    /// Whether some of its memory is reserved.
    pub is_contested: &'a dyn Fn() -> bool,
    pub queue: &'a mut dyn FnMut(After) -> Queued,
}

impl Home {
    /// Adds a member, and queues it `at_once` if it is a device child that has nothing to wait for,
    /// or else calls `prepare`, under the plan's lock. A refusal fails the scope.
    pub(super) fn admit(
        &self,
        mut newcomer: Newcomer,
        tokens: &[Token],
        prepare: impl FnOnce() -> Prepared,
        mut at_once: Option<AtOnce<'_>>,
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

        let is_contested = || at_once.as_ref().is_some_and(|child| (child.is_contested)());
        let admitted = session.change_then(
            |plan, agenda| {
                plan.admit(
                    Some(*scope),
                    newcomer,
                    &mut edges,
                    prepare,
                    is_contested,
                    agenda,
                )
            },
            |admitted| !matches!(admitted, Ok(Admitted { after: Some(_), .. })),
        );
        let Admitted { id, after, outside } = admitted.inspect_err(|error| self.fail(error))?;
        if let (Some(after), Some(child)) = (after, &mut at_once) {
            let queued = (child.queue)(after);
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
pub(super) fn refused<T>(device: &Device, error: Error, value: Option<T>) -> Op<T> {
    let is_lost = matches!(error, Error::ScopeEnded | Error::Forked);
    let operation = Op::new(Err(error), Value::Held(value));
    if is_lost {
        operation.refusing_to(&device.0.group.unreported)
    } else {
        operation.reported()
    }
}
