//! Opening a scope, on a device or within another.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::{Pin, pin};
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::task::coop;

use super::current::Frame;
use super::executor::{Executor, Inbox};
use super::home::Home;
use super::options::DEFAULT_STREAMS;
use super::plan::{Failure, Group, Kind, Newcomer, Prepared, Signals};
use super::pool::StreamPool;
use super::running::{Body, Running};
use super::spawn::stoppable;
use super::stop::Halt;
use super::token::Member;
use super::tree::Tree;
use super::{Child, Defaults, Scope, ScopeOptions};
use crate::backend::Priority;
use crate::completion::{Completion, Event, Slot};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::runtime::waits;
use crate::stream::Terms;
use crate::trace::CpuTask;

impl Device {
    /// Runs `body` with a [`Scope`] to add children to, and resolves when the body and all the
    /// children have finished. Nothing happens until it is polled.
    ///
    /// # Errors
    ///
    /// The first error of the body or of any child, whether or not that child was awaited. It
    /// withdraws every child that has not started, and drops the body and the async children at
    /// their next `await`, but for those that are [shielded](Scope::spawn_shielded) or have asked
    /// for [`cancelled`](Scope::cancelled). It is returned when all that runs has finished.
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
        run(
            Defaults::on(self),
            ScopeOptions::new(),
            CpuTask::scope(&body, self.id()),
            body,
        )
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
        run(
            Defaults::on(self),
            options,
            CpuTask::scope(&body, self.id()),
            body,
        )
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
        run(
            Defaults::on(self),
            ScopeOptions::new(),
            CpuTask::scope(&body, self.id()),
            body,
        )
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
        run(
            Defaults::on(self),
            options,
            CpuTask::scope(&body, self.id()),
            body,
        )
    }
}

impl<'env, E: From<Error> + Send + 'static> Scope<'env, E> {
    /// Adds a scope as a child, which has finished when all within it has. Its handle starts with
    /// this one's device, priority, timing and permits.
    ///
    /// Its errors are this scope's too. To keep them apart, or to lend children a child's own
    /// variables, await a [`Device::scope`] within that child instead.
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
        let (newcomer, signals) = new_scope(&options);
        let streams = (options.streams).map_or_else(|| self.home.streams.clone(), StreamPool::new);
        let (inbox, defaults) = (self.inbox.clone(), self.defaults.clone());
        let trace = CpuTask::scope(&body, self.device().id());
        self.add_future(newcomer, trace, move |running| {
            let home = Home {
                scope: running.member(),
                signals,
                streams,
            };
            async move { body(Scope::new(home, inbox, defaults)).await }
        })
    }

    fn new(home: Home, inbox: Arc<Inbox<'env>>, defaults: Arc<Defaults>) -> Self {
        Self {
            home: Arc::new(home),
            inbox,
            defaults,
            after: Vec::new(),
            error: PhantomData,
        }
    }
}

impl Defaults {
    fn on(device: &Device) -> Self {
        Self {
            device: device.clone(),
            priority: Priority::Normal,
            terms: Terms::inherited(),
        }
    }
}

fn new_scope(options: &ScopeOptions) -> (Newcomer, Arc<Signals>) {
    let (mut newcomer, signals) = (Newcomer::new(Kind::Host), Signals::new());
    newcomer.group = Some(Group::new(options, signals.clone()));
    (newcomer, signals)
}

async fn run<'env, T, E, F>(
    defaults: Defaults,
    options: ScopeOptions,
    mut trace: CpuTask,
    body: impl FnOnce(Scope<'env, E>) -> F,
) -> Result<T, E>
where
    E: From<Error> + Send + 'static,
    F: Future<Output = Result<T, E>>,
{
    // Else a future that opens one shielded scope after another would never be stopped.
    let opener = Frame::current().and_then(|frame| frame.stop);
    while opener
        .as_ref()
        .is_some_and(|stop| stop.is_due(Halt::Failure))
    {
        tokio::task::yield_now().await;
    }
    trace.begin();
    options.check()?;
    let (newcomer, signals) = new_scope(&options);
    let (newcomer, stop) = stoppable(newcomer);
    let tree = Tree::new(defaults.device.0.group.unreported.clone());
    let completion = Arc::new(Completion::new(None));
    let prepare = || Prepared::on_host(&completion, None);
    let admitted = (tree.session()?)
        .change(|plan, agenda| plan.admit(None, newcomer, &mut [], prepare, || false, agenda));
    let running = Running::new(tree.clone(), admitted?.id, completion.clone());
    let root = running.member();

    let inbox = Arc::<Inbox<'env>>::default();
    let mut executor = Executor::new(inbox.clone(), tree.inbox.clone());
    let home = Home {
        scope: root.clone(),
        signals,
        streams: StreamPool::new(options.streams.unwrap_or(DEFAULT_STREAMS)),
    };
    let scope = Scope::new(home, inbox, Arc::new(defaults));
    let value = Arc::<Slot<T>>::default();
    let body = Body {
        code: async move { body(scope).await },
        value: value.clone(),
        is_timed: false,
        trace: CpuTask::default(),
    };
    let mut body = pin!(body.poll_as(stop, running).fuse());
    // Dropped first, so that nothing starts while the body and the children are being dropped.
    let _cancel = CancelOnDrop {
        root,
        end: completion.clone(),
    };

    let mut end = Event::new(completion);
    let mut are_children_first = false;
    let ended = poll_fn(|cx| {
        // All share one task's budget. A body that spends it goes second the next time.
        if are_children_first {
            executor.poll(cx);
        }
        let _: std::task::Poll<()> = trace.run(|| body.as_mut().poll(cx));
        are_children_first = !are_children_first && !coop::has_budget_remaining();
        executor.poll(cx);
        Pin::new(&mut end).poll(cx)
    });
    let outcome = ended.await;
    trace.end(&outcome);
    crate::sys::check_not_forked()?;
    match tree.take_failure() {
        Some(Failure::Panic(panic)) => std::panic::resume_unwind(panic),
        Some(Failure::User(error)) => Err(*error
            .downcast()
            .expect("handles have the root's error type")),
        Some(Failure::Library(error)) => Err(error.into()),
        None => Ok(outcome.and_then(|()| value.lock().take().ok_or(Error::Cancelled))?),
    }
}

struct CancelOnDrop {
    root: Member,
    end: Arc<Completion>,
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.root.cancel();
        waits::detach(&self.end);
        if let Some(stop) = Frame::current().and_then(|frame| frame.stop) {
            stop.adopt(&self.end);
        }
        // A scope that has returned has taken its failure.
        if let Ok(Some(error)) = self.root.tree.inspect(|plan| plan.library_failure()) {
            self.root.tree.unreported.report(error);
        }
    }
}
