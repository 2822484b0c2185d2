//! Letting the executor's other tasks run.
//!
//! tokio's own way to yield is the fairest and wakes no other worker, but it never wakes a future
//! that another executor is blocking on within a tokio task. So each yield here has a second wake.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::Completion;

/// Asks to be polled again: on tokio, after other tasks, timers and sockets have had their turn.
pub(super) fn ask_for_next_poll(cx: &mut Context<'_>) {
    if pin!(tokio::task::yield_now()).poll(cx).is_ready() {
        cx.waker().wake_by_ref();
    }
}

/// Yields once, and is back when `operation` is done at the latest.
pub(super) async fn yield_during(operation: Arc<Completion>) {
    once(|cx| {
        ask_for_next_poll(cx);
        if !operation.follow(cx.waker().clone()) {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    })
    .await;
}

/// Spends a unit of the task's budget. If there is none, the caller yields once, and then goes on.
pub(super) fn poll_budget(cx: &mut Context<'_>) -> Poll<()> {
    let spent = tokio::task::coop::poll_proceed(cx).map(|unit| unit.made_progress());
    if spent.is_pending() {
        cx.waker().wake_by_ref();
    }
    spent
}

/// Keeps a loop that never has to wait from holding its thread.
pub(crate) async fn spend_budget() {
    once(poll_budget).await;
}

/// A future that is ready at its second poll, if not at its first.
fn once(mut first: impl FnMut(&mut Context<'_>) -> Poll<()>) -> impl Future<Output = ()> {
    let mut is_first = true;
    poll_fn(move |cx| match std::mem::take(&mut is_first) {
        true => first(cx),
        false => Poll::Ready(()),
    })
}
