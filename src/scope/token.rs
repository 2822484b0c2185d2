//! What a child can come after.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::scheduler::NodeRef;
use crate::completion::{Completion, Event, Op, Timing};
use crate::error::Result;
use crate::stream::Transfer;

/// The end of a child, a nested scope, a latch or an operation. Pass it to
/// [`Scope::after`](crate::Scope::after) to make other children wait for that end.
///
/// A reference to any of those converts into a token. Keep a token to add an edge, or to read a
/// timing, after the handle is gone. Awaiting it gives the error, if any. Dropping it changes
/// nothing.
///
/// A stream can wait for an [`Event`], but not for a token. The token's child may not have been
/// queued yet, and could later have to wait for that same stream.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// gpu.scope(async |s| {
///     let child = s.timed().spawn(async { Ok(6 * 7) });
///     let token = child.token();
///     assert_eq!(child.await?, 42);
///     assert!(token.is_finished() && token.timing().is_some());
///     Ok(())
/// }).await?;
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
#[must_use = "a token does nothing unless it is awaited or a child comes after it"]
pub struct Token {
    end: Event,
    pub(super) node: Option<NodeRef>,
}

/// Call this before a handle of `awaited` is polled, so that a permit is lent before the wait graph
/// learns of the wait.
pub(super) fn note_wait(is_finished: bool, awaited: &Option<NodeRef>) {
    if let (false, Some(awaited)) = (is_finished, awaited) {
        awaited.scheduler.note_waiting(Some(awaited.id));
    }
}

impl Token {
    pub(super) fn new(end: Event, node: Option<NodeRef>) -> Self {
        Self { end, node }
    }

    pub(super) fn completion(&self) -> &Arc<Completion> {
        self.end.completion()
    }

    /// See [`Event::is_finished`].
    pub fn is_finished(&self) -> bool {
        self.end.is_finished()
    }

    /// The task's times, once it has succeeded, if it was added through a
    /// [`timed`](crate::Scope::timed) handle.
    pub fn timing(&self) -> Option<Timing> {
        self.end.timing()
    }
}

impl Future for Token {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        note_wait(self.is_finished(), &self.node);
        Pin::new(&mut self.end).poll(cx)
    }
}

impl From<&Token> for Token {
    fn from(token: &Token) -> Self {
        token.clone()
    }
}

impl From<Event> for Token {
    fn from(event: Event) -> Self {
        Self::new(event, None)
    }
}

impl From<&Event> for Token {
    fn from(event: &Event) -> Self {
        Self::new(event.clone(), None)
    }
}

impl<T> From<&Op<T>> for Token {
    fn from(operation: &Op<T>) -> Self {
        Self::new(operation.event(), None)
    }
}

impl<H> From<&Transfer<H>> for Token {
    fn from(transfer: &Transfer<H>) -> Self {
        Self::new(transfer.event(), None)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token")
            .field("is_finished", &self.is_finished())
            .finish()
    }
}
