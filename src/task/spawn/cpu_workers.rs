//! The workers on a tokio runtime that run one wave's CPU tasks.

use std::ops::Range;
use std::pin::Pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use pin_project::pin_project;
use tokio::runtime::Handle;
use tokio::task::{AbortHandle, coop};

use super::catalogue::Catalogue;
use super::handler::{Handler, Handlers};
use super::next_wave::CpuCalls;
use crate::completion::{Completion, Stage};
use crate::error::{Error, Result};
use crate::runtime::NestedWork;
use crate::sys;

/// How many of a wave's async tasks run at once.
const MOST_FUTURES: usize = 256;

/// Dropping it stops the workers, without waiting for them.
pub(super) struct CpuWorkers {
    shared: Arc<Shared>,
    futures: Vec<AbortHandle>,
}

/// What the workers share with the thread that waits for them.
struct Shared {
    closures: CallList,
    futures: CallList,
    arguments: Vec<u8>,
    nested: Arc<NestedWork>,
    first_error: OnceLock<Error>,
    /// Finishes when the last worker has ended.
    end: Arc<Completion>,
}

#[derive(Default)]
struct CallList {
    calls: Vec<(usize, Range<usize>)>,
    taken: AtomicUsize,
}

impl CpuWorkers {
    pub(super) fn start(
        calls: CpuCalls,
        catalogue: &Catalogue,
        handlers: &Handlers,
        runtime: Option<&Handle>,
        nested: &Arc<NestedWork>,
    ) -> Result<Self> {
        let (mut closures, mut futures) = (CallList::default(), CallList::default());
        for call in calls.list {
            match handlers[call.0] {
                Some(Handler::Closure(_)) => closures.calls.push(call),
                Some(Handler::Async(_)) => futures.calls.push(call),
                None => {
                    return Err(Error::NoImplementation {
                        routine: catalogue.cpu[call.0].name.clone(),
                        reason: "was given to `Parent::with_closure` or `with_async`".into(),
                    });
                }
            }
        }
        let runtime = runtime.ok_or(Error::NoRuntime)?;
        let shared = Arc::new(Shared {
            closures,
            futures,
            arguments: calls.arguments,
            nested: nested.clone(),
            first_error: OnceLock::new(),
            end: Arc::new(Completion::begun()),
        });
        let worker = Arc::new(Worker {
            shared: shared.clone(),
            handlers: Some(handlers.clone()),
            finished: AtomicUsize::new(0),
        });
        let mut workers = Self {
            shared,
            futures: Vec::new(),
        };
        for _ in 0..workers.shared.closures.calls.len().min(sys::cores()) {
            let worker = worker.clone();
            runtime.spawn_blocking(move || worker.run_closures());
        }
        for _ in 0..workers.shared.futures.calls.len().min(MOST_FUTURES) {
            let (nested, future) = (nested.clone(), worker.clone().run_futures());
            let task = runtime.spawn(Nested { nested, future });
            workers.futures.push(task.abort_handle());
        }
        Ok(workers)
    }

    /// Finishes when no task is running, or will run.
    pub(super) fn end(&self) -> &Arc<Completion> {
        &self.shared.end
    }

    /// The first error so far.
    pub(super) fn result(&self) -> Result<()> {
        self.shared.first_error.get().cloned().map_or(Ok(()), Err)
    }

    /// Starts no more tasks, and drops the async ones that are waiting.
    pub(super) fn stop(&self) {
        self.shared.stop();
        self.futures.iter().for_each(AbortHandle::abort);
    }
}

impl Drop for CpuWorkers {
    fn drop(&mut self) {
        if !self.shared.end.has_reached(Stage::Done) {
            self.stop();
        }
    }
}

impl Shared {
    fn stop(&self) {
        for list in [&self.closures, &self.futures] {
            list.taken.store(list.calls.len(), Relaxed);
        }
    }
}

/// Only the workers hold this, so it is dropped when the last of them ends, in whatever way.
struct Worker {
    shared: Arc<Shared>,
    handlers: Option<Handlers>,
    finished: AtomicUsize,
}

impl Worker {
    fn take(&self, list: &CallList) -> Option<(&Handler, &[u8])> {
        let (index, arguments) = list.calls.get(list.taken.fetch_add(1, Relaxed))?;
        let handler = self.handlers.as_ref()?[*index].as_ref()?;
        Some((handler, &self.shared.arguments[arguments.clone()]))
    }

    fn fail(&self, error: Error) {
        self.shared.stop();
        self.shared.first_error.get_or_init(|| error);
    }

    fn run_closures(&self) {
        let mut finished = 0;
        self.shared.nested.run_task(|| {
            while let Some((Handler::Closure(call), arguments)) = self.take(&self.shared.closures) {
                call(arguments).unwrap_or_else(|error| self.fail(error));
                finished += 1;
            }
        });
        self.finished.fetch_add(finished, Relaxed);
    }

    async fn run_futures(self: Arc<Self>) {
        let mut finished = 0;
        while let Some((Handler::Async(start), arguments)) = self.take(&self.shared.futures) {
            (start(arguments).await).unwrap_or_else(|error| self.fail(error));
            finished += 1;
            coop::consume_budget().await;
        }
        self.finished.fetch_add(finished, Relaxed);
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // A runtime that shuts down drops its tasks. After a stop, that stop's error comes first.
        let all = self.shared.closures.calls.len() + self.shared.futures.calls.len();
        if *self.finished.get_mut() < all {
            self.fail(Error::NoRuntime);
        }
        // Code that awaits the parent may rely on the handlers' captures having been dropped.
        self.handlers = None;
        self.shared.end.finish(Ok(()));
    }
}

/// Polls a future as one of a parent's CPU tasks, so that the work it queues is nested work.
#[pin_project]
struct Nested<F> {
    nested: Arc<NestedWork>,
    #[pin]
    future: F,
}

impl<F: Future> Future for Nested<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.nested.run_task(|| this.future.poll(cx))
    }
}
