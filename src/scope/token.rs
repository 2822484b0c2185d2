//! What a child can come after.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::plan::Id;
use super::tree::Tree;
use crate::completion::{Completion, Event, Op, Timing};
use crate::error::Result;
use crate::stream::Transfer;

/// The end of a child, a nested scope, a latch or an operation, for [`Scope::after`](crate::Scope::after).
///
/// References to all of those convert into it. Keep one to state an edge, or read a timing, after
/// the handle is gone. Awaiting it gives the error, if any. Dropping it changes nothing.
///
/// Unlike an [`Event`], no stream can wait for it. A child may not have its place in any order
/// yet, and could come to wait for that very stream.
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
    pub(super) member: Option<Member>,
}

/// A vertex of some tree's plan, which may be gone.
#[derive(Clone)]
pub(super) struct Member {
    pub tree: Arc<Tree>,
    pub id: Id,
}

impl Member {
    pub(super) fn cancel(&self) {
        self.tree
            .change(|plan, agenda| plan.cancel(self.id, agenda));
    }
}

/// For a handle of `awaited` that is about to be polled. This comes first, so that a seat is lent
/// before the wait graph hears of the await.
pub(super) fn note_wait(is_finished: bool, awaited: &Option<Member>) {
    if let (false, Some(awaited)) = (is_finished, awaited) {
        awaited.tree.note_waiting(Some(awaited.id));
    }
}

impl Token {
    pub(super) fn new(end: Event, member: Option<Member>) -> Self {
        Self { end, member }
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
        note_wait(self.is_finished(), &self.member);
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
