//! Submitting fused tasks to a stream.

use std::sync::Arc;

use smallvec::SmallVec;

use super::group::PreparedGroup;
use super::joiner::SingleTask;
use super::{Order, Table, Task, TaskCode};
use crate::completion::Op;
use crate::error::Result;
use crate::kernel::{AsArgs, Listed, Packer, Signature};
use crate::memory::{Region, Use};
use crate::runtime::{Access, Constraints, Mode, PackedArguments};
use crate::stream::Stream;

impl Stream {
    /// Queues a task with that many threads, in the stream's order like any operation. For tasks
    /// that may run side by side there is [`TaskQueue`](crate::TaskQueue).
    ///
    /// On an idle stream it leaves at once. Otherwise it waits with those that follow it, and
    /// consecutive tasks of one kind and thread count, with one block each, become one launch.
    /// Each keeps its own errors, but resolves only when that launch has finished.
    ///
    /// # Errors
    ///
    /// As for [`launch`](Self::launch).
    ///
    /// # Cancelling
    ///
    /// As for [every operation](Self#cancelling).
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let stream = gpu.stream();
    /// use async_hip::Out;
    ///
    /// let module = gpu.compile(r#"
    ///     #include <async_hip/tasks.h>
    ///     ASYNC_HIP_TASK(append, 64, int* number, size_t len, int digit) {
    ///         if (blockIdx.x == 0 && threadIdx.x == 0 && len > 0) *number = *number * 10 + digit;
    ///     }"#).await?;
    /// // SAFETY: `append` stays within `number`, for any thread count.
    /// let append = unsafe { module.task::<(Out<[i32]>, i32)>("append")? };
    ///
    /// let mut number = stream.zeros(1).await?;
    /// for digit in 1..=5 {
    ///     stream.submit(&append, 1, (&mut number, digit)).detach()?;
    /// }
    /// assert_eq!(stream.download(&number).await?, [12345]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn submit<'a, S: Signature>(
        &self,
        task: &'a Task<S>,
        threads: usize,
        arguments: S::Args<'a>,
    ) -> Op<()> {
        self.submit_as(task, threads, arguments, Order::InOrder)
    }

    /// Queues a task for each thread count and arguments, one after the other, as one operation.
    /// That is several times as fast as a future for each.
    ///
    /// # Errors
    ///
    /// As for [`launch`](Self::launch). If one task is refused, none is queued.
    ///
    /// # Cancelling
    ///
    /// As for [every operation](Self#cancelling).
    ///
    /// # Examples
    ///
    /// ```
    /// # use async_hip::{Atomic, Buffer, Result, Stream, Task};
    /// async fn add_in_order(stream: &Stream, add: &Task<(Atomic<[u32]>, u32)>, sum: &Buffer<u32>) -> Result<()> {
    ///     stream.submit_all(add, (0..1000).map(|amount| (64, (sum, amount)))).await
    /// }
    /// ```
    pub fn submit_all<S: Signature>(
        &self,
        task: &Task<S>,
        all: impl IntoIterator<Item = (usize, impl AsArgs<S>)>,
    ) -> Op<()> {
        self.submit_group(PreparedGroup::new(task, all, Order::InOrder))
    }

    #[inline]
    pub(super) fn submit_as<'a, S: Signature>(
        &self,
        task: &'a Task<S>,
        threads: usize,
        arguments: S::Args<'a>,
        order: Order,
    ) -> Op<()> {
        let mut packer = Packer::listing(task.code.function());
        match task.prepare(threads, arguments, &mut packer) {
            Ok(threads) => {
                let buffers = packer.listed.as_deref().unwrap_or_default();
                self.submit_packed(&task.code, threads, &packer.bytes, buffers, order)
            }
            Err(error) => self.op(Err(error), ()),
        }
    }

    pub(crate) fn submit_prepared(&self, task: &PreparedTask) -> Op<()> {
        let buffers = &task.uses[..task.buffers];
        let buffers = Listed::from_iter(buffers.iter().map(|used| (&used.region, used.mode)));
        self.submit_packed(
            &task.code,
            task.threads,
            &task.arguments,
            &buffers,
            Order::SideBySide,
        )
    }

    #[inline]
    fn submit_packed(
        &self,
        code: &Arc<TaskCode>,
        threads: u32,
        arguments: &PackedArguments,
        buffers: &[(&Region, Mode)],
        order: Order,
    ) -> Op<()> {
        let function = code.function();
        if let Err(error) = self.queue.engine().check_owns("task", function.engine()) {
            return self.op(Err(error), ());
        }
        if threads == 0 {
            return self.no_op();
        }
        let uses = || buffers.iter().copied().chain(function.globals());
        let submit_alone = || {
            let mut table = Table::new(code.clone());
            table.push_unbound(threads, arguments);
            let uses = uses().map(|(region, mode)| Use::new(region, mode));
            self.submit_group(Ok(PreparedGroup::of_one(table, uses.collect())))
        };
        // A table that tasks can join and leave holds only final records.
        let sharing = self
            .modifiers_for_sharing()
            .filter(|_| arguments.are_bound());
        let Some((permits, stated)) = sharing else {
            return submit_alone();
        };
        let mut accesses = SmallVec::<[Access<'_>; 4]>::new();
        uses().for_each(|(region, mode)| accesses.push(region.access(mode)));
        let task = SingleTask {
            device: self.device(),
            code,
            threads,
            arguments,
            buffers,
            permits,
            order,
        };
        let constraints = Constraints {
            accesses: &accesses,
            stated,
            is_ordered: order == Order::InOrder,
        };
        match self.queue.enqueue_member(&task, &constraints) {
            Ok(Some(completion)) => Op::new(Ok(completion), ()),
            Ok(None) => submit_alone(),
            Err(error) => self.op(Err(error), ()),
        }
    }
}

/// A task that has passed every check, and borrows nothing.
pub(crate) struct PreparedTask {
    code: Arc<TaskCode>,
    threads: u32,
    arguments: PackedArguments,
    /// Its buffers, and then its module's globals.
    uses: Vec<Use>,
    buffers: usize,
}

impl PreparedTask {
    pub(crate) fn new<'a, S: Signature>(
        task: &'a Task<S>,
        threads: usize,
        arguments: S::Args<'a>,
    ) -> Result<Self> {
        let function = task.code.function();
        let mut packer = Packer::listing(function);
        let threads = task.prepare(threads, arguments, &mut packer)?;
        let buffers = packer.listed.as_ref().map_or(0, Listed::len);
        let (arguments, uses) = packer.into_kept();
        let (uses, buffers) = if threads > 0 {
            (uses, buffers)
        } else {
            (Vec::new(), 0)
        };
        Ok(Self {
            code: task.code.clone(),
            threads,
            arguments,
            uses,
            buffers,
        })
    }

    pub(crate) fn name(&self) -> String {
        self.code.function().name.clone()
    }

    pub(crate) fn uses(&self) -> &[Use] {
        &self.uses
    }
}
