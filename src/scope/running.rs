//! A host child from its start to its end.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use parking_lot::Mutex;

use super::current::Frame;
use super::plan::{Failure, Id};
use super::stop::Stop;
use super::token::Member;
use super::tree::{Session, Tree};
use crate::completion::{Completion, Slot, when_all_done};
use crate::error::Error;
use crate::runtime::waits;
use crate::trace::CpuTask;

/// What a child's code came to. `Ok(None)` is a future that was stopped.
type Ending<T, E> = std::thread::Result<Option<Result<T, E>>>;

/// The duty to report a child's end. Dropping it does, as a cancellation unless told otherwise.
/// Drop the child's code first: its scope may end at once.
pub(super) struct Running {
    tree: Arc<Tree>,
    id: Id,
    completion: Arc<Completion>,
    started: Option<Instant>,
    result: Result<(), Error>,
    cause: Option<Failure>,
    /// The tree had not failed when the child's code last began to run.
    was_sound: bool,
    trace: CpuTask,
}

impl Running {
    pub(super) fn new(tree: Arc<Tree>, id: Id, completion: Arc<Completion>) -> Self {
        Self {
            tree,
            id,
            completion,
            started: None,
            result: Err(Error::Cancelled),
            cause: None,
            was_sound: false,
            trace: CpuTask::default(),
        }
    }

    pub(super) fn member(&self) -> Member {
        Member {
            tree: self.tree.clone(),
            id: self.id,
        }
    }

    /// Returns false if the child has been withdrawn.
    fn begin(&mut self, is_timed: bool, trace: CpuTask) -> bool {
        self.started = is_timed.then(Instant::now);
        self.trace = trace;
        let may_begin = self.completion.begin().is_ok();
        if may_begin {
            self.trace.begin();
        }
        may_begin
    }

    fn run<R>(
        &mut self,
        stop: Option<&Arc<Stop>>,
        code: impl FnOnce() -> R,
    ) -> std::thread::Result<R> {
        self.was_sound = !self.tree.has_failed();
        let frame = Frame {
            tree: Arc::downgrade(&self.tree),
            id: self.id,
            stop: stop.cloned(),
        };
        let code = || catch_unwind(AssertUnwindSafe(|| self.trace.run(code)));
        frame.enter(|| waits::run_as(&self.completion, code))
    }

    fn note<T, E: Any + Send>(&mut self, ending: Ending<T, E>, value: Arc<Slot<T>>) {
        match ending {
            Ok(None) => {}
            Ok(Some(Ok(result))) => {
                *value.lock() = Some(result);
                self.result = Ok(());
                // This drops the value too, if its handle is gone.
                if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(value))) {
                    self.note_panic(panic);
                }
            }
            Ok(Some(Err(error))) => match (&error as &dyn Any).downcast_ref::<Error>() {
                Some(error) => {
                    self.result = Err(error.clone());
                    self.cause = Some(Failure::Library(error.clone()));
                }
                None => {
                    self.result = Err(Error::ChildFailed);
                    self.cause = Some(Failure::User(Box::new(error)));
                }
            },
            Err(panic) => self.note_panic(panic),
        }
    }

    fn end_trace(&mut self) {
        let trace = std::mem::take(&mut self.trace);
        if trace.is_scope() && !crate::sys::is_forked() {
            // Only its body has ended.
            let scope = self.completion.clone();
            when_all_done([scope.clone()], move || trace.end(&scope.result()));
        } else {
            trace.end(&self.result);
        }
    }

    fn note_panic(&mut self, panic: Box<dyn Any + Send>) {
        self.result = Err(Error::ChildFailed);
        self.cause = Some(Failure::Panic(panic));
    }

    /// Leaves in `cause` whichever failure the tree has no use for.
    fn report_failure(&mut self, error: Error, session: &mut Session<'_>) {
        let (id, cause) = (self.id, &mut self.cause);
        let lost = session.change(|plan, agenda| {
            let is_panic = matches!(cause, Some(Failure::Panic(_)));
            let lost = (plan.has_outlived_its_scope(id) && !is_panic).then(|| error.clone());
            plan.blame(id, error, cause, agenda);
            // A child that fails drops its latches first, and that must not hide why.
            let outranks = match (&*cause, &*plan.failure()) {
                (_, Some(Failure::Panic(_))) => false,
                (None | Some(Failure::Library(Error::Cancelled)), _) => false,
                (Some(Failure::Panic(_)), _) => true,
                (_, Some(Failure::Library(Error::Unreleased))) => self.was_sound,
                _ => false,
            };
            if outranks {
                std::mem::swap(plan.failure(), cause);
            }
            if matches!(plan.failure(), Some(Failure::Panic(_))) {
                plan.cancel_all(agenda);
            }
            lost
        });
        lost.into_iter()
            .for_each(|error| self.tree.unreported.report(error));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // The hook reports a subscriber's panic.
        drop(catch_unwind(AssertUnwindSafe(|| self.end_trace())));
        // One session, so that a future that awaits this child has its error before it is stopped.
        let tree = self.tree.clone();
        let Ok(mut session) = tree.session() else {
            return;
        };
        if let Err(error) = self.result.clone() {
            self.report_failure(error, &mut session);
            // It is the user's, and so goes before the scope can end. The hook reports a panic.
            drop(catch_unwind(AssertUnwindSafe(|| self.cause = None)));
        }
        session.change(|plan, agenda| {
            if let Some(started) = self.started {
                plan.note_start(self.id, started);
            }
            plan.finish(self.id, Ok(()), agenda);
        });
    }
}

/// A child's code, and where its value goes.
pub(super) struct Body<C, T> {
    pub code: C,
    pub value: Arc<Slot<T>>,
    pub is_timed: bool,
    pub trace: CpuTask,
}

impl<C, T> Body<C, T> {
    pub(super) fn map<D>(self, change: impl FnOnce(C) -> D) -> Body<D, T> {
        Body {
            code: change(self.code),
            value: self.value,
            is_timed: self.is_timed,
            trace: self.trace,
        }
    }
}

impl<C, T, E> Body<C, T>
where
    C: Future<Output = Result<T, E>>,
    E: Any + Send,
{
    /// Polls the future until it ends or is stopped.
    pub(super) async fn poll_as(self, stop: Arc<Stop>, mut running: Running) {
        let Self {
            code,
            value,
            is_timed,
            trace,
        } = self;
        let may_begin = running.begin(is_timed, trace);
        // In a block of its own, so that a panic in its destructor is caught too.
        let mut code = pin!(async {
            let code = stop.run(code);
            if may_begin { code.await } else { None }
        });
        let ending = poll_fn(
            |cx| match running.run(Some(&stop), || code.as_mut().poll(cx)) {
                Ok(poll) => poll.map(Ok),
                Err(panic) => Poll::Ready(Err(panic)),
            },
        );
        let ending = ending.await;
        running.note(ending, value);
        // Their closures and device work count as this child's, whatever becomes of its future.
        let inner_scopes = stop.take_dropped_scopes();
        if !inner_scopes.is_empty() {
            let running = Mutex::new(running);
            when_all_done(inner_scopes, move || drop(running));
        }
    }
}

impl<C, T, E> Body<C, T>
where
    C: FnOnce() -> Result<T, E>,
    E: Any + Send,
{
    pub(super) fn call_as(self, mut running: Running) {
        let may_begin = running.begin(self.is_timed, self.trace);
        let ending = running.run(None, || may_begin.then(self.code));
        running.note(ending, self.value);
    }
}
