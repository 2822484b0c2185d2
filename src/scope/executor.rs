//! Polls a tree's async children, within the future of its outermost scope.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::task::coop;

/// After this many children have ended in one poll, the executor's other tasks get a turn.
const ENDS_PER_POLL: usize = 128;

/// Children on their way to the executor.
#[derive(Default)]
pub(super) struct Inbox<'env>(Mutex<Mail<'env>>);

#[derive(Default)]
struct Mail<'env> {
    children: Vec<BoxFuture<'env, ()>>,
    waker: Option<Waker>,
    is_closed: bool,
}

impl<'env> Inbox<'env> {
    /// Drops the child instead, if the executor is gone.
    pub(super) fn post(&self, child: impl Future<Output = ()> + Send + 'env) {
        let child = Box::pin(within_budget(child));
        let mut mail = self.0.lock();
        if !mail.is_closed {
            mail.children.push(child);
        }
        let waker = mail.waker.take();
        drop(mail);
        waker.into_iter().for_each(Waker::wake);
    }

    fn collect(&self, waker: &Waker) -> Vec<BoxFuture<'env, ()>> {
        let waker = waker.clone();
        let mut mail = self.0.lock();
        let old_waker = mail.waker.replace(waker);
        let children = std::mem::take(&mut mail.children);
        drop(mail);
        drop(old_waker);
        children
    }

    fn close(&self) {
        let closed = Mail {
            is_closed: true,
            ..Mail::default()
        };
        let mail = std::mem::replace(&mut *self.0.lock(), closed);
        drop(mail);
    }
}

/// Once a tokio task's budget is spent, all its children would be polled in vain, which is
/// quadratic. Waking itself ends the round instead. Never twice in a row, as the budget of a task
/// that blocks on another executor does not come back.
async fn within_budget(child: impl Future<Output = ()>) {
    let mut child = pin!(child);
    let mut has_stepped_aside = false;
    poll_fn(|cx| {
        has_stepped_aside = !has_stepped_aside && !coop::has_budget_remaining();
        if has_stepped_aside {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        child.as_mut().poll(cx)
    })
    .await;
}

/// Dropping it drops every child.
pub(super) struct Executor<'env> {
    borrowing: Arc<Inbox<'env>>,
    owning: Arc<Inbox<'static>>,
    children: FuturesUnordered<BoxFuture<'env, ()>>,
}

impl<'env> Executor<'env> {
    pub(super) fn new(borrowing: Arc<Inbox<'env>>, owning: Arc<Inbox<'static>>) -> Self {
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
        // A child in an inbox may own a handle to that inbox.
        if !crate::sys::is_forked() {
            self.borrowing.close();
            self.owning.close();
        }
    }
}
