//! The operations that users call.

mod borrowed;
mod bounce;
mod copy;
mod discarded;
mod download;
mod enqueue;
mod fill;
mod handles;
mod host_range;
mod launch;
mod modifiers;
mod nested;
mod new_buffer;
mod poison;
mod probe;
mod reset;
mod staged;
mod transfer;
mod upload;

use std::fmt;
use std::sync::Arc;

use tokio::sync::Semaphore;

pub(crate) use copy::check_lengths;
pub(crate) use discarded::Discarded;
pub use enqueue::Enqueue;
pub(crate) use enqueue::Sealed;
pub use host_range::HostRange;
pub(crate) use modifiers::{After, Modifiers};
pub(crate) use new_buffer::Upload;
pub use transfer::{Transfer, TransferError};

use crate::backend::Priority;
use crate::completion::{Completion, Event, Op, Value};
use crate::device::Device;
use crate::error::Result;
use crate::memory::Region;
use crate::runtime::{Command, Mode, Need, Request, StreamState};

/// A sequence of operations on one device, which run in the order of the calls.
///
/// No call blocks. Each queues its work at once and returns an [`Op`], so several can be queued
/// before any is awaited. Different streams run side by side, except where they use the same
/// bytes: that order is inferred.
///
/// Clones are cheap, and are the same stream. Dropping it lets its work finish.
///
/// # Errors
///
/// Besides its own errors, every operation can fail with:
///
/// - [`WrongDevice`](crate::Error::WrongDevice), for a buffer or kernel of another device;
/// - [`Overloaded`](crate::Error::Overloaded), if the backlog is full (see [`ready`](Self::ready));
/// - [`Cycle`](crate::Error::Cycle), behind an operation that waits for the calling code, through a
///   [scope's child](crate::Scope::after);
/// - [`Poisoned`](crate::Error::Poisoned), if it reads what a failed operation should have written;
/// - [`DeviceFault`](crate::Error::DeviceFault), [`ShutDown`](crate::Error::ShutDown) or
///   [`Forked`](crate::Error::Forked).
///
/// # Cancelling
///
/// Dropping or forgetting an operation's future detaches it: the work still runs, and keeps its
/// memory until then. [`Op::abort`] withdraws work that has not reached the driver.
///
/// # Examples
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// let stream = gpu.stream();
/// assert_eq!(stream.device().id(), gpu.id());
///
/// let mut buffer = stream.zeros::<u32>(2).await?;
/// let (fill, download) = (stream.fill(&mut buffer, 7), stream.download(&buffer));
/// assert_eq!(download.await?, [7, 7]);
/// fill.await?;
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct Stream {
    device: Device,
    pub(crate) queue: Arc<StreamState>,
    /// Counts the staging memory that this stream may still take, in small blocks.
    staging_quota: Arc<Semaphore>,
    /// What this handle adds to each operation.
    modifiers: Option<Arc<Modifiers>>,
}

impl Device {
    /// A new stream. This is cheap: one for each task or request is fine.
    ///
    /// See [`Stream`] for an example.
    pub fn stream(&self) -> Stream {
        self.stream_with_priority(Priority::Normal)
    }

    /// A new stream whose work the device starts before, or after, that of others.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let urgent = gpu.stream_with_priority(async_hip::Priority::High);
    /// assert!(urgent.priority() > gpu.stream().priority());
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn stream_with_priority(&self, priority: Priority) -> Stream {
        Stream {
            device: self.clone(),
            queue: StreamState::new(self.0.group.clone(), priority),
            staging_quota: Arc::new(Semaphore::new(self.0.staging.stream_quota)),
            modifiers: Modifiers::inherited().shared(),
        }
    }
}

impl Stream {
    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// How urgent its work is.
    ///
    /// See [`Device::stream_with_priority`] for an example.
    pub fn priority(&self) -> Priority {
        self.queue.priority()
    }

    /// Waits until the stream's backlog is short. A producer that awaits this before each
    /// operation needs little memory and is never refused as overload.
    ///
    /// # Errors
    ///
    /// The device's error, if it has failed or is shut down.
    ///
    /// # Cancelling
    ///
    /// Dropping the future only ends the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// let mut buffer = stream.zeros(1).await?;
    /// for value in 1..=1000 {
    ///     stream.ready().await?;
    ///     stream.fill(&mut buffer, value).detach()?;
    /// }
    /// assert_eq!(stream.download(&buffer).await?, [1000]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub async fn ready(&self) -> Result<()> {
        self.queue.ready().await
    }

    /// Resolves when everything that is now queued on this stream has finished.
    ///
    /// # Errors
    ///
    /// The first failure or refusal on this stream whose future was dropped or detached unread.
    /// It is returned once, here or by [`Device::synchronize`] or [`Device::shutdown`], and later
    /// ones are only counted in the log. Cancellations, and the poison that they cause, do not
    /// count. Also [those of every operation](Self#errors).
    ///
    /// # Cancelling
    ///
    /// Dropping the future only ends the wait, and leaves the error for the next one.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// let zeros = stream.zeros::<u8>(1 << 20);
    /// stream.synchronize().await?;
    /// assert!(zeros.is_finished());
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn synchronize(&self) -> Op<()> {
        let unreported = self.queue.unreported.clone();
        self.no_op().checking(move || unreported.take())
    }

    /// An operation that only takes a place in the stream's order.
    pub(crate) fn no_op(&self) -> Op<()> {
        self.op(self.enqueue(Request::default(), Command::Marker), ())
    }

    /// An event for everything that is now queued on this stream.
    ///
    /// # Errors
    ///
    /// As for any operation that is refused.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let (first, second) = (gpu.stream(), gpu.stream());
    /// let zeros = first.zeros::<u8>(1 << 20);
    /// let so_far = first.record_event()?;
    /// second.wait_for(&so_far).detach()?;
    /// so_far.await?;
    /// assert!(zeros.is_finished());
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn record_event(&self) -> Result<Event> {
        self.enqueue(Request::default(), Command::Marker)
            .map(Event::new)
    }

    /// Makes later operations on this stream wait for `event`, which may be of any device. This is
    /// needed only for an order that buffers do not show.
    ///
    /// See [`record_event`](Self::record_event) for an example.
    ///
    /// # Errors
    ///
    /// The error of the event's operation. Later operations run all the same.
    ///
    /// # Cancelling
    ///
    /// The stream waits even if the future is dropped.
    pub fn wait_for(&self, event: &Event) -> Op<()> {
        let mut request = Request::default();
        request.after(event.completion(), Need::Success);
        // Later work counts on this wait.
        request.ignores_limit = true;
        self.op(self.enqueue(request, Command::Marker), ())
    }

    /// The future of work that was queued here, or of a call that was refused.
    #[inline]
    pub(crate) fn op<T>(
        &self,
        queued: Result<Arc<Completion>>,
        value: impl Into<Value<T>>,
    ) -> Op<T> {
        Op::new(queued, value).refusing_to(&self.queue.unreported)
    }

    /// The future of what `queue` queues here, or of its refusal.
    pub(crate) fn attempt<T>(&self, queue: impl FnOnce() -> Result<Op<T>>) -> Op<T> {
        Op::attempt(queue).refusing_to(&self.queue.unreported)
    }

    pub(crate) fn enqueue(
        &self,
        mut request: Request<'_>,
        command: Command,
    ) -> Result<Arc<Completion>> {
        self.enqueue_in_place(&mut request, || command)
    }

    /// The same, without moving the request or the command, which are large. The request is
    /// used up all the same.
    #[inline(always)]
    fn enqueue_in_place(
        &self,
        request: &mut Request<'_>,
        command: impl FnOnce() -> Command,
    ) -> Result<Arc<Completion>> {
        if self.may_be_nested() {
            return self.enqueue_with(self.enter_nested(), std::mem::take(request), command());
        }
        self.enqueue_with_modifiers(request, command)
    }

    #[inline]
    fn enqueue_with_modifiers(
        &self,
        request: &mut Request<'_>,
        command: impl FnOnce() -> Command,
    ) -> Result<Arc<Completion>> {
        let mut after = &[][..];
        if let Some(modifiers) = &self.modifiers {
            if let Some(permits) = &modifiers.permits {
                request.hold(permits.clone());
            }
            request.is_timed = modifiers.is_timed;
            after = &modifiers.after;
        }
        self.queue.enqueue(request, after, command)
    }

    /// A request that uses `region`, which must be on this stream's device.
    fn request_for<'a>(&self, region: &'a Region, mode: Mode) -> Result<Request<'a>> {
        self.queue.engine().check_owns("buffer", region.engine())?;
        let mut request = Request::default();
        region.declare(mode, &mut request)?;
        Ok(request)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("device", &self.device.id())
            .field("id", &self.queue.id)
            .field("pending", &self.queue.pending())
            .finish()
    }
}
