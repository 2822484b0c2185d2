//! The handle of a scope's child.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::scheduler::NodeRef;
use super::token::{Token, note_wait};
use crate::completion::{Op, Timing, Value};
use crate::error::Error;
use crate::stream::{Transfer, TransferError};

/// A child of a [`Scope`](crate::Scope). Awaiting it gives its value, but you do not have
/// to: if the child fails, its scope returns the error too.
///
/// To take results as they finish, put the handles into a `FuturesUnordered`. Where the scope has
/// an error type of its own, that error goes to the scope, and the handle gets
/// [`Error::ChildFailed`]. Copies that give their host memory back fail with a [`TransferError`].
///
/// # Cancelling
///
/// Dropping it changes nothing: the child runs, and its scope waits for it.
///
/// # Examples
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// use futures::stream::{FuturesUnordered, StreamExt};
///
/// let first = gpu.scope(async |s| {
///     let slow = s.spawn(std::future::pending());
///     let quick = s.spawn(async { Ok("quick") });
///     let mut both = FuturesUnordered::from_iter([slow, quick]);
///     let first = both.next().await.expect("there are two");
///     both.iter().for_each(|loser| loser.cancel());
///     first
/// }).await?;
/// assert_eq!(first, "quick");
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
pub struct Child<T, F = Error> {
    operation: Op<T>,
    /// Absent if it was refused.
    node: Option<NodeRef>,
    failure: PhantomData<fn() -> F>,
}

impl<T, F> Child<T, F> {
    pub(super) fn new(operation: Op<T>, node: Option<NodeRef>) -> Self {
        Self {
            operation,
            node,
            failure: PhantomData,
        }
    }

    /// The same child, which has not been polled, with another value.
    pub(crate) fn with_value<U>(self, value: Value<U>) -> Child<U, F> {
        Child::new(self.operation.with_value(value), self.node)
    }

    /// See [`Op::map`].
    pub(super) fn map<U: 'static, G>(self, convert: fn(T) -> U) -> Child<U, G>
    where
        T: Send + 'static,
    {
        Child::new(self.operation.map(convert), self.node)
    }

    /// See [`Op::settle`].
    pub(super) fn settle<U: 'static>(
        self,
        convert: fn(T, Option<&mut Error>) -> Option<U>,
    ) -> Child<U>
    where
        T: Send + 'static,
    {
        Child::new(self.operation.settle(convert), self.node)
    }

    /// A token for its end.
    ///
    /// See [`Token`] for an example.
    pub fn token(&self) -> Token {
        Token::new(self.operation.event(), self.node.clone())
    }

    /// See [`Op::is_finished`].
    ///
    /// See [`timing`](Self::timing) for an example.
    pub fn is_finished(&self) -> bool {
        self.operation.is_finished()
    }

    /// See [`Token::timing`]. To keep the handle for this, await `&mut child`.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// gpu.scope(async |s| {
    ///     let mut child = s.timed().zeros::<u8>(16);
    ///     (&mut child).await?;
    ///     assert!(child.is_finished() && child.timing().is_some());
    ///     Ok(())
    /// }).await?;
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn timing(&self) -> Option<Timing> {
        self.operation.event().timing()
    }

    /// Cancels this child alone, as [`Scope::cancel`](crate::Scope::cancel) cancels all.
    ///
    /// The scope then ignores this child's result. But if the child fails, so do the children that
    /// come after it, and their failure does fail the scope.
    pub fn cancel(&self) {
        if let Some(node) = &self.node {
            node.cancel();
        }
    }
}

impl<T, F> Child<T, F> {
    /// Drops the handle of a device child, and returns the error if the call was refused.
    pub(super) fn detach(self) -> Result<(), Error> {
        let completion = self.operation.completion().clone();
        self.operation.detach()?;
        // An operation that has a place on a stream was accepted, even if it has failed since.
        match completion.position {
            Some(_) => Ok(()),
            None => completion.result(),
        }
    }
}

impl<T> Future for Child<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        note_wait(self.is_finished(), &self.node);
        Pin::new(&mut self.operation).poll(cx)
    }
}

impl<H> Future for Child<H, TransferError<H>> {
    type Output = Result<H, TransferError<H>>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        note_wait(self.is_finished(), &self.node);
        Transfer::poll_operation(&mut self.operation, cx)
    }
}

impl<T, F> From<&Child<T, F>> for Token {
    fn from(child: &Child<T, F>) -> Self {
        child.token()
    }
}

impl<T, F> fmt::Debug for Child<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Child")
            .field("is_finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}
