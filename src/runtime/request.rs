//! What an operation uses and waits for, gathered before it takes its place.

use std::sync::Arc;

use smallvec::SmallVec;

use super::tracker::{self, Found};
use super::{Access, Hold, Need, ReadSet};
use crate::completion::Completion;
use crate::error::{Error, Result};

#[derive(Default)]
pub(crate) struct Request<'a> {
    pub(super) accesses: SmallVec<[Access<'a>; 6]>,
    /// A bit for each of `accesses` that was [settled](Access::is_settled) when it was declared.
    settled: u64,
    read_set: Option<&'a ReadSet>,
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
        self.check_apart(&access)?;
        self.implicit(access);
        Ok(())
    }

    /// Fails if `access` aliases one that is declared, and either changes the memory.
    #[inline(always)]
    pub(crate) fn check_apart(&self, access: &Access<'_>) -> Result<()> {
        if self.accesses.iter().any(|a| a.clashes_with(access)) {
            return Err(Error::Overlap);
        }
        Ok(())
    }

    /// Declares a use that comes with the operation and may overlap its arguments. Call it last.
    ///
    /// Returns whether it is a settled read. A pool's memory then needs no [hold](Self::hold).
    #[inline(always)]
    pub(crate) fn implicit(&mut self, access: Access<'a>) -> bool {
        let index = self.accesses.len();
        let is_settled = index < u64::BITS as usize && access.is_settled();
        if is_settled {
            self.settled |= 1 << index;
        }
        self.accesses.push(access);
        is_settled
    }

    /// Declares reads that were settled a moment ago. The command must keep their allocations.
    pub(crate) fn read_all(&mut self, set: &'a ReadSet) {
        debug_assert!(self.read_set.is_none());
        self.read_set = Some(set);
    }

    pub(crate) fn after(&mut self, operation: &'a Arc<Completion>, need: Need) {
        debug_assert!(self.after.is_none());
        self.after = Some((operation, need));
    }

    #[inline(always)]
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
            settled: self.settled,
            read_set: self.read_set,
            after: self.after,
            holds: self.holds,
            own_other_memory: Some(own),
            parent_calls: self.parent_calls,
            ignores_limit: self.ignores_limit,
            is_timed: self.is_timed,
        }
    }

    /// Reports what `operation` must come after to `found`, and records its uses. Adds to the
    /// operation's `holds` if its settled reads need any after all.
    #[inline]
    pub(super) fn link(
        &self,
        operation: &Arc<Completion>,
        mut found: impl Found,
        holds: &mut impl Extend<Hold>,
    ) {
        let (settled, set) = (self.settled, self.read_set);
        if !tracker::link_settled(&self.accesses, settled, set, operation, &mut found) {
            holds.extend(self.missing_holds());
            tracker::link(&self.all_accesses(), operation, found, drop);
        }
    }

    /// With those of its [`ReadSet`]. Whoever takes them to the trackers must also keep the
    /// [`missing_holds`](Self::missing_holds).
    pub(super) fn all_accesses(&self) -> SmallVec<[Access<'a>; 8]> {
        let of_set = self.read_set.into_iter().flat_map(ReadSet::accesses);
        self.accesses.iter().cloned().chain(of_set).collect()
    }

    /// The holds that its settled reads have gone without.
    pub(super) fn missing_holds(&self) -> impl Iterator<Item = Hold> {
        let all = (0..u64::BITS).zip(&self.accesses);
        all.filter(|(index, _)| self.settled >> index & 1 == 1)
            .filter_map(|(_, access)| access.tracker.hold_memory())
    }

    /// The same request with other accesses, which stand for [all](Self::all_accesses) of its own.
    pub(super) fn with_accesses<'b>(self, accesses: Vec<Access<'b>>) -> Request<'b>
    where
        'a: 'b,
    {
        let missing = Vec::from_iter(self.missing_holds());
        Request {
            accesses: accesses.into(),
            settled: 0,
            read_set: None,
            after: self.after,
            holds: self.holds.into_iter().chain(missing).collect(),
            own_other_memory: self.own_other_memory,
            parent_calls: self.parent_calls,
            ignores_limit: self.ignores_limit,
            is_timed: self.is_timed,
        }
    }
}
