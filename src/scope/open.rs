//! Opens a scope, on a device or within another scope.

use super::handle::Defaults;
use super::options::ScopeOptions;
use super::root::run;
use super::state::ScopeState;
use super::stream_pool::StreamPool;
use super::task_graph::{NewNode, Signals};
use super::{Child, Scope};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::trace::CpuTask;

impl Device {
    /// Runs `body` with a [`Scope`] to add children to, and resolves when the body and all the
    /// children have finished. Nothing happens until it is polled.
    ///
    /// # Errors
    ///
    /// The first error of the body or of any child, whether or not that child was awaited.
    ///
    /// That error withdraws every child that has not started, and drops the body and the async
    /// children at their next `await`. It does not drop those that are
    /// [shielded](Scope::spawn_shielded) or have called [`cancelled`](Scope::cancelled). The scope
    /// returns the error once everything that is still running has finished.
    ///
    /// # Panics
    ///
    /// A panic in the body or in a child cancels the scope, and then continues from here.
    ///
    /// # Cancelling
    ///
    /// Dropping it, as `timeout` and `select!` do, is like [`Scope::cancel`] but does not wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let stream = gpu.stream();
    /// # let (mut left, mut right) = (stream.zeros::<u32>(2).await?, stream.zeros::<u32>(2).await?);
    /// let (numbers, label) = gpu.scope(async |s| {
    ///     s.fill(&mut left, 7);
    ///     s.copy(&mut right, &left); // waits for the fill, on the device
    ///     let label = s.spawn(async { Ok("sevens") });
    ///     Ok((s.download(&right).await?, label.await?))
    /// }).await?;
    /// assert_eq!((numbers, label), (vec![7, 7], "sevens"));
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn scope<'env, T, B, F>(
        &self,
        body: B,
    ) -> impl Future<Output = Result<T>> + use<'env, T, B, F>
    where
        B: FnOnce(Scope<'env>) -> F,
        F: Future<Output = Result<T>>,
    {
        self.try_scope_with(ScopeOptions::new(), body)
    }

    /// A [`scope`](Self::scope) with options.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSetting`] too.
    ///
    /// # Cancelling
    ///
    /// As for [`scope`](Self::scope).
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let options = async_hip::ScopeOptions::new().limit(4);
    /// gpu.scope_with(options, async |s| {
    ///     for _ in 0..100 {
    ///         s.ready().await?;
    ///         s.zeros::<u8>(1 << 20);
    ///     }
    ///     Ok(())
    /// }).await?;
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn scope_with<'env, T, B, F>(
        &self,
        options: ScopeOptions,
        body: B,
    ) -> impl Future<Output = Result<T>> + use<'env, T, B, F>
    where
        B: FnOnce(Scope<'env>) -> F,
        F: Future<Output = Result<T>>,
    {
        self.try_scope_with(options, body)
    }

    /// A [`scope`](Self::scope) whose body and CPU children fail with an error type of your own.
    ///
    /// # Errors
    ///
    /// As for [`scope`](Self::scope). The library's own are converted into `E`.
    ///
    /// # Cancelling
    ///
    /// As for [`scope`](Self::scope).
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// type AnyError = Box<dyn std::error::Error + Send + Sync>;
    ///
    /// let failed: Result<(), AnyError> = gpu.try_scope(async |s| {
    ///     s.spawn(async { Ok("seven".parse::<usize>()?) });
    ///     Ok(())
    /// }).await;
    /// assert!(failed.unwrap_err().is::<std::num::ParseIntError>());
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn try_scope<'env, T, E, B, F>(
        &self,
        body: B,
    ) -> impl Future<Output = Result<T, E>> + use<'env, T, E, B, F>
    where
        E: From<Error> + Send + 'static,
        B: FnOnce(Scope<'env, E>) -> F,
        F: Future<Output = Result<T, E>>,
    {
        self.try_scope_with(ScopeOptions::new(), body)
    }

    /// A [`try_scope`](Self::try_scope) with options, as in [`scope_with`](Self::scope_with).
    ///
    /// # Errors
    ///
    /// As for [`scope_with`](Self::scope_with). The library's own are converted into `E`.
    ///
    /// # Cancelling
    ///
    /// As for [`scope`](Self::scope).
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// type AnyError = Box<dyn std::error::Error + Send + Sync>;
    ///
    /// let options = async_hip::ScopeOptions::new().ordered();
    /// let seven = gpu.try_scope_with(options, async |_| Ok::<u32, AnyError>("7".parse()?));
    /// assert_eq!(seven.await.unwrap(), 7);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn try_scope_with<'env, T, E, B, F>(
        &self,
        options: ScopeOptions,
        body: B,
    ) -> impl Future<Output = Result<T, E>> + use<'env, T, E, B, F>
    where
        E: From<Error> + Send + 'static,
        B: FnOnce(Scope<'env, E>) -> F,
        F: Future<Output = Result<T, E>>,
    {
        let trace = CpuTask::scope(&body, self.id());
        run(Defaults::on(self), options, trace, body)
    }
}

impl<'env, E: From<Error> + Send + 'static> Scope<'env, E> {
    /// Adds a scope as a child, which finishes when everything in it has. Its handle starts with
    /// this handle's device, priority, timing and permits.
    ///
    /// An error in it fails this scope too. To keep its errors separate, or to let its children
    /// borrow a child's local variables, await a [`Device::scope`] within that child instead.
    ///
    /// # Errors
    ///
    /// The first error within it, and [those of every child](Self#errors).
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
    /// use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    ///
    /// let count = &AtomicUsize::new(0);
    /// let total = gpu.scope(async |s| {
    ///     let counting = s.scope(async |inner| {
    ///         for _ in 0..3 {
    ///             inner.spawn(async { Ok(count.fetch_add(1, Relaxed)) });
    ///         }
    ///         Ok(())
    ///     });
    ///     s.after(&counting).spawn(async { Ok(count.load(Relaxed)) }).await
    /// }).await?;
    /// assert_eq!(total, 3);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn scope<T, F>(&self, body: impl FnOnce(Self) -> F + Send + 'env) -> Child<T>
    where
        T: Send + 'env,
        F: Future<Output = Result<T, E>> + Send + 'env,
    {
        self.scope_with(ScopeOptions::new(), body)
    }

    /// A nested [`scope`](Self::scope) with options, as in [`Device::scope_with`].
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSetting`], and those of [`scope`](Self::scope).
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
    /// let ordered = async_hip::ScopeOptions::new().ordered();
    /// let steps = gpu.scope(async |s| s.scope_with(ordered, async |inner| {
    ///     let first = inner.spawn(async { Ok(()) });
    ///     inner.spawn(async move { Ok(first.is_finished()) }).await
    /// }).await);
    /// assert!(steps.await?);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn scope_with<T, F>(
        &self,
        options: ScopeOptions,
        body: impl FnOnce(Self) -> F + Send + 'env,
    ) -> Child<T>
    where
        T: Send + 'env,
        F: Future<Output = Result<T, E>> + Send + 'env,
    {
        if let Err(error) = options.check() {
            return self.refuse(error);
        }
        let signals = Signals::new();
        let new = NewNode::scope(&options, signals.clone());
        let streams = (options.streams).map_or_else(|| self.state.streams.clone(), StreamPool::new);
        let (spawn_queue, defaults) = (self.spawn_queue.clone(), self.defaults.clone());
        let trace = CpuTask::scope(&body, self.device().id());
        self.add_future(new, trace, move |running| {
            let state = ScopeState {
                scope: running.node(),
                signals,
                streams,
            };
            async move { body(Scope::new(state, spawn_queue, defaults)).await }
        })
    }
}
