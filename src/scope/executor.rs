//! Polls a scope's async children, within the future of the outermost scope.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use pin_project::pin_project;
use tokio::task::coop;

/// After this many children have ended in one poll, the scope yields to other tasks.
const ENDS_PER_POLL: usize = 128;

/// Children that the executor has yet to pick up.
#[derive(Default)]
pub(super) struct SpawnQueue<'env>(Mutex<Pending<'env>>);

#[derive(Default)]
struct Pending<'env> {
    children: Vec<BoxFuture<'env, ()>>,
    waker: Option<Waker>,
    is_closed: bool,
}

impl<'env> SpawnQueue<'env> {
    /// Drops the child instead, if the executor is gone.
    pub(super) fn push(&self, child: impl Future<Output = ()> + Send + 'env) {
        let child = Box::pin(Budgeted {
            future: child,
            has_yielded: false,
        });
        let mut pending = self.0.lock();
        if !pending.is_closed {
            pending.children.push(child);
        }
        let waker = pending.waker.take();
        drop(pending);
        waker.into_iter().for_each(Waker::wake);
    }

    fn collect(&self, waker: &Waker) -> Vec<BoxFuture<'env, ()>> {
        let waker = waker.clone();
        let mut pending = self.0.lock();
        let old_waker = pending.waker.replace(waker);
        let children = std::mem::take(&mut pending.children);
        drop(pending);
        drop(old_waker);
        children
    }

    fn close(&self) {
        let closed = Pending {
            is_closed: true,
            ..Pending::default()
        };
        let pending = std::mem::replace(&mut *self.0.lock(), closed);
        drop(pending);
    }
}

/// A child that yields without being polled if its tokio task has no budget left.
///
/// Otherwise every child would be polled in vain, which takes quadratic time. A child that wakes
/// itself makes `FuturesUnordered` yield instead. It never does so twice in a row, since the budget
/// of a task that blocks on another executor does not come back.
#[pin_project]
struct Budgeted<F> {
    #[pin]
    future: F,
    has_yielded: bool,
}

impl<F: Future> Future for Budgeted<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        *this.has_yielded = !*this.has_yielded && !coop::has_budget_remaining();
        if *this.has_yielded {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        this.future.poll(cx)
    }
}

/// Dropping it drops every child.
pub(super) struct Executor<'env> {
    borrowing: Arc<SpawnQueue<'env>>,
    owning: Arc<SpawnQueue<'static>>,
    children: FuturesUnordered<BoxFuture<'env, ()>>,
}

impl<'env> Executor<'env> {
    pub(super) fn new(borrowing: Arc<SpawnQueue<'env>>, owning: Arc<SpawnQueue<'static>>) -> Self {
        Self {
            borrowing,
            owning,
            children: FuturesUnordered::new(),
        }
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) {
        self.children.extend(self.borrowing.collect(cx.waker()));
        for child in self.owning.collect(cx.waker()) {
            self.children.push(child);
        }
        for _ in 0..ENDS_PER_POLL {
            if !matches!(self.children.poll_next_unpin(cx), Poll::Ready(Some(()))) {
                return;
            }
        }
        cx.waker().wake_by_ref();
    }
}

impl Drop for Executor<'_> {
    fn drop(&mut self) {
        // A child in a queue may own a handle to that same queue.
        if !crate::sys::is_forked() {
            self.borrowing.close();
            self.owning.close();
        }
    }
}
