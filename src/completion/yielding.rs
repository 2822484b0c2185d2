//! Letting the executor's other tasks run.
//!
//! tokio's own way to yield is the fairest and wakes no other worker. But it never wakes a future
//! that another executor is blocking on within a tokio task, so each yield here has a second wake.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use super::Completion;

/// Asks to be polled again: on tokio, after other tasks, timers and sockets have been served.
pub(super) fn ask_for_next_poll(cx: &mut Context<'_>) {
    if pin!(tokio::task::yield_now()).poll(cx).is_ready() {
        cx.waker().wake_by_ref();
    }
}

/// Spends a unit of the task's budget. If there is none, the caller yields once, and then goes on.
pub(super) fn poll_budget(cx: &mut Context<'_>) -> Poll<()> {
    let spent = tokio::task::coop::poll_proceed(cx).map(|unit| unit.made_progress());
    if spent.is_pending() {
        cx.waker().wake_by_ref();
    }
    spent
}

/// Yields once, and resolves when its operation is done at the latest.
pub(crate) struct YieldDuring(pub(super) Option<Arc<Completion>>);

impl Future for YieldDuring {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Some(operation) = self.0.take() else {
            return Poll::Ready(());
        };
        ask_for_next_poll(cx);
        if !operation.follow(cx.waker().clone()) {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

/// Keeps a loop that never has to wait from holding its thread.
#[derive(Default)]
pub(crate) struct SpendBudget {
    has_yielded: bool,
}

impl Future for SpendBudget {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if std::mem::replace(&mut self.has_yielded, true) {
            return Poll::Ready(());
        }
        poll_budget(cx)
    }
}
