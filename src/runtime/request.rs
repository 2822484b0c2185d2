//! What an operation uses and waits for, gathered before it takes its place.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Access, Hold, Need};
use crate::completion::Completion;
use crate::error::{Error, Result};

#[derive(Default)]
pub(crate) struct Request<'a> {
    pub(super) accesses: SmallVec<[Access<'a>; 4]>,
    pub(super) after: Option<(&'a Arc<Completion>, Need)>,
    pub(super) holds: SmallVec<[Hold; 4]>,
    pub(super) own_other_memory: Option<&'a dyn Fn() -> Hold>,
    /// The numbers of the calls that it is made within, if it comes from a parent's CPU task.
    pub(super) parent_calls: Vec<u64>,
    /// It is let into a full backlog, since it stands for work that was let in before.
    pub ignores_limit: bool,
    /// Its [`Timing`](crate::Timing) is wanted.
    pub is_timed: bool,
}

impl<'a> Request<'a> {
    /// Declares the use of an argument, which may not alias another that changes.
    #[inline]
    pub(crate) fn argument(&mut self, access: Access<'a>) -> Result<()> {
        if self.accesses.iter().any(|a| a.clashes_with(&access)) {
            return Err(Error::Overlap);
        }
        self.accesses.push(access);
        Ok(())
    }

    /// Declares a use that comes with the operation and may overlap its arguments. Call it last.
    #[inline]
    pub(crate) fn implicit(&mut self, access: Access<'a>) {
        self.accesses.push(access);
    }

    pub(crate) fn after(&mut self, operation: &'a Arc<Completion>, need: Need) {
        debug_assert!(self.after.is_none());
        self.after = Some((operation, need));
    }

    #[inline]
    pub(crate) fn hold(&mut self, resource: Hold) {
        self.holds.push(resource);
    }

    /// For memory that it holds and no tracker knows of. `own` is called if it becomes a
    /// [follower](super::follower), and the owners that it returns are kept until it enters the trackers.
    pub(crate) fn owning_while_it_follows<'b>(self, own: &'b dyn Fn() -> Hold) -> Request<'b>
    where
        'a: 'b,
    {
        // A `SmallVec` does not shorten its lifetime by itself.
        let mut accesses = SmallVec::new();
        (self.accesses.into_iter()).for_each(|access| accesses.push(access));
        Request {
            accesses,
            after: self.after,
            holds: self.holds,
            own_other_memory: Some(own),
            parent_calls: self.parent_calls,
            ignores_limit: self.ignores_limit,
            is_timed: self.is_timed,
        }
    }
}
