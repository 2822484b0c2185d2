//! The nested work of one parent, and which of them a thread belongs to.

use std::cell::Cell;
use std::iter::successors;
use std::ptr;
use std::sync::{Arc, Weak};

use parking_lot::{Condvar, Mutex};

use super::trackers::InnerTrackers;
use crate::completion::{Awaited, Completion, Stage};
use crate::error::{Error, Result};
use crate::runtime::{Access, Engine, HostStep, Request, StreamState};

/// All that have not concluded, since a cycle may lead through any of them.
static REGISTRY: Mutex<Vec<Weak<NestedWork>>> = Mutex::new(Vec::new());

thread_local! {
    /// Null, or what the innermost [`NestedWork::within`] on this thread has borrowed.
    static CURRENT: Cell<*const Arc<NestedWork>> = const { Cell::new(ptr::null()) };
}

/// The operations that one wave's CPU tasks have queued: its *members*.
pub(crate) struct NestedWork {
    pub(super) parent: Arc<Completion>,
    /// Where the parent's call stands among the reservations.
    call_number: u64,
    /// The nested work that the parent is a member of, and which therefore outlasts this.
    outer: Option<Arc<NestedWork>>,
    trackers: InnerTrackers,
    /// What its tasks wait for, members or not.
    awaited: Arc<Awaited>,
    state: Mutex<State>,
    guard_dropped: Condvar,
}

#[derive(Default)]
struct State {
    is_closed: bool,
    guards: usize,
    /// Finished ones are forgotten now and then.
    members: Vec<Arc<Completion>>,
}

impl NestedWork {
    pub(super) fn all() -> Vec<Arc<Self>> {
        REGISTRY.lock().iter().filter_map(Weak::upgrade).collect()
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

    /// Calls `run` with `nested`, or none, as this thread's.
    pub(crate) fn within<T>(nested: Option<&Arc<Self>>, run: impl FnOnce() -> T) -> T {
        struct Restore(*const Arc<NestedWork>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(nested.map_or(ptr::null(), ptr::from_ref)));
        run()
    }

    /// Calls `run` as one of the parent's CPU tasks.
    pub(crate) fn run_task<T>(self: &Arc<Self>, run: impl FnOnce() -> T) -> T {
        Self::within(Some(self), || self.awaited.record(run))
    }

    pub(crate) fn awaited(&self) -> &Arc<Awaited> {
        &self.awaited
    }

    /// Enters the innermost level that is still open. With none, work comes after the parents.
    pub(crate) fn enter(self: &Arc<Self>) -> Option<EnterGuard> {
        self.ancestry().find_map(|nested| {
            let mut state = nested.state.lock();
            state.guards += usize::from(!state.is_closed);
            (!state.is_closed).then(|| EnterGuard(nested.clone()))
        })
    }

    /// Enters the work of this thread's CPU task, or else that of the handle that it uses.
    pub(crate) fn enter_for_caller(of_handle: Option<&Arc<Self>>) -> Option<EnterGuard> {
        crate::sys::check_not_forked().ok()?;
        let current = Self::current().and_then(|nested| nested.enter());
        current.or_else(|| of_handle?.enter())
    }

    /// Whether this thread is running a CPU task with an unfinished ancestor on `engine`.
    pub(crate) fn is_current_on(engine: &Engine) -> bool {
        let is_there = |nested: &Arc<Self>| {
            engine.runs(&nested.parent) && !nested.parent.has_reached(Stage::Done)
        };
        Self::current().is_some_and(|nested| nested.ancestry().any(is_there))
    }

    /// The call numbers of its parent and its ancestors.
    pub(crate) fn call_numbers(self: &Arc<Self>) -> Vec<u64> {
        self.ancestry().map(|nested| nested.call_number).collect()
    }

    /// This, and the levels around it.
    pub(super) fn ancestry(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        successors(Some(self), |nested| nested.outer.as_ref())
    }

    /// It includes the operations that its tasks await, which the parent needs just as much.
    pub(super) fn unsubmitted_members(&self) -> Vec<Arc<Completion>> {
        let mut members = self.state.lock().members.clone();
        members.retain(|member| !member.has_reached(Stage::Submitted));
        members.extend(self.awaited.unsubmitted());
        members
    }

    /// Takes no more members, and returns those that may be pending. Blocks, briefly.
    pub(crate) fn close(&self) -> Vec<Arc<Completion>> {
        let mut state = self.state.lock();
        state.is_closed = true;
        (self.guard_dropped).wait_while(&mut state, |state| state.guards > 0);
        state.members.clone()
    }

    /// Withdraws the members that have not begun, and asks the others to stop.
    pub(crate) fn abort_members(&self) {
        for member in &self.state.lock().members {
            member.abort_even_if_committed();
        }
    }

    /// Once the members have finished, the poison that they have left on the parent's memory.
    /// It also lets go of the members, as streams may keep this for any time.
    pub(crate) fn conclude(&self) -> Result<()> {
        REGISTRY.lock().retain(|each| !ptr::eq(each.as_ptr(), self));
        self.awaited.clear();
        let _freed = std::mem::take(&mut self.state.lock().members);
        self.trackers.check_unpoisoned()
    }
}

impl HostStep {
    /// Opens nested work within this operation, which was queued with `uses` as a member of
    /// `outer`. It must be closed, and its members be over, before the step goes on or ends.
    pub(crate) fn open_nested(
        &self,
        call_number: u64,
        uses: &Request<'_>,
        outer: Option<Arc<NestedWork>>,
    ) -> Arc<NestedWork> {
        let nested = Arc::new(NestedWork {
            parent: self.completion.clone(),
            call_number,
            outer,
            trackers: InnerTrackers::new(&uses.accesses),
            awaited: Arc::default(),
            state: Mutex::default(),
            guard_dropped: Condvar::new(),
        });
        REGISTRY.lock().push(Arc::downgrade(&nested));
        nested
    }
}

/// The right to add members. The nested work cannot close while this exists.
pub(crate) struct EnterGuard(Arc<NestedWork>);

impl EnterGuard {
    pub(crate) fn nested(&self) -> &Arc<NestedWork> {
        &self.0
    }

    /// `accesses` as a member has them: in inner trackers, where an ancestor holds the range.
    pub(crate) fn redirect<'a>(&'a self, mut accesses: Vec<Access<'a>>) -> Result<Vec<Access<'a>>> {
        let mut redirected = Vec::new();
        for nested in self.0.ancestry() {
            accesses = nested.trackers.redirect(accesses, &mut redirected)?;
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
        let is_parents_stream =
            |nested: &Arc<NestedWork>| queue.count_after(&nested.parent).is_some();
        if self.0.ancestry().any(is_parents_stream) {
            return Err(Error::Cycle);
        }
        (request.accesses.iter())
            .filter_map(|access| access.tracker.pending_arrival())
            .for_each(|arrival| arrival.forbid_waiting());
        let accesses = self.redirect(request.all_accesses().into_vec())?;
        let mut redirected = request.with_accesses(accesses);
        redirected.parent_calls = self.0.call_numbers();
        let member = enqueue(redirected)?;

        let is_pending = |old: &Arc<Completion>| !old.has_reached(Stage::Done);
        crate::sys::push_pruned(&mut self.0.state.lock().members, member.clone(), is_pending);
        Ok(member)
    }
}

impl Drop for EnterGuard {
    fn drop(&mut self) {
        self.0.state.lock().guards -= 1;
        self.0.guard_dropped.notify_one();
    }
}
