//! Work that is queued from within an operation of the host's, and counts as part of it.
//!
//! A parent holds its buffers until its CPU tasks have ended, so their own work on those buffers
//! cannot come after it. It is ordered in [`Shadows`] instead. That is sound because the parent
//! keeps everybody else off those bytes, does not use them while the family is open, and goes on
//! only when each member has finished or can no longer begin.

mod census;
mod cycle;
mod shadows;

use std::cell::Cell;
use std::iter::successors;
use std::ptr;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use self::shadows::Shadows;
use super::{Access, Engine, HostStep, Request, StreamState};
use crate::completion::{Awaited, Completion, Stage};
use crate::error::{Error, Result};

thread_local! {
    /// Null, or what the innermost [`Family::within`] on this thread has borrowed.
    static CURRENT: Cell<*const Arc<Family>> = const { Cell::new(ptr::null()) };
}

/// The work of one wave's CPU tasks.
pub(crate) struct Family {
    parent: Arc<Completion>,
    /// Where the parent's call stands among the reservations.
    call_number: u64,
    /// The family that the parent is a member of, and which therefore outlasts this one.
    outer: Option<Arc<Family>>,
    shadows: Shadows,
    /// What its tasks wait for, members or not.
    awaited: Arc<Awaited>,
    roll: Mutex<Roll>,
    pass_returned: Condvar,
}

#[derive(Default)]
struct Roll {
    is_closed: bool,
    passes: usize,
    /// Finished ones are forgotten now and then.
    members: Vec<Arc<Completion>>,
}

impl Family {
    /// `uses` declares what `parent`, which has its turn, was queued with.
    pub(super) fn new(
        parent: Arc<Completion>,
        call_number: u64,
        uses: &Request<'_>,
        outer: Option<Arc<Self>>,
    ) -> Arc<Self> {
        let family = Arc::new(Self {
            parent,
            call_number,
            outer,
            shadows: Shadows::of(uses),
            awaited: Arc::default(),
            roll: Mutex::default(),
            pass_returned: Condvar::new(),
        });
        census::add(&family);
        family
    }

    /// Whether this thread is running a CPU task.
    #[inline]
    pub(crate) fn has_current() -> bool {
        !CURRENT.get().is_null()
    }

    #[inline]
    pub(crate) fn current() -> Option<Arc<Self>> {
        // SAFETY: `within` borrows it for as long as it is set.
        unsafe { CURRENT.get().as_ref() }.cloned()
    }

    /// Calls `run` with `family`, or none, as this thread's.
    pub(crate) fn within<T>(family: Option<&Arc<Self>>, run: impl FnOnce() -> T) -> T {
        struct Restore(*const Arc<Family>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(family.map_or(ptr::null(), ptr::from_ref)));
        run()
    }

    /// Calls `run` as one of the family's CPU tasks.
    pub(crate) fn run_task<T>(self: &Arc<Self>, run: impl FnOnce() -> T) -> T {
        Self::within(Some(self), || self.awaited.record(run))
    }

    pub(crate) fn awaited(&self) -> &Arc<Awaited> {
        &self.awaited
    }

    /// A pass to the innermost family that is still open. With none, work comes after the parents.
    pub(crate) fn pass(self: &Arc<Self>) -> Option<Pass> {
        self.lineage().find_map(|family| {
            let mut roll = family.roll.lock();
            roll.passes += usize::from(!roll.is_closed);
            (!roll.is_closed).then(|| Pass(family.clone()))
        })
    }

    /// A pass to the family of this thread's CPU task, or else to that of the handle that it uses.
    pub(crate) fn pass_for_caller(of_handle: Option<&Arc<Self>>) -> Option<Pass> {
        crate::sys::check_not_forked().ok()?;
        let current = Self::current().and_then(|family| family.pass());
        current.or_else(|| of_handle?.pass())
    }

    /// Whether this thread is running a CPU task with an unfinished ancestor on `engine`.
    pub(crate) fn is_current_on(engine: &Engine) -> bool {
        let is_there = |family: &Arc<Self>| {
            engine.runs(&family.parent) && !family.parent.has_reached(Stage::Done)
        };
        Self::current().is_some_and(|family| family.lineage().any(is_there))
    }

    /// Those of this family's parent and its ancestors.
    pub(crate) fn call_numbers(self: &Arc<Self>) -> Vec<u64> {
        self.lineage().map(|family| family.call_number).collect()
    }

    /// This family, and those around it.
    fn lineage(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        successors(Some(self), |family| family.outer.as_ref())
    }

    /// Takes no more members, and returns those that may be pending. Blocks, briefly.
    pub(crate) fn close(&self) -> Vec<Arc<Completion>> {
        let mut roll = self.roll.lock();
        roll.is_closed = true;
        (self.pass_returned).wait_while(&mut roll, |roll| roll.passes > 0);
        roll.members.clone()
    }

    /// Withdraws the members that have not begun, and asks the others to stop.
    pub(crate) fn abort_members(&self) {
        for member in &self.roll.lock().members {
            member.abort_even_if_committed();
        }
    }

    /// Once the members have finished, the poison that they have left on the parent's memory.
    /// It also lets go of the members, as streams may keep the family for any time.
    pub(crate) fn conclude(&self) -> Result<()> {
        census::remove(self);
        self.awaited.clear();
        let _freed = std::mem::take(&mut self.roll.lock().members);
        self.shadows.check_unpoisoned()
    }
}

impl HostStep {
    /// A family for work within this operation, which was queued with `uses` as a member of
    /// `outer`. It must be closed, and its members be over, before the step goes on or ends.
    pub(crate) fn open_family(
        &self,
        call_number: u64,
        uses: &Request<'_>,
        outer: Option<Arc<Family>>,
    ) -> Arc<Family> {
        Family::new(self.completion.clone(), call_number, uses, outer)
    }
}

/// The right to add members to a family, which cannot close meanwhile.
pub(crate) struct Pass(Arc<Family>);

impl Pass {
    pub(crate) fn family(&self) -> &Arc<Family> {
        &self.0
    }

    /// `accesses` as a member has them: in the shadows, where an ancestor holds the range.
    pub(crate) fn redirect<'a>(&'a self, mut accesses: Vec<Access<'a>>) -> Result<Vec<Access<'a>>> {
        let mut redirected = Vec::new();
        for family in self.0.lineage() {
            accesses = family.shadows.redirect(accesses, &mut redirected)?;
        }
        redirected.append(&mut accesses);
        Ok(redirected)
    }

    /// Has `enqueue` put `request` on `queue` as a member, with its accesses redirected.
    pub(crate) fn admit(
        &self,
        queue: &StreamState,
        request: Request<'_>,
        enqueue: impl FnOnce(Request<'_>) -> Result<Arc<Completion>>,
    ) -> Result<Arc<Completion>> {
        let is_parents_stream = |family: &Arc<Family>| queue.count_after(&family.parent).is_some();
        if self.0.lineage().any(is_parents_stream) {
            return Err(Error::Cycle);
        }
        let redirected = Request {
            own_other_memory: request.own_other_memory,
            accesses: self.redirect(request.accesses.into_vec())?.into(),
            after: request.after,
            holds: request.holds,
            parent_calls: self.0.call_numbers(),
            ignores_limit: request.ignores_limit,
            is_timed: request.is_timed,
        };
        let member = enqueue(redirected)?;

        let is_pending = |old: &Arc<Completion>| !old.has_reached(Stage::Done);
        crate::sys::push_pruned(&mut self.0.roll.lock().members, member.clone(), is_pending);
        Ok(member)
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.0.roll.lock().passes -= 1;
        self.0.pass_returned.notify_one();
    }
}
