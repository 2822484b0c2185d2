//! The future of an operation.

use std::cell::Cell;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;

use super::self_check::SelfCheck;
use super::{
    Awaited, Awaiter, Completion, ErrorSink, Event, Guarded, Stage, when_all_done, yielding,
};
use crate::error::{Error, Result};
use crate::sys;

thread_local! {
    /// The address of the completion of the operation that this thread made last.
    static NEWEST: Cell<usize> = const { Cell::new(0) };
}

/// Where running work keeps, or will put, an operation's value.
pub(crate) type Slot<T> = Mutex<Option<T>>;

/// What an [`Op`] hands out when it is done.
pub(crate) enum Value<T> {
    /// The work does not need it, or keeps its memory alive by other means.
    Held(Option<T>),
    Shared(Arc<Slot<T>>),
    Guarded(Arc<Guarded<T>>),
    Mapped(super::mapped::Mapped<T>),
    Checked(Box<Checked<T>>),
}

/// A value that is handed out only if a check passes, which is made as the future resolves.
pub(crate) struct Checked<T> {
    value: Option<T>,
    check: Box<dyn Fn() -> Result<()> + Send + Sync>,
}

impl<T> From<T> for Value<T> {
    fn from(value: T) -> Self {
        Self::Held(Some(value))
    }
}

/// Work that is already queued. Awaiting it gives the result.
///
/// It is `Send + 'static`, borrows nothing, and works under any executor.
///
/// # Cancelling
///
/// Dropping or forgetting it detaches the work, which still runs and keeps its memory alive until
/// then. If detached work fails, whatever next reads its output fails with [`Error::Poisoned`],
/// and the next [`synchronize`](crate::Stream::synchronize) returns its error. That also returns
/// the error of a call that was refused outright, unless [`detach`](Self::detach) has.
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
    /// Its number among the operations that share the completion, if there may be others.
    twin: Option<u32>,
}

enum Phase {
    /// Nothing was queued, and nobody has seen the error yet.
    Refused,
    Unpolled,
    /// Boxed, to keep the many futures of a burst small.
    Checking(Box<SelfCheck>),
    /// The completion holds this future's waker.
    Watching,
    /// The same, under a key, for a twin after the first.
    Sharing(usize),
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
            twin: None,
        }
    }

    #[inline]
    pub(crate) fn of_twin(completion: Arc<Completion>, number: u32, value: T) -> Self {
        let mut operation = Self::new(Ok(completion), value);
        operation.twin = Some(number);
        operation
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
            twin: self.twin,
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
        match &mut self.value {
            Value::Held(value) => value.take(),
            Value::Shared(slot) => slot.lock().take(),
            Value::Guarded(guarded) => guarded.take_after(&self.completion),
            Value::Mapped(mapped) => mapped.take(None),
            Value::Checked(checked) => checked.value.take(),
        }
    }

    /// The error for the user, with whatever the value gives back in it. As for `take_value`.
    #[cold]
    fn settle_error(&mut self, mut error: Error) -> Error {
        match &mut self.value {
            Value::Mapped(mapped) => drop(mapped.take(Some(&mut error))),
            _ => drop(self.take_value()),
        }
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
    pub(crate) fn yield_meanwhile(&self) -> impl Future<Output = ()> + use<T> {
        yielding::yield_during(self.completion.clone())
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
        let shared = self.completion.clone();
        let Some(number) = self.twin.filter(|_| !shared.has_passed(Stage::Submitted)) else {
            return Event::new(shared);
        };
        // A later twin's abort would fail the shared completion.
        let own = Arc::new(Completion::begun());
        let event = Event::new(own.clone());
        if sys::check_not_forked().is_ok() {
            when_all_done([shared.clone()], move || {
                own.finish(shared.result_of_twin(number))
            });
        }
        event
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
    /// A withdrawn operation keeps its place in the order. When its turn comes, it fails with
    /// [`Error::Cancelled`] and poisons what it would have written. A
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
        match self.twin {
            Some(number) => !sys::is_forked() && self.completion.abort_twin(number),
            None => self.completion.abort(),
        }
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
                let outcome = self.completion.result_of_twin(self.twin.unwrap_or(0));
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
            Phase::Unpolled if self.twin > Some(0) => return self.poll_shared(None, cx),
            &mut Phase::Sharing(key) => return self.poll_shared(Some(key), cx),
            Phase::Unpolled => SelfCheck::if_imminent(&self.completion),
            Phase::Watching => SelfCheck::if_alerted(&self.completion),
            Phase::Checking(check) => {
                ready!(check.resume(&self.completion, cx));
                None
            }
            Phase::Refused => None,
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

    fn poll_shared(&mut self, mut key: Option<usize>, cx: &mut Context<'_>) -> Poll<()> {
        if !self.is_finished()
            && self.completion.wake_at(Stage::Done, &mut key, cx.waker())
            && let Some(key) = key
        {
            self.phase = Phase::Sharing(key);
            return Poll::Pending;
        }
        Poll::Ready(())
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
            Phase::Sharing(key) => self.completion.unwatch(Stage::Done, key),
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
