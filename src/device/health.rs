//! Waiting for a whole device, watching it, and shutting it down.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use super::Device;
use crate::completion::{self, Completion, Event, Op, Promise};
use crate::error::Error;
use crate::runtime::waits::{self, Call};
use crate::runtime::{Engine, NestedWork, StreamState};
use crate::sys::Workers;

/// Each shutdown takes a thread to time its deadline, as there may be no executor with timers.
static DEADLINE_TIMERS: LazyLock<Workers> =
    LazyLock::new(|| Workers::on_demand("hip-shutdown", usize::MAX));

impl Device {
    /// Resolves when everything that is now queued on the device, on any stream, has finished.
    ///
    /// # Errors
    ///
    /// The device's error, if it has failed. Otherwise the oldest error that a
    /// [`Stream::synchronize`](crate::Stream::synchronize) would return, also of a stream that has
    /// been dropped. Errors of other streams are left for the next call.
    ///
    /// [`Error::Cycle`] if some of that work waits for the caller, as a [`Parent`](crate::Parent) does
    /// for its CPU tasks, or a stream's operation that follows a scope's child for that child's predecessors.
    ///
    /// # Cancelling
    ///
    /// Dropping the future only ends the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let zeros = gpu.stream().zeros::<u8>(1 << 20);
    /// gpu.synchronize().await?;
    /// assert!(zeros.is_finished());
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn synchronize(&self) -> Op<()> {
        Op::attempt(|| {
            let engine = self.engine();
            if NestedWork::is_current_on(engine) {
                return Err(Error::Cycle);
            }
            let unreported = self.0.group.unreported.clone();
            let tails = tails(&engine.streams());
            let drained = drained(engine, &tails);
            if tails.iter().any(|tail| tail.is_held()) {
                let call = Call::new("synchronize".to_owned(), &[], self.0.group.warn_after());
                if waits::reserve(&drained, Arc::new(call), &tails, &mut Default::default())? {
                    waits::follow(&drained, Box::new(|| ()));
                }
            }
            let drained = Op::new(Ok(drained), ());
            Ok(drained.checking(move || unreported.take()))
        })
    }

    /// Resolves, with the error, when the device fails. It stays pending while all is well.
    ///
    /// A failed device stays failed; on a GPU, only a new process can use it again.
    ///
    /// # Cancelling
    ///
    /// Dropping the future only ends the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # use async_hip::{Device, testing::SimulatedDevice};
    /// let gpu = SimulatedDevice::open(Device::builder()).await?;
    /// let failed = gpu.failed();
    /// gpu.fault("overheated");
    /// assert!(failed.await.to_string().contains("overheated"));
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn failed(&self) -> impl Future<Output = Error> + Send + 'static + use<> {
        let failure = Event::new(self.engine().health().failure().clone());
        async move { failure.await.err().unwrap_or(Error::ShutDown) }
    }

    /// How long ago the oldest unfinished operation on the device was queued, if there is one.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # use async_hip::{Device, testing::SimulatedDevice};
    /// let gpu = SimulatedDevice::open(Device::builder()).await?;
    /// assert!(gpu.oldest_pending().is_none());
    /// let _long_kernel = gpu.gate(&gpu.stream())?;
    /// assert!(gpu.oldest_pending().is_some());
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn oldest_pending(&self) -> Option<Duration> {
        crate::sys::check_not_forked().ok()?;
        let queues = self.engine().streams();
        let oldest = queues.iter().filter_map(|q| q.oldest_queued_at()).min();
        oldest.map(|queued_at| queued_at.elapsed())
    }

    /// Refuses new work from this handle and its clones, and waits for what is queued. A request
    /// that is under way fails at its next call, so first
    /// [close and drain](crate::Admission::close) what admits them.
    ///
    /// After `grace`, work that has not reached the driver is withdrawn, and fails with
    /// [`Error::ShutDown`]. A kernel that is running cannot be stopped; it keeps its memory.
    ///
    /// # Errors
    ///
    /// [`Error::ShutdownTimedOut`], or else what [`synchronize`](Self::synchronize) would return.
    /// Failures that are still unread when the device is dropped are logged as warnings.
    ///
    /// # Cancelling
    ///
    /// The shutdown begins with the call, and goes on if the future is dropped.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// gpu.shutdown(std::time::Duration::from_secs(30)).await?;
    /// let refused = gpu.stream().zeros::<u8>(1).await;
    /// assert!(matches!(refused, Err(async_hip::Error::ShutDown)));
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn shutdown(&self, grace: Duration) -> Op<()> {
        Op::attempt(|| {
            let deadline = Instant::now().checked_add(grace);
            let group = self.0.group.clone();
            group.close();
            let queues = group.streams();
            let drained = drained(&group.engine, &tails(&queues));
            let (promise, op) = Promise::begun();
            let wait = move || {
                if drained.block_until(deadline) {
                    return drained.result();
                }
                group.withdraw();
                match queues.iter().map(|queue| queue.pending() as usize).sum() {
                    0 => Ok(()),
                    pending => Err(Error::ShutdownTimedOut { pending }),
                }
            };
            DEADLINE_TIMERS.run(move || promise.keep(wait));
            let unreported = self.0.group.unreported.clone();
            Ok(op.with_value(()).checking(move || unreported.take()))
        })
    }
}

fn tails(queues: &[Arc<StreamState>]) -> Vec<Arc<Completion>> {
    queues.iter().filter_map(|queue| queue.tail()).collect()
}

/// Finishes when all of `tails` have.
fn drained(engine: &Arc<Engine>, tails: &[Arc<Completion>]) -> Arc<Completion> {
    let completion = Arc::new(Completion::begun());
    let (to_finish, engine) = (completion.clone(), engine.clone());
    completion::Awaited::note_parts(&completion, tails);
    let tails = tails.iter().cloned();
    completion::when_all_done(tails, move || to_finish.finish(engine.health().check()));
    completion
}
