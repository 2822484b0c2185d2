//! Drops a scope's future at its next await, when the scope has failed or been cancelled.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::sync::{Arc, Weak};
use std::task::Poll;

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;

use crate::completion::Completion;

const FAILED: u8 = 1;
const CANCELLED: u8 = 1 << 1;
/// The future has asked whether its scope is cancelled, and so ends by itself after a failure.
const HAS_ASKED: u8 = 1 << 2;
const IS_BEING_DROPPED: u8 = 1 << 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Halt {
    /// Closures, and futures that have asked for it, run on.
    Failure,
    /// Only closures run on, and no failure counts.
    Cancellation,
}

/// An outermost scope that a future has opened.
pub(super) trait InnerScope: Send + Sync {
    fn cancel(self: Arc<Self>);
}

#[derive(Default)]
pub(super) struct Stop {
    state: AtomicU8,
    /// How many shielded children its inner scopes have. Dropping it would drop those too.
    shields: AtomicUsize,
    waker: AtomicWaker,
    /// They are cancelled in its stead while it is shielded. Some may have ended.
    inner_scopes: Mutex<Vec<Weak<dyn InnerScope>>>,
    /// The ends of the inner scopes that were dropped with it.
    dropped_scopes: Mutex<Vec<Arc<Completion>>>,
}

impl Stop {
    pub(super) fn request(&self, reason: Halt) {
        let bit = match reason {
            Halt::Failure => FAILED,
            Halt::Cancellation => CANCELLED,
        };
        self.state.fetch_or(bit, SeqCst);
        self.waker.wake();
    }

    pub(super) fn note_asked(&self) {
        if self.state.load(SeqCst) & HAS_ASKED == 0 {
            self.state.fetch_or(HAS_ASKED, SeqCst);
        }
    }

    pub(super) fn note_inner_scope(&self, scope: Weak<dyn InnerScope>) {
        let mut scopes = self.inner_scopes.lock();
        crate::sys::push_pruned(&mut scopes, scope, |old| old.strong_count() > 0);
    }

    /// Has the future's scope wait for an inner scope, if this is what drops that.
    pub(super) fn adopt(&self, inner_scope: &Arc<Completion>) {
        if self.state.load(SeqCst) & IS_BEING_DROPPED != 0 {
            self.dropped_scopes.lock().push(inner_scope.clone());
        }
    }

    /// Polls `future` until it ends or is stopped.
    pub(super) async fn run<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        let polling = poll_fn(|cx| {
            if !self.is_due(Halt::Cancellation) {
                let is_last_poll = self.is_due(Halt::Failure);
                if let Poll::Ready(output) = future.as_mut().poll(cx) {
                    return Poll::Ready(Some(output));
                }
                self.waker.register(cx.waker());
                if !self.is_due(Halt::Failure) {
                    self.cancel_inner_scopes_if_wanted();
                    return Poll::Pending;
                }
                // A whole poll follows the failure, so that it sees the error of what it awaits.
                if !is_last_poll {
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
            }
            self.state.fetch_or(IS_BEING_DROPPED, SeqCst);
            Poll::Ready(None)
        });
        let output = polling.await;
        drop(self.waker.take());
        output
    }

    /// A shielded child may be waiting for the rest of its scope to be dropped.
    fn cancel_inner_scopes_if_wanted(&self) {
        if self.is_wanted(Halt::Failure) {
            let scopes = std::mem::take(&mut *self.inner_scopes.lock());
            (scopes.iter().filter_map(Weak::upgrade)).for_each(InnerScope::cancel);
        }
    }

    /// The ends of the inner scopes that were dropped with it.
    pub(super) fn take_dropped_scopes(&self) -> Vec<Arc<Completion>> {
        std::mem::take(&mut *self.dropped_scopes.lock())
    }

    /// Whether it must stop for `reason`, or for a stronger one.
    pub(super) fn is_due(&self, reason: Halt) -> bool {
        self.is_wanted(reason) && self.shields.load(SeqCst) == 0
    }

    /// The same, but for its shields.
    fn is_wanted(&self, reason: Halt) -> bool {
        let state = self.state.load(SeqCst);
        let has_failed = reason == Halt::Failure && state & (FAILED | HAS_ASKED) == FAILED;
        has_failed || state & CANCELLED != 0
    }
}

/// Keeps a future from being stopped, for as long as it lives.
pub(super) struct Shield(Arc<Stop>);

impl Shield {
    pub(super) fn over(stop: &Arc<Stop>) -> Self {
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
