//! The children that run on the CPU.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use tokio::runtime::Handle;

use super::running::{Body, Running};
use super::state::refused;
use super::stop::Shield;
use super::task_graph::{HostStarter, Kind, NewNode};
use super::{Child, Scope};
use crate::completion::{Completion, Op, Promise, Slot, Value};
use crate::error::Error;
use crate::sys::Workers;
use crate::trace::CpuTask;

/// Used outside a tokio runtime. It has as many threads as tokio's blocking pool.
static BLOCKING: LazyLock<Workers> = LazyLock::new(|| Workers::on_demand("hip-blocking", 512));

impl<'env, E: From<Error> + Send + 'static> Scope<'env, E> {
    /// Adds a future, which may borrow from outside the scope. The outermost scope's future polls
    /// it, so it runs concurrently with the body and other such children, but not in parallel.
    ///
    /// # Errors
    ///
    /// The future's own, and [those of every child](Self#errors).
    ///
    /// # Cancelling
    ///
    /// As for [every child](Self#cancelling).
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let mut lengths = [0; 2];
    /// let slots = lengths.iter_mut().zip(["one", "three"]);
    /// gpu.scope(async |s| {
    ///     for (length, word) in slots {
    ///         s.spawn(async move { Ok(*length = word.len()) });
    ///     }
    ///     Ok(())
    /// }).await?;
    /// assert_eq!(lengths, [3, 5]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn spawn<T: Send + 'env>(
        &self,
        future: impl Future<Output = Result<T, E>> + Send + 'env,
    ) -> Child<T> {
        let trace = CpuTask::child(&future);
        self.add_future(NewNode::new(Kind::Host), trace, |_| future)
    }

    /// Like [`spawn`](Self::spawn), for work that must finish: the scope's failure or cancellation
    /// neither drops nor withdraws it, and the scope waits for it.
    ///
    /// A scope that has failed takes no more children, so such work should use a
    /// [`Stream`](crate::Stream) of its own.
    ///
    /// # Errors
    ///
    /// As for [`spawn`](Self::spawn). It does not start if something that it comes after fails.
    ///
    /// # Cancelling
    ///
    /// Its own [`Child::cancel`] drops it. So does dropping the outermost scope's future, since
    /// that is what polls it.
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> async_hip::Result<()> {
    /// # let gpu = async_hip::Device::best().await?;
    /// let mut is_saved = false;
    /// let failed = gpu.scope(async |s| {
    ///     s.spawn_shielded(async {
    ///         tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    ///         Ok(is_saved = true)
    ///     });
    ///     s.zeros::<u64>(usize::MAX).await
    /// }).await;
    /// assert!(failed.is_err() && is_saved);
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn spawn_shielded<T: Send + 'env>(
        &self,
        future: impl Future<Output = Result<T, E>> + Send + 'env,
    ) -> Child<T> {
        let mut new = NewNode::new(Kind::Host);
        new.is_shielded = true;
        // Dropping a future that this scope was opened in would drop the child too.
        let enclosing = self.state.scope.scheduler.enclosing.iter();
        let shields = Vec::from_iter(enclosing.flat_map(|frame| &frame.stop).map(Shield::over));
        self.add_future(new, CpuTask::child(&future), |_| async move {
            let _shields = shields;
            future.await
        })
    }

    /// Adds a future that runs as a task of the current tokio runtime, in parallel. To add
    /// children from it, give it a [`to_static`](Self::to_static) handle.
    ///
    /// # Errors
    ///
    /// [`Error::NoRuntime`] outside of one.
    ///
    /// # Cancelling
    ///
    /// As for [every child](Self#cancelling).
    ///
    /// # Examples
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> async_hip::Result<()> {
    /// # let gpu = async_hip::Device::best().await?;
    /// let zeros = gpu.scope(async |s| {
    ///     let inner = s.to_static();
    ///     s.spawn_parallel(async move { inner.zeros::<f32>(8).await }).await
    /// }).await?;
    /// assert_eq!(zeros.len(), 8);
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn spawn_parallel<T: Send + 'static>(
        &self,
        future: impl Future<Output = Result<T, E>> + Send + 'static,
    ) -> Child<T> {
        let Ok(runtime) = Handle::try_current() else {
            return self.refuse(Error::NoRuntime);
        };
        let mut new = NewNode::new(Kind::Host);
        let stop = new.add_stop_signal();
        let (body, value) = self.body(CpuTask::child(&future), future);
        self.add_host(new, value, move |running| {
            runtime.spawn(body.poll_as(stop, running));
        })
    }

    /// Adds a closure that may block. It runs on tokio's blocking pool, or outside of a runtime on
    /// the library's own.
    ///
    /// # Errors
    ///
    /// The closure's own, and [those of every child](Self#errors).
    ///
    /// # Cancelling
    ///
    /// Once it has started, it runs to its end. A long closure can check
    /// [`is_cancelled`](Self::is_cancelled).
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let buffer = gpu.scope(async |s| {
    ///     let squares = s.spawn_blocking(|| Ok(Vec::from_iter((0..4).map(|n| n * n))));
    ///     s.upload(squares.await?).await
    /// }).await?;
    /// assert_eq!(gpu.stream().download::<i32>(&buffer).await?, [0, 1, 4, 9]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn spawn_blocking<T: Send + 'static>(
        &self,
        closure: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Child<T> {
        let runtime = Handle::try_current().ok();
        let (body, value) = self.body(CpuTask::child(&closure), closure);
        self.add_host(NewNode::new(Kind::Host), value, move |running| {
            let call = move || body.call_as(running);
            match runtime {
                Some(runtime) => drop(runtime.spawn_blocking(call)),
                None => BLOCKING.run(call),
            }
        })
    }

    /// A handle whose children also come after `future`. The scope polls it, and drops it if the
    /// scope fails, is cancelled or has no child left. If the future can fail,
    /// [`spawn`](Self::spawn) it and pass its handle to [`after`](Self::after) instead.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> async_hip::Result<()> {
    /// # let gpu = async_hip::Device::best().await?;
    /// let pause = tokio::time::sleep(std::time::Duration::from_millis(1));
    /// gpu.scope(async |s| s.after_future(pause).zeros::<u8>(16).await).await?;
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn after_future(&self, future: impl Future<Output = ()> + Send + 'env) -> Self {
        let new = NewNode::new(Kind::Condition);
        let condition = self.add_future(new, CpuTask::default(), |_| async move {
            future.await;
            Ok(())
        });
        self.after(&condition)
    }

    /// Adds a child whose future is made and polled by the outermost scope's executor.
    pub(super) fn add_future<T, F>(
        &self,
        mut new: NewNode,
        trace: CpuTask,
        make: impl FnOnce(&Running) -> F + Send + 'env,
    ) -> Child<T>
    where
        T: Send + 'env,
        F: Future<Output = Result<T, E>> + Send + 'env,
    {
        let stop = new.add_stop_signal();
        let (body, value) = self.body(trace, make);
        let (promise, started) = Promise::new();
        let child = self.add_host(new, value, |running| promise.keep(|| Ok(running)));
        if crate::sys::is_forked() {
            return child;
        }
        self.spawn_queue.push(async move {
            if let Ok(running) = started.await {
                body.map(|make| make(&running)).poll_as(stop, running).await;
            }
        });
        child
    }

    fn body<C, T>(&self, trace: CpuTask, code: C) -> (Body<C, T>, Arc<Slot<T>>) {
        let value = Arc::<Slot<T>>::default();
        let body = Body {
            code,
            value: value.clone(),
            is_timed: self.defaults.modifiers.is_timed,
            trace,
        };
        (body, value)
    }

    fn add_host<T>(
        &self,
        mut new: NewNode,
        value: Arc<Slot<T>>,
        start: impl FnOnce(Running) + Send + 'static,
    ) -> Child<T> {
        new.queued = self.defaults.modifiers.is_timed.then(Instant::now);
        let completion = Arc::new(Completion::new(None));
        // The graph stores this closure, so a strong reference would be a cycle.
        let scheduler = Arc::downgrade(&self.state.scope.scheduler);
        let start = move |id, completion| {
            let scheduler = scheduler.upgrade().expect("the scheduler is the caller");
            start(Running::new(scheduler, id, completion));
        };
        let mut starter = HostStarter::new(&completion, Some(Box::new(start)));
        match self.state.add(new, &self.after, &mut starter) {
            Ok(node) => Child::new(Op::new(Ok(completion), Value::Shared(value)), Some(node)),
            Err(error) => Child::new(refused(self.device(), error, None), None),
        }
    }
}
