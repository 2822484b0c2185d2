//! Runs a body or a CPU child, and reports its end.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use parking_lot::Mutex;
use pin_project::pin_project;

use super::current::{self, Frame};
use super::scheduler::{NodeRef, Scheduler, Update, ignoring_panic};
use super::stop::{StopSignal, Stoppable};
use super::task_graph::{Failure, NodeId};
use crate::completion::{Completion, Slot, when_all_done};
use crate::error::Error;
use crate::runtime::waits;
use crate::trace::CpuTask;

/// How a child's code ended. `Ok(None)` is a future that was stopped.
type Ending<T, E> = std::thread::Result<Option<Result<T, E>>>;

/// A child that has been started. Dropping this reports the child's end, as cancelled unless a
/// result was recorded. Drop the child's code first, since its scope may then end at once.
pub(super) struct Running {
    scheduler: Arc<Scheduler>,
    id: NodeId,
    completion: Arc<Completion>,
    started: Option<Instant>,
    result: Result<(), Error>,
    cause: Option<Failure>,
    /// The scope had not failed when the child's code last began to run.
    began_before_failure: bool,
    trace: CpuTask,
}

impl Running {
    pub(super) fn new(scheduler: Arc<Scheduler>, id: NodeId, completion: Arc<Completion>) -> Self {
        Self {
            scheduler,
            id,
            completion,
            started: None,
            result: Err(Error::Cancelled),
            cause: None,
            began_before_failure: false,
            trace: CpuTask::default(),
        }
    }

    pub(super) fn node(&self) -> NodeRef {
        self.scheduler.node(self.id)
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
        stop: Option<&Arc<StopSignal>>,
        code: impl FnOnce() -> R,
    ) -> std::thread::Result<R> {
        self.began_before_failure = !self.scheduler.has_failed();
        let frame = Frame {
            scheduler: self.scheduler.id,
            id: self.id,
            stop: stop.cloned(),
        };
        let code = || catch_unwind(AssertUnwindSafe(|| self.trace.run(code)));
        let enclosing = self.scheduler.enclosing.clone();
        current::enter(frame, enclosing, || waits::run_as(&self.completion, code))
    }

    fn record<T, E: Any + Send>(&mut self, ending: Ending<T, E>, value: Arc<Slot<T>>) {
        match ending {
            Ok(None) => {}
            Ok(Some(Ok(result))) => {
                *value.lock() = Some(result);
                self.result = Ok(());
                // This drops the value too, if its handle is gone.
                if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(value))) {
                    self.record_panic(panic);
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
            Err(panic) => self.record_panic(panic),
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

    fn record_panic(&mut self, panic: Box<dyn Any + Send>) {
        self.result = Err(Error::ChildFailed);
        self.cause = Some(Failure::Panic(panic));
    }

    /// Leaves in `cause` the failure that the scope will not return, so that it is dropped later.
    fn report_failure(&mut self, error: Error, update: &mut Update<'_>) {
        let (id, cause) = (self.id, &mut self.cause);
        let lost = update.change(|graph, work| {
            let is_panic = matches!(cause, Some(Failure::Panic(_)));
            let lost = (graph.has_outlived_its_scope(id) && !is_panic).then(|| error.clone());
            graph.fail(id, error, cause, work);
            // A panic replaces any other failure. So does an error that came before `Unreleased`:
            // a child that fails drops its latches first, and that must not hide its error.
            let replaces_first = match (&*cause, &graph.failure) {
                (_, Some(Failure::Panic(_))) => false,
                (None | Some(Failure::Library(Error::Cancelled)), _) => false,
                (Some(Failure::Panic(_)), _) => true,
                (_, Some(Failure::Library(Error::Unreleased))) => self.began_before_failure,
                _ => false,
            };
            if replaces_first {
                std::mem::swap(&mut graph.failure, cause);
            }
            if matches!(graph.failure, Some(Failure::Panic(_))) {
                graph.cancel_all(work);
            }
            lost
        });
        lost.into_iter()
            .for_each(|error| self.scheduler.unreported.report(error));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        ignoring_panic(|| self.end_trace());
        // One update, so that a future that awaits this child has its error before it is stopped.
        let scheduler = self.scheduler.clone();
        let Ok(mut update) = scheduler.update() else {
            return;
        };
        if let Err(error) = self.result.clone() {
            self.report_failure(error, &mut update);
            // The user's error must be dropped before the scope can end.
            ignoring_panic(|| self.cause = None);
        }
        update.change(|graph, work| {
            if let Some(started) = self.started {
                graph.note_start(self.id, started);
            }
            graph.finish(self.id, Ok(()), work);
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
    pub(super) async fn poll_as(self, stop: Arc<StopSignal>, mut running: Running) {
        let Self {
            code,
            value,
            is_timed,
            trace,
        } = self;
        let may_begin = running.begin(is_timed, trace);
        // The block drops the code within a poll, so a panic in its destructor is caught too.
        let future = async {
            let code = Stoppable {
                signal: &stop,
                future: code,
            };
            if may_begin { code.await } else { None }
        };
        let ending = AsChild {
            running: &mut running,
            stop: &stop,
            future,
        }
        .await;
        running.record(ending, value);
        // The child has not ended until the closures and device work of its inner scopes have.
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
        running.record(ending, self.value);
    }
}

/// Makes a child the current task while its future is polled, and catches that future's panic.
#[pin_project]
struct AsChild<'a, F> {
    running: &'a mut Running,
    stop: &'a Arc<StopSignal>,
    #[pin]
    future: F,
}

impl<F: Future> Future for AsChild<'_, F> {
    type Output = std::thread::Result<F::Output>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        match this.running.run(Some(this.stop), || this.future.poll(cx)) {
            Ok(poll) => poll.map(Ok),
            Err(panic) => Poll::Ready(Err(panic)),
        }
    }
}
