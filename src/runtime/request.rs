//! What an operation uses and waits for, gathered before it takes its place.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;

use super::foreign_turn::OnForeignThread;
use super::host_turn::HostWork;
use super::{Access, Family, HostStep, Need};
use crate::completion::Completion;
use crate::error::{Error, Result};

/// Anything that must live until the device is done. Dropping it must be quick.
pub(crate) type Hold = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
pub(crate) struct Request<'a> {
    pub(super) accesses: SmallVec<[Access<'a>; 4]>,
    pub(super) after: Option<(&'a Arc<Completion>, Need)>,
    pub(super) holds: SmallVec<[Hold; 4]>,
    pub(super) own_other_memory: Option<&'a dyn Fn() -> Hold>,
    pub(super) host_work: Option<HostWork>,
    /// That of the CPU task that makes it.
    pub(super) family: Option<&'a Arc<Family>>,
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
    /// [follower](super::follower), and the owners that it returns are kept until its turn.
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
            host_work: self.host_work,
            family: self.family,
            is_timed: self.is_timed,
        }
    }

    /// Makes this an operation of the host's. `start`, which must be quick, is called once
    /// everything before it has finished, and the stream stands still until the turn is over.
    pub(crate) fn on_host(&mut self, start: impl FnOnce(HostStep) + Send + 'static) {
        self.host_work = Some(Box::new(start));
    }

    /// Has the work submitted by a thread of its own, on which it may block or stall.
    pub(crate) fn on_foreign_thread(&mut self) {
        self.host_work = Some(Box::new(OnForeignThread));
    }
}
