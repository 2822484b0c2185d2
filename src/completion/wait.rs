//! Ways to wait for a [`Completion`] that is somebody else's. Each tells the reactor to hurry.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::Thread;
use std::time::Instant;

use super::{Awaited, Awaiter, Completion, Poller, Position, Stage};
use crate::error::Result;
use crate::sys;

impl Completion {
    /// Tells the reactor that somebody waits for this operation to be done.
    pub(crate) fn demand(&self) {
        if let Some(position) = &self.position
            && let Some(poller) = position.poller()
        {
            self.flush(&*poller, false);
            poller.demand(position.number());
        }
    }

    /// Keeps it from waiting for company. `poller` is its own.
    #[inline]
    pub(super) fn flush(&self, poller: &dyn Poller, may_submit: bool) {
        if !self.has_reached(Stage::Submitted) {
            poller.flush(may_submit);
        }
    }

    /// Has `waker` woken once, at `stage`. Returns false, instead, if that is reached.
    pub(crate) fn wake_at(&self, stage: Stage, key: &mut Option<usize>, waker: &Waker) -> bool {
        if !self.watch(stage, key, waker) {
            return false;
        }
        self.want();
        if stage == Stage::Done {
            self.demand();
        } else if let Some(poller) = self.position.as_ref().and_then(Position::poller) {
            self.flush(&*poller, false);
        }
        true
    }

    /// Blocks until the operation is done, or the deadline has passed. Returns whether it is done.
    pub(crate) fn block_until(self: &Arc<Self>, deadline: Option<Instant>) -> bool {
        let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
        let mut wait = Wait::new(self.clone(), Stage::Done);
        let mut context = Context::from_waker(&waker);
        while Pin::new(&mut wait).poll(&mut context).is_pending() {
            match deadline.map(|deadline| deadline.checked_duration_since(Instant::now())) {
                None => std::thread::park(),
                Some(Some(left)) => std::thread::park_timeout(left),
                Some(None) => return false,
            }
        }
        true
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// A future for one stage of an operation, which yields the failure so far.
pub(crate) struct Wait {
    pub completion: Arc<Completion>,
    stage: Stage,
    key: Option<usize>,
}

impl Wait {
    pub(crate) fn new(completion: Arc<Completion>, stage: Stage) -> Self {
        Self {
            completion,
            stage,
            key: None,
        }
    }
}

impl Future for Wait {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        sys::check_not_forked()?;
        let Self {
            completion,
            stage,
            key,
        } = self.get_mut();
        if !completion.has_reached(*stage) && completion.wake_at(*stage, key, cx.waker()) {
            Awaited::note(completion, cx.waker());
            if let Some(key) = *key {
                completion.note_await(Awaiter::Other(*stage, key), true);
            }
            return Poll::Pending;
        }
        Poll::Ready(completion.result())
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        if let Some(key) = self.key
            && !sys::is_forked()
        {
            self.completion.unwatch(self.stage, key);
        }
    }
}

/// Runs `then`, which must be quick, on the thread that finishes the last of `completions`.
pub(crate) fn when_all_done(
    completions: impl IntoIterator<Item = Arc<Completion>>,
    then: impl FnOnce() + Send + Sync + 'static,
) {
    // Each completion holds a clone of the waker until it is done, so the last clone's drop is
    // the moment.
    let waker = Waker::from(Arc::new(RunOnDrop(Some(then))));
    for completion in completions {
        completion.wake_at(Stage::Done, &mut None, &waker);
    }
}

/// What finishes when the first of `completions` has, or at once if there are none.
pub(crate) fn first_done(completions: Vec<Arc<Completion>>) -> Arc<Completion> {
    let first = Arc::new(Completion::begun());
    let waker = Waker::from(Arc::new(Finish(first.clone())));
    let mut waits = Vec::from_iter(completions.into_iter().map(|it| Wait::new(it, Stage::Done)));
    let watch = |wait: &mut Wait| wait.completion.wake_at(Stage::Done, &mut wait.key, &waker);
    if waits.is_empty() || !waits.iter_mut().all(watch) {
        waker.wake();
    }
    // One of the others may stay pending for any time, and must not collect wakers.
    when_all_done([first.clone()], move || drop(waits));
    first
}

struct Finish(Arc<Completion>);

impl Wake for Finish {
    fn wake(self: Arc<Self>) {
        self.0.finish(Ok(()));
    }
}

struct RunOnDrop<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> Wake for RunOnDrop<F> {
    fn wake(self: Arc<Self>) {}
}

impl<F: FnOnce()> Drop for RunOnDrop<F> {
    fn drop(&mut self) {
        if let Some(then) = self.0.take() {
            then();
        }
    }
}
