//! A scope with all that is nested in it, and the carrying out of its plan.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::task::{Wake, Waker};

use parking_lot::Mutex;

use super::current::Frame;
use super::executor::Inbox;
use super::plan::{Agenda, Due, Effects, Failure, Id, Plan, Queued, Start};
use super::running::Running;
use super::stop::InnerScope;
use crate::completion::{Completion, ErrorSink};
use crate::error::{Error, Result};
use crate::sys::{self, Workers};

static DISPOSERS: LazyLock<Workers> = LazyLock::new(|| Workers::on_demand("hip-dispose", 8));

pub(super) struct Tree {
    plan: Mutex<Plan>,
    has_failed: AtomicBool,
    /// For the async children of handles that borrow nothing.
    pub inbox: Arc<Inbox<'static>>,
    /// The members of other trees that it is an inner scope of, from the innermost.
    pub enclosing: Vec<Frame>,
    /// Takes the errors that the scope cannot return.
    pub unreported: Arc<dyn ErrorSink>,
}

/// One thread's changes to a plan. Dropping it carries out all that they lead to.
pub(super) struct Session<'a> {
    tree: &'a Arc<Tree>,
    agenda: Agenda,
    due: Option<Due>,
}

impl Tree {
    /// A tree that the running code opens.
    pub(super) fn new(unreported: Arc<dyn ErrorSink>) -> Arc<Self> {
        let tree = Arc::new_cyclic(|tree| Self {
            plan: Mutex::new(Plan::of(tree.clone())),
            has_failed: AtomicBool::new(false),
            inbox: Arc::default(),
            enclosing: Frame::current_and_enclosing(),
            unreported,
        });
        if let Some(stop) = tree.enclosing.first().and_then(|frame| frame.stop.as_ref()) {
            stop.note_inner_scope(Arc::<Self>::downgrade(&tree));
        }
        tree
    }

    pub(super) fn session(self: &Arc<Self>) -> Result<Session<'_>> {
        sys::check_not_forked()?;
        Ok(Session {
            tree: self,
            agenda: Agenda::default(),
            due: None,
        })
    }

    /// Makes one change, unless the process has forked.
    pub(super) fn change(self: &Arc<Self>, change: impl FnOnce(&mut Plan, &mut Agenda)) {
        if let Ok(mut session) = self.session() {
            session.change(change);
        }
    }

    pub(super) fn inspect<R>(&self, look: impl FnOnce(&Plan) -> R) -> Result<R> {
        sys::check_not_forked()?;
        Ok(look(&self.plan.lock()))
    }

    /// Notes that the current member, if any, has to wait for something of this tree's.
    pub(super) fn note_waiting(self: &Arc<Self>, awaited: Option<Id>) {
        if let Some(member) = self.current() {
            self.change(|plan, agenda| {
                plan.note_waiting(member, agenda);
                if let Some(awaited) = awaited {
                    plan.check_await(member, awaited, agenda);
                }
            });
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// For when the root has ended.
    pub(super) fn take_failure(&self) -> Option<Failure> {
        self.plan.lock().failure().take()
    }
}

impl InnerScope for Tree {
    fn cancel(self: Arc<Self>) {
        self.change(Plan::cancel_all);
    }
}

impl Session<'_> {
    pub(super) fn change<R>(&mut self, change: impl FnOnce(&mut Plan, &mut Agenda) -> R) -> R {
        self.change_then(change, |_| true)
    }

    /// A change is incomplete while it leaves a device child for its caller to queue and report.
    pub(super) fn change_then<R>(
        &mut self,
        change: impl FnOnce(&mut Plan, &mut Agenda) -> R,
        is_complete: impl FnOnce(&R) -> bool,
    ) -> R {
        let mut plan = self.tree.plan.lock();
        let result = change(&mut plan, &mut self.agenda);
        if is_complete(&result) && self.due.is_none() {
            self.due = plan.advance(&mut self.agenda);
        } else {
            plan.review_all(&mut self.agenda);
        }
        if plan.failure().is_some() {
            self.tree.has_failed.store(true, Relaxed);
        }
        result
    }

    fn serve(&mut self, Due { id, start, verdict }: Due) {
        let queue = match start {
            Start::Device(queue) => queue,
            // A destructor of the user's may block, and this may be a device's reactor.
            Start::Host(unstarted) if sys::may_block() => {
                let running = Running::new(self.tree.clone(), id, Arc::new(Completion::begun()));
                self.agenda.effects.unstarted.push((unstarted, running));
                return self.change(|_, _| ());
            }
            Start::Host(unstarted) => Box::new(|verdict: Result<_>| {
                drop(unstarted);
                verdict.and(Err(Error::Cancelled))
            }),
        };
        // This may drop a value of the user's, whose panic the hook reports.
        let queued = catch_unwind(AssertUnwindSafe(|| queue(verdict)));
        self.change(|plan, agenda| match queued {
            Ok(Ok(queued)) => plan.queued(id, queued, agenda),
            Ok(Err(error)) => plan.finish(id, Err(error), agenda),
            Err(_) => plan.finish(id, Err(Error::ChildFailed), agenda),
        });
    }

    fn watch(&mut self, id: Id, queued: Queued) {
        let operation = queued.operation.clone();
        let end = Arc::new(OperationEnd {
            tree: self.tree.clone(),
            id,
            queued: Mutex::new(Some(queued)),
        });
        if !operation.follow(Waker::from(end.clone())) {
            end.report(self);
        }
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        loop {
            while let Some(due) = self.due.take() {
                self.serve(due);
            }
            let Some((id, queued)) = self.agenda.effects.queued.pop() else {
                break;
            };
            self.watch(id, queued);
        }
        let Effects {
            starts,
            stops,
            unstarted,
            changed,
            room_for_helpers,
            ..
        } = &mut self.agenda.effects;
        // A waker or a runtime that panics must not cost the others their turn.
        let shielded = |effect: &mut dyn FnMut()| drop(catch_unwind(AssertUnwindSafe(effect)));
        if !unstarted.is_empty() {
            let unstarted = std::mem::take(unstarted);
            DISPOSERS.run(move || {
                for child in unstarted {
                    drop(catch_unwind(AssertUnwindSafe(|| drop(child))));
                }
            });
        }
        for (stop, reason) in stops.drain(..) {
            shielded(&mut || stop.request(reason));
        }
        for (id, completion, start) in starts.drain(..) {
            if let Start::Host(start) = start {
                let running = Running::new(self.tree.clone(), id, completion);
                drop(catch_unwind(AssertUnwindSafe(|| start(running))));
            }
        }
        for signals in room_for_helpers.drain(..) {
            shielded(&mut || signals.room.notify_waiters());
        }
        for signals in changed.drain(..) {
            shielded(&mut || signals.room.notify_one());
        }
    }
}

struct OperationEnd {
    tree: Arc<Tree>,
    id: Id,
    queued: Mutex<Option<Queued>>,
}

impl OperationEnd {
    fn report(&self, session: &mut Session<'_>) {
        let Some(Queued { operation, deliver }) = self.queued.lock().take() else {
            return;
        };
        if let Some(deliver) = deliver {
            deliver();
        }
        session.change(|plan, agenda| plan.finish(self.id, operation.result(), agenda));
    }
}

impl Wake for OperationEnd {
    fn wake(self: Arc<Self>) {
        if let Ok(mut session) = self.tree.session() {
            self.report(&mut session);
        }
    }
}
