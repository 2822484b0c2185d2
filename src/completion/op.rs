//! The future of an operation.

use std::cell::Cell;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::self_check::SelfCheck;
use super::value::Checked;
use super::yielding::{self, YieldDuring};
use super::{Awaited, Awaiter, Completion, ErrorSink, Event, Stage, Value};
use crate::error::{Error, Result};
use crate::sys;

thread_local! {
    /// The address of the completion of the operation that this thread made last.
    static NEWEST: Cell<usize> = const { Cell::new(0) };
}

/// Work that is already queued. Awaiting it gives the result.
///
/// It is `Send + 'static`, borrows nothing, and works under any executor.
///
/// # Cancelling
///
/// Dropping or forgetting it detaches the work, which still runs and keeps its memory alive until
/// then. If detached work fails, whatever next reads its output fails with [`Error::Poisoned`],
/// and the next [`synchronize`](crate::Stream::synchronize) returns its error. If a call was
/// refused and you drop its future, `synchronize` returns that error too. [`detach`](Self::detach)
/// returns it at once instead.
///
/// # Examples
///
/// ```
/// # futures::executor::block_on(async {
/// # let stream = async_hip::Device::best().await?.stream();
/// let mut buffer = stream.zeros::<u32>(4).await?;
/// stream.fill(&mut buffer, 7).detach()?;
/// assert_eq!(stream.download(&buffer).await?, [7; 4]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[must_use = "the work runs anyway, but its error would wait for the next `synchronize`: await it or call `detach`"]
pub struct Op<T> {
    completion: Arc<Completion>,
    value: Value<T>,
    phase: Phase,
}

enum Phase {
    /// Nothing was queued, and nobody has seen the error yet.
    Refused,
    Unpolled,
    /// Boxed, to keep the many futures of a burst small.
    Checking(Box<SelfCheck>),
    /// The completion holds this future's waker.
    Watching,
    Over,
}

// The value is only ever moved, never pinned.
impl<T> Unpin for Op<T> {}

impl<T> Op<T> {
    /// The future of work that was queued, or of a call that was refused.
    pub(crate) fn new(queued: Result<Arc<Completion>>, value: impl Into<Value<T>>) -> Self {
        let (completion, phase) = match queued {
            Ok(completion) => (completion, Phase::Unpolled),
            Err(error) => {
                let completion = Arc::new(Completion::new(None));
                completion.finish(Err(error));
                (completion, Phase::Refused)
            }
        };
        NEWEST.set(Arc::as_ptr(&completion).addr());
        Self {
            completion,
            value: value.into(),
            phase,
        }
    }

    /// The future of what `queue` queues, or of its refusal.
    pub(crate) fn attempt(queue: impl FnOnce() -> Result<Self>) -> Self {
        sys::check_not_forked()
            .and_then(|()| queue())
            .unwrap_or_else(|error| Self::new(Err(error), Value::Held(None)))
    }

    /// The same operation, which has not been polled, with another value.
    pub(crate) fn with_value<U>(mut self, value: impl Into<Value<U>>) -> Op<U> {
        Op {
            completion: self.completion.clone(),
            value: value.into(),
            phase: std::mem::replace(&mut self.phase, Phase::Over),
        }
    }

    /// The same operation, whose refusal or failure something else reports.
    pub(crate) fn reported(mut self) -> Self {
        if matches!(self.phase, Phase::Refused) {
            self.phase = Phase::Unpolled;
        }
        self.completion.set_reported_elsewhere();
        self
    }

    /// The same operation, whose refusal, if any, goes to `sink` unless it is read.
    #[inline]
    pub(crate) fn refusing_to<S: ErrorSink + 'static>(self, sink: &Arc<S>) -> Self {
        if matches!(self.phase, Phase::Refused) {
            self.completion.report_if_unread(sink.clone());
        }
        self
    }

    /// The same operation, which holds its value, and also fails if `check` does. That is called only if the future
    /// is polled to its end, and would succeed otherwise.
    pub(crate) fn checking(
        mut self,
        check: impl Fn() -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let (value, check) = (self.take_value(), Box::new(check));
        self.value = Value::Checked(Box::new(Checked { value, check }));
        self
    }

    pub(crate) fn completion(&self) -> &Arc<Completion> {
        &self.completion
    }

    /// Only once the work is done with it.
    pub(crate) fn take_value(&mut self) -> Option<T> {
        self.value.take(&self.completion, None)
    }

    /// The error for the user, with whatever the value gives back in it. As for `take_value`.
    #[cold]
    fn settle_error(&mut self, mut error: Error) -> Error {
        drop(self.value.take(&self.completion, Some(&mut error)));
        error
    }

    /// Moves the value to a handle that is only good for [`take_value`](Self::take_value).
    pub(crate) fn split_off_value(&mut self) -> Self {
        let value = std::mem::replace(&mut self.value, Value::Held(None));
        let mut holder = Self::new(Ok(self.completion.clone()), value);
        holder.phase = Phase::Over;
        holder
    }

    /// Lets the executor's other tasks run once.
    pub(crate) fn yield_meanwhile(&self) -> YieldDuring {
        YieldDuring(Some(self.completion.clone()))
    }

    /// A token with which other tasks and streams can wait for this operation.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// let zeros = stream.zeros::<u8>(16);
    /// zeros.event().await?;
    /// assert!(zeros.is_finished());
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn event(&self) -> Event {
        Event::new(self.completion.clone())
    }

    /// Whether awaiting it would return at once. While nobody awaits an operation, its end is
    /// noticed a few milliseconds late.
    ///
    /// See [`event`](Self::event) for an example.
    pub fn is_finished(&self) -> bool {
        self.completion.has_reached(Stage::Done)
    }

    /// Lets the work run with nobody waiting. If it fails, the next
    /// [`synchronize`](crate::Stream::synchronize) says so.
    ///
    /// # Errors
    ///
    /// The reason, if the call was refused and so nothing was queued.
    pub fn detach(mut self) -> Result<()> {
        if matches!(self.phase, Phase::Refused) {
            self.phase = Phase::Over;
            return (self.completion.result()).map_err(|error| self.settle_error(error));
        }
        Ok(())
    }

    /// Withdraws the work, unless it has been given to the driver. Returns whether it was in time.
    ///
    /// A withdrawn operation keeps its place in the order. When the stream reaches it, it fails
    /// with [`Error::Cancelled`] and poisons what it would have written. A
    /// [parent](crate::Stream::launch_parent) that has begun stops before its next wave.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// let mut buffer = stream.zeros::<u8>(1).await?;
    /// let fill = stream.fill(&mut buffer, 7);
    /// let was_in_time = fill.abort();
    /// assert_eq!(fill.await.is_err(), was_in_time);
    /// assert_eq!(stream.download(&buffer).await.is_err(), was_in_time);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn abort(&self) -> bool {
        self.completion.abort()
    }

    /// Resolves to the outcome and, where there is one even after a failure, the value.
    pub(crate) fn poll_parts(&mut self, cx: &mut Context<'_>) -> Poll<(Result<()>, Option<T>)> {
        let outcome = ready!(self.poll_outcome(cx));
        Poll::Ready((outcome, self.take_value()))
    }

    fn poll_outcome(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let outcome = match sys::check_not_forked() {
            Ok(()) => {
                if self.poll_done(cx).is_pending() {
                    Awaited::note(&self.completion, cx.waker());
                    return Poll::Pending;
                }
                let outcome = self.completion.result();
                match &self.value {
                    Value::Checked(checked) => outcome.and_then(|()| (checked.check)()),
                    _ => outcome,
                }
            }
            forked => forked,
        };
        self.phase = Phase::Over;
        Poll::Ready(outcome)
    }

    fn poll_done(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        // A loop of operations that are over before they are awaited would never yield. Only the
        // newest is charged to tokio's budget: a `join_all` of finished ones would turn quadratic.
        if self.is_finished() && NEWEST.replace(0) == Arc::as_ptr(&self.completion).addr() {
            ready!(yielding::poll_budget(cx));
        }
        let check = match &mut self.phase {
            Phase::Over => panic!("an operation was polled after it had resolved"),
            Phase::Unpolled => SelfCheck::if_imminent(&self.completion),
            Phase::Checking(check) => {
                ready!(check.resume(&self.completion, cx));
                None
            }
            Phase::Watching | Phase::Refused => None,
        };
        if let Some(mut check) = check
            && check.begin(&self.completion, cx).is_pending()
        {
            self.phase = Phase::Checking(Box::new(check));
            return Poll::Pending;
        }
        if self.is_finished() || !self.completion.watch_as_owner(cx.waker()) {
            return Poll::Ready(());
        }
        self.phase = Phase::Watching;
        self.completion.demand();
        self.completion.note_await(Awaiter::Owner, true);
        Poll::Pending
    }
}

impl<T> Future for Op<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        Poll::Ready(match ready!(self.poll_outcome(cx)) {
            Ok(()) => self.take_value().ok_or(Error::ThreadLost),
            Err(error) => Err(self.settle_error(error)),
        })
    }
}

impl<T> Drop for Op<T> {
    fn drop(&mut self) {
        if matches!(self.phase, Phase::Over) || sys::is_forked() {
            return;
        }
        let is_reported = self.completion.abandon();
        match self.phase {
            // A waker left behind would keep its task's memory alive.
            Phase::Checking(_) | Phase::Watching => self.completion.unwatch_as_owner(),
            Phase::Refused if !is_reported => {
                if let Err(error) = self.completion.result() {
                    tracing::warn!(%error, "a refused operation was dropped unread");
                }
            }
            _ => {}
        }
    }
}

impl<T> fmt::Debug for Op<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Op")
            .field("is_finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}
