//! The future of a copy that owns its host memory.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use crate::completion::{Event, Op};
use crate::error::Error;

/// A queued copy that gives its host memory `H` back, in the error too.
///
/// In all else it is like an [`Op`]. If it is dropped, the copy goes on and `H` is dropped after.
///
/// ```
/// # futures::executor::block_on(async {
/// # let stream = async_hip::Device::best().await?.stream();
/// let mut buffer = stream.zeros(2).await?;
/// stream.upload_into(&mut buffer, [1, 2]).detach()?;
///
/// let download = stream.download_into(&buffer, vec![0; 2]);
/// download.event().await?;
/// assert!(download.is_finished() && !download.abort());
/// assert_eq!(download.await?, [1, 2]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[must_use = "the copy runs anyway, but a refused call reports its error only here: await it or call `detach`"]
pub struct Transfer<H>(pub(crate) Op<H>);

impl<H> Transfer<H> {
    /// See [`Op::event`].
    pub fn event(&self) -> Event {
        self.0.event()
    }

    /// See [`Op::is_finished`].
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// See [`Op::detach`].
    ///
    /// # Errors
    ///
    /// The reason, if the call was refused. If a retry can succeed, [`Error::take_data`] gives the
    /// host memory back.
    pub fn detach(self) -> Result<(), Error> {
        self.0.detach()
    }

    /// See [`Op::abort`].
    pub fn abort(&self) -> bool {
        self.0.abort()
    }

    pub(crate) fn poll_operation(
        operation: &mut Op<H>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<H, TransferError<H>>> {
        let (outcome, host) = ready!(operation.poll_parts(cx));
        let host = host.expect("a transfer has its host memory until it resolves");
        Poll::Ready(match outcome {
            Ok(()) => Ok(host),
            Err(error) => Err(TransferError { error, host }),
        })
    }
}

impl<H> Future for Transfer<H> {
    type Output = Result<H, TransferError<H>>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Self::poll_operation(&mut self.0, cx)
    }
}

impl<H> fmt::Debug for Transfer<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transfer").field(&self.0).finish()
    }
}

/// A failed [`Transfer`] or [`HostRange`](crate::HostRange), with its host memory. `?` turns it
/// into an [`Error`]. For an error type of your own, implement `From<TransferError<H>>` too, or
/// write `.map_err(Error::from)?`.
///
/// After a failed download, that memory holds a mix of its old and its new bytes. But where the
/// device has failed in a way that may not have stopped the copy, a pinned destination is leaked,
/// and the error holds an empty buffer. That is so for every fault on AMD, and for a device that can
/// no longer be queried.
///
/// ```
/// # futures::executor::block_on(async {
/// # let stream = async_hip::Device::best().await?.stream();
/// let mut buffer = stream.zeros(2).await?;
/// let failed = stream.upload_into(&mut buffer, vec![1, 2, 3]).await.unwrap_err();
/// assert!(matches!(failed.error(), async_hip::Error::LengthMismatch { .. }));
/// assert_eq!(failed.into_parts().1, [1, 2, 3]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
pub struct TransferError<H> {
    pub(super) error: Error,
    pub(super) host: H,
}

impl<H> TransferError<H> {
    /// What went wrong.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The error and the host memory.
    pub fn into_parts(self) -> (Error, H) {
        (self.error, self.host)
    }
}

impl<H> From<TransferError<H>> for Error {
    fn from(failed: TransferError<H>) -> Self {
        failed.error
    }
}

impl<H> fmt::Display for TransferError<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<H> std::error::Error for TransferError<H> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}

impl<H> fmt::Debug for TransferError<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TransferError")
            .field("error", &self.error)
            .finish_non_exhaustive()
    }
}
