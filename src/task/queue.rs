//! Fused tasks that may run side by side.

use std::fmt;

use super::group::PreparedGroup;
use super::{Order, Task};
use crate::completion::Op;
use crate::device::Device;
use crate::error::Result;
use crate::kernel::{AsArgs, Signature};
use crate::runtime::Permit;
use crate::stream::Stream;

/// Gathers [`Task`]s into few launches. Only their buffers order them: those that do not conflict
/// run side by side.
///
/// A task leaves at once if the queue is idle. While it is busy, tasks wait and are launched
/// together, whoever submitted them. So share one queue: clones are cheap, and are the same queue.
///
/// Launches follow each other, and a task resolves when its launch has finished. A long task, or
/// one whose input is late, therefore holds up those behind it. Give such tasks a queue of their own.
///
/// # Errors
///
/// [Those of every operation](Stream#errors).
///
/// # Examples
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// use async_hip::Out;
///
/// let module = gpu.compile(r#"
///     #include <async_hip/tasks.h>
///     ASYNC_HIP_TASK(count_from, 64, int* row, size_t len, int first) {
///         size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
///         if (i < len) row[i] = first + i;
///     }"#).await?;
/// // SAFETY: `count_from` stays within `row`, for any thread count.
/// let count_from = unsafe { module.task::<(Out<[i32]>, i32)>("count_from")? };
///
/// let (queue, stream) = (gpu.task_queue(), gpu.stream());
/// let mut table = stream.zeros(6).await?;
/// assert_eq!(queue.device().id(), gpu.id());
///
/// queue.ready().await?;
/// queue.submit(&count_from, 2, (&mut table.slice_mut(..2)?, 10)).detach()?;
/// let others = table.chunks_mut(2)?.skip(1).zip([20, 30]);
/// queue.submit_all(&count_from, others.map(|(row, first)| (2, (row, first)))).detach()?;
/// queue.synchronize().await?;
/// assert_eq!(stream.download(&table).await?, [10, 11, 20, 21, 30, 31]);
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct TaskQueue(Stream);

impl Device {
    /// A new queue for fused tasks.
    ///
    /// See [`TaskQueue`] for an example.
    pub fn task_queue(&self) -> TaskQueue {
        self.stream().task_queue()
    }
}

impl Stream {
    /// A queue whose tasks go to this stream, with this handle's priority, permits and timing.
    /// They keep their order with its other operations, but not with each other. A timed task is
    /// launched alone.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let stream = async_hip::Device::best().await?.stream();
    /// let queue = stream.task_queue();
    /// let zeros = stream.zeros::<u8>(1 << 20);
    /// queue.synchronize().await?;
    /// assert!(zeros.is_finished());
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn task_queue(&self) -> TaskQueue {
        TaskQueue(self.clone())
    }
}

impl TaskQueue {
    /// Queues a task with that many threads. Its buffers are borrowed for this call only.
    ///
    /// # Errors
    ///
    /// As for [`Stream::launch`].
    ///
    /// # Cancelling
    ///
    /// As for [every operation](Stream#cancelling).
    pub fn submit<'a, S: Signature>(
        &self,
        task: &'a Task<S>,
        threads: usize,
        arguments: S::Args<'a>,
    ) -> Op<()> {
        self.0
            .submit_as(task, threads, arguments, Order::SideBySide)
    }

    /// Queues a task for each thread count and arguments, as one operation. If any two of them
    /// conflict, all run in order.
    ///
    /// # Errors
    ///
    /// As for [`Stream::launch`]. If one task is refused, none is queued.
    ///
    /// # Cancelling
    ///
    /// As for [every operation](Stream#cancelling).
    pub fn submit_all<S: Signature>(
        &self,
        task: &Task<S>,
        all: impl IntoIterator<Item = (usize, impl AsArgs<S>)>,
    ) -> Op<()> {
        (self.0).submit_group(PreparedGroup::new(task, all, Order::SideBySide))
    }

    /// Another handle to this queue, whose tasks keep `permit` as with [`Stream::with_permit`].
    /// [`Admission`](crate::Admission) has an example.
    #[must_use]
    pub fn with_permit(&self, permit: Permit) -> Self {
        Self(self.0.with_permit(permit))
    }

    /// See [`Stream::ready`].
    ///
    /// # Errors
    ///
    /// The device's error, if it has failed or is shut down.
    ///
    /// # Cancelling
    ///
    /// Dropping the future only ends the wait.
    pub async fn ready(&self) -> Result<()> {
        self.0.ready().await
    }

    /// See [`Stream::synchronize`].
    ///
    /// # Errors
    ///
    /// [Those of every operation](Stream#errors).
    ///
    /// # Cancelling
    ///
    /// Dropping the future only ends the wait.
    pub fn synchronize(&self) -> Op<()> {
        self.0.synchronize()
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        self.0.device()
    }
}

impl fmt::Debug for TaskQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskQueue").field(&self.0).finish()
    }
}
