//! Stops a body or an async child at its next await, when its scope fails or is cancelled.

use std::pin::Pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use pin_project::pin_project;

use crate::completion::Completion;

const FAILED: u8 = 1;
const CANCELLED: u8 = 1 << 1;
/// The future has asked whether its scope is cancelled, so a failure does not stop it.
const IS_OBSERVED: u8 = 1 << 2;
const IS_BEING_DROPPED: u8 = 1 << 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StopReason {
    /// Closures keep running, and so do futures that have asked whether they are cancelled.
    Failure,
    /// Only closures keep running, and failures are ignored.
    Cancellation,
}

/// An outermost scope that a future has opened.
pub(super) trait InnerScope: Send + Sync {
    fn cancel(self: Arc<Self>);
}

#[derive(Default)]
pub(super) struct StopSignal {
    state: AtomicU8,
    /// How many shielded children its inner scopes have. Dropping it would drop those too.
    shields: AtomicUsize,
    waker: AtomicWaker,
    /// While it is shielded, these are cancelled instead of it. Some may have ended.
    inner_scopes: Mutex<Vec<Weak<dyn InnerScope>>>,
    /// The ends of the inner scopes that were dropped with it.
    dropped_scopes: Mutex<Vec<Arc<Completion>>>,
}

impl StopSignal {
    pub(super) fn request(&self, reason: StopReason) {
        let bit = match reason {
            StopReason::Failure => FAILED,
            StopReason::Cancellation => CANCELLED,
        };
        self.state.fetch_or(bit, SeqCst);
        self.waker.wake();
    }

    pub(super) fn note_observed(&self) {
        if self.state.load(SeqCst) & IS_OBSERVED == 0 {
            self.state.fetch_or(IS_OBSERVED, SeqCst);
        }
    }

    pub(super) fn note_inner_scope(&self, scope: Weak<dyn InnerScope>) {
        let mut scopes = self.inner_scopes.lock();
        crate::sys::push_pruned(&mut scopes, scope, |old| old.strong_count() > 0);
    }

    /// If an inner scope is dropped because this future is stopped, makes the future's own scope
    /// wait for the inner one's end.
    pub(super) fn adopt(&self, inner_scope: &Arc<Completion>) {
        if self.state.load(SeqCst) & IS_BEING_DROPPED != 0 {
            self.dropped_scopes.lock().push(inner_scope.clone());
        }
    }

    /// A shielded child of an inner scope may be waiting for its siblings to be dropped.
    fn cancel_inner_scopes_if_requested(&self) {
        if self.is_requested(StopReason::Failure) {
            let scopes = std::mem::take(&mut *self.inner_scopes.lock());
            (scopes.iter().filter_map(Weak::upgrade)).for_each(InnerScope::cancel);
        }
    }

    /// The ends of the inner scopes that were dropped with it.
    pub(super) fn take_dropped_scopes(&self) -> Vec<Arc<Completion>> {
        std::mem::take(&mut *self.dropped_scopes.lock())
    }

    /// Whether it must stop for `reason`, or for a stronger one.
    pub(super) fn must_stop(&self, reason: StopReason) -> bool {
        self.is_requested(reason) && self.shields.load(SeqCst) == 0
    }

    /// The same, ignoring its shields.
    fn is_requested(&self, reason: StopReason) -> bool {
        let state = self.state.load(SeqCst);
        let has_failed = reason == StopReason::Failure && state & (FAILED | IS_OBSERVED) == FAILED;
        has_failed || state & CANCELLED != 0
    }
}

/// Polls a future until it ends, or gives `None` once `signal` says that it must be dropped.
#[pin_project]
pub(super) struct Stoppable<'a, F> {
    pub signal: &'a StopSignal,
    #[pin]
    pub future: F,
}

impl<F: Future> Future for Stoppable<'_, F> {
    type Output = Option<F::Output>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let signal = *this.signal;
        if !signal.must_stop(StopReason::Cancellation) {
            let is_last_poll = signal.must_stop(StopReason::Failure);
            if let Poll::Ready(output) = this.future.poll(cx) {
                drop(signal.waker.take());
                return Poll::Ready(Some(output));
            }
            signal.waker.register(cx.waker());
            if !signal.must_stop(StopReason::Failure) {
                signal.cancel_inner_scopes_if_requested();
                return Poll::Pending;
            }
            // One whole poll follows a failure, so the future sees the error of what it awaits.
            if !is_last_poll {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
        }
        signal.state.fetch_or(IS_BEING_DROPPED, SeqCst);
        drop(signal.waker.take());
        Poll::Ready(None)
    }
}

/// Keeps a future from being stopped, until this is dropped.
pub(super) struct Shield(Arc<StopSignal>);

impl Shield {
    pub(super) fn over(stop: &Arc<StopSignal>) -> Self {
        stop.shields.fetch_add(1, SeqCst);
        Self(stop.clone())
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        if self.0.shields.fetch_sub(1, SeqCst) == 1 {
            self.0.waker.wake();
        }
    }
}
