//! The future of an outermost scope.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use futures_util::future::Fuse;
use pin_project::pin_project;
use tokio::task::coop;

use super::current;
use super::executor::{Executor, SpawnQueue};
use super::handle::{Defaults, Scope};
use super::options::{DEFAULT_STREAMS, ScopeOptions};
use super::running::{Body, Running};
use super::scheduler::{NodeRef, Scheduler};
use super::state::ScopeState;
use super::stop::StopReason;
use super::stream_pool::StreamPool;
use super::task_graph::{Failure, HostStarter, NewNode, Signals, TaskGraph};
use crate::completion::{Completion, Event, Slot};
use crate::error::{Error, Result};
use crate::runtime::waits;
use crate::trace::CpuTask;

pub(super) async fn run<'env, T, E, F>(
    defaults: Defaults,
    options: ScopeOptions,
    mut trace: CpuTask,
    body: impl FnOnce(Scope<'env, E>) -> F,
) -> Result<T, E>
where
    E: From<Error> + Send + 'static,
    F: Future<Output = Result<T, E>>,
{
    // Without this, a future that opens one shielded scope after another would never be stopped.
    if let Some(opener) = current::stop_signal() {
        while opener.must_stop(StopReason::Failure) {
            tokio::task::yield_now().await;
        }
    }
    trace.begin();
    options.check()?;
    let signals = Signals::new();
    let mut new = NewNode::scope(&options, signals.clone());
    let stop = new.add_stop_signal();
    let scheduler = Scheduler::new(defaults.device.0.group.unreported.clone());
    let end = Arc::new(Completion::new(None));
    let mut starter = HostStarter::new(&end, None);
    let added = (scheduler.update()?)
        .change(|graph, work| graph.add(None, new, &mut [], &mut starter, work))?;
    let running = Running::new(scheduler.clone(), added.id, end.clone());
    let root = running.node();

    let spawn_queue = Arc::<SpawnQueue<'env>>::default();
    let executor = Executor::new(spawn_queue.clone(), scheduler.spawn_queue.clone());
    let state = ScopeState {
        scope: root.clone(),
        signals,
        streams: StreamPool::new(options.streams.unwrap_or(DEFAULT_STREAMS)),
    };
    let scope = Scope::new(state, spawn_queue, Arc::new(defaults));
    let value = Arc::<Slot<T>>::default();
    let body = Body {
        code: async move { body(scope).await },
        value: value.clone(),
        is_timed: false,
        trace: CpuTask::default(),
    };
    // It must outlive `take_failure`, or its drop would report the failure as unread.
    let mut tasks = pin!(RootScope {
        end: Event::new(end.clone()),
        _cancel: CancelOnDrop { root, end },
        body: body.poll_as(stop, running).fuse(),
        executor,
        are_children_first: false,
        trace,
    });
    let outcome = tasks.as_mut().await;
    crate::sys::check_not_forked()?;
    match scheduler.take_failure() {
        Some(Failure::Panic(panic)) => std::panic::resume_unwind(panic),
        Some(Failure::User(error)) => Err(*error
            .downcast()
            .expect("handles have the root's error type")),
        Some(Failure::Library(error)) => Err(error.into()),
        None => Ok(outcome.and_then(|()| value.lock().take().ok_or(Error::Cancelled))?),
    }
}

/// Polls the body and the async children, until the whole scope has ended.
#[pin_project]
struct RootScope<'env, B> {
    end: Event,
    /// Dropped before the body and the children, so that nothing starts while they are dropped.
    _cancel: CancelOnDrop,
    #[pin]
    body: Fuse<B>,
    executor: Executor<'env>,
    /// All share one tokio task's budget. A body that spends it is polled second the next time.
    are_children_first: bool,
    trace: CpuTask,
}

impl<B: Future<Output = ()>> Future for RootScope<'_, B> {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let this = self.project();
        if *this.are_children_first {
            this.executor.poll(cx);
        }
        let _: Poll<()> = this.trace.run(|| this.body.poll(cx));
        *this.are_children_first = !*this.are_children_first && !coop::has_budget_remaining();
        this.executor.poll(cx);
        let outcome = ready!(Pin::new(this.end).poll(cx));
        std::mem::take(this.trace).end(&outcome);
        Poll::Ready(outcome)
    }
}

struct CancelOnDrop {
    root: NodeRef,
    end: Arc<Completion>,
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.root.cancel();
        waits::detach(&self.end);
        if let Some(stop) = current::stop_signal() {
            stop.adopt(&self.end);
        }
        // A scope that has returned has taken its failure, so this one is unread.
        let scheduler = &self.root.scheduler;
        if let Ok(Some(error)) = scheduler.inspect(TaskGraph::library_failure) {
            scheduler.unreported.report(error);
        }
    }
}
