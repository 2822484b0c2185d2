//! A cloneable token for an operation.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::{Completion, Stage, Timing, Wait};
use crate::error::Result;

/// The end of one operation, for any number of tasks and streams to wait for.
///
/// It comes from [`Op::event`](crate::Op::event) or [`Stream::record_event`](crate::Stream::record_event).
/// Awaiting it gives the operation's error, if any. Dropping it changes nothing.
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// let (first, second) = (gpu.stream(), gpu.stream());
/// let zeros = first.zeros::<f32>(1024);
/// let zeroed = zeros.event();
/// second.wait_for(&zeroed).await?;
/// zeroed.clone().await?;
/// assert!(zeroed.is_finished());
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[must_use = "an event does nothing unless it is awaited or waited for"]
pub struct Event(Wait);

impl Event {
    pub(crate) fn new(completion: Arc<Completion>) -> Self {
        completion.want();
        Self(Wait::new(completion, Stage::Done))
    }

    pub(crate) fn completion(&self) -> &Arc<Completion> {
        &self.0.completion
    }

    /// Whether awaiting it would return at once. While nobody awaits an operation, its end is
    /// noticed a few milliseconds late.
    pub fn is_finished(&self) -> bool {
        self.completion().has_reached(Stage::Done)
    }

    /// The operation's times, once it has succeeded, if its stream was
    /// [`timed`](crate::Stream::timed).
    ///
    /// See [`Timing`] for an example.
    pub fn timing(&self) -> Option<Timing> {
        crate::sys::check_not_forked().ok()?;
        self.completion().timing()
    }
}

impl Clone for Event {
    fn clone(&self) -> Self {
        Self::new(self.completion().clone())
    }
}

impl Future for Event {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        Pin::new(&mut self.0).poll(cx)
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("is_finished", &self.is_finished())
            .finish()
    }
}
