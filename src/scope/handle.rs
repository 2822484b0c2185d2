//! The handle through which children are added to a scope.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::child::Child;
use super::current;
use super::executor::SpawnQueue;
use super::state::{self, ScopeState};
use super::token::Token;
use crate::backend::Priority;
use crate::completion::{self, Event, Stage};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::runtime::Permit;
use crate::stream::Modifiers;

/// A handle for adding children to a scope. It comes from [`Device::scope`], which has an example.
///
/// Its futures may borrow for `'env`, and fail with `E`. Clones are cheap. Move one into a
/// child to let it add children too. Methods such as [`after`](Self::after) and [`on`](Self::on)
/// return another handle to the same scope, which applies that setting to the children it adds.
///
/// # Device children
///
/// Each [`Stream`](crate::Stream) operation that borrows no host memory has a method of the same
/// name here, which adds it as a child. Buffers are borrowed for the call only, and order children
/// as they order any operations. A child has its operation's errors, and those below.
///
/// # Errors
///
/// If a child fails, so does its scope. A scope that has failed or been cancelled refuses new
/// children with [`Error::Cancelled`]. A scope that has ended refuses them with
/// [`Error::ScopeEnded`].
///
/// # Cancelling
///
/// Dropping a child's handle changes nothing. [`Child::cancel`] cancels one child, and
/// [`cancel`](Self::cancel) all of them.
///
/// # Examples
///
/// ```
/// # futures::executor::block_on(async {
/// # let gpu = async_hip::Device::best().await?;
/// gpu.scope(async |s| {
///     let (a, b) = (s.upload([1, 2]), s.zeros(2));
///     let (mut a, mut b) = (a.await?, b.await?);
///     s.copy(&mut b, &a);
///     s.fill(&mut a, 7);
///     assert_eq!(s.download(&b).await?, [1, 2]);
///     s.upload_into(&mut b, [3, 4]);
///     assert_eq!(s.download_into(&b, [0; 2]).await?, [3, 4]);
///
///     let mut recording = s.device().record();
///     recording.copy(&mut b, &a)?;
///     s.replay(&recording.build().await?);
///     assert_eq!(s.download(&b).await?, [7, 7]);
///     Ok(())
/// }).await?;
/// # Ok::<(), async_hip::Error>(()) }).unwrap();
/// ```
pub struct Scope<'env, E = Error> {
    pub(super) state: Arc<ScopeState>,
    pub(super) spawn_queue: Arc<SpawnQueue<'env>>,
    pub(super) defaults: Arc<Defaults>,
    pub(super) after: Vec<Token>,
    error: PhantomData<fn(E) -> E>,
}

/// How a handle's children run. A nested scope starts with the same.
#[derive(Clone)]
pub(super) struct Defaults {
    pub(super) device: Device,
    pub(super) priority: Priority,
    pub(super) modifiers: Modifiers,
    /// Whether `modifiers` differs from the default.
    pub(super) has_modifiers: bool,
}

impl Defaults {
    pub(super) fn on(device: &Device) -> Self {
        let modifiers = Modifiers::inherited();
        Self {
            device: device.clone(),
            priority: Priority::Normal,
            has_modifiers: modifiers.nested.is_some(),
            modifiers,
        }
    }

    fn modifiers_mut(&mut self) -> &mut Modifiers {
        self.has_modifiers = true;
        &mut self.modifiers
    }
}

impl<E> Scope<'_, E> {
    pub(super) fn new<'env>(
        state: ScopeState,
        spawn_queue: Arc<SpawnQueue<'env>>,
        defaults: Arc<Defaults>,
    ) -> Scope<'env, E> {
        Scope {
            state: Arc::new(state),
            spawn_queue,
            defaults,
            after: Vec::new(),
            error: PhantomData,
        }
    }

    /// A handle whose children also come after `earlier`, and fail if that does.
    ///
    /// If both are device work, the child is queued at once and the device does the waiting.
    ///
    /// A device child that waits for CPU code still keeps its place in its buffers' order, so later
    /// calls that conflict with it run after it. The exception is calls made by the code that it
    /// waits for: those run first, and see the old contents. A child that waits for a
    /// [`Latch`](crate::Latch) takes its place only when the latch is released.
    ///
    /// # Errors
    ///
    /// A child is refused with [`Error::Cycle`] if `earlier` could end only after it.
    ///
    /// # Examples
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// # let mut buffer = gpu.stream().zeros::<u32>(2).await?;
    /// let numbers = gpu.scope(async |s| {
    ///     let approval = s.spawn_blocking(|| Ok(()));
    ///     s.after(&approval).fill(&mut buffer, 7);
    ///     s.download(&buffer).await
    /// }).await?;
    /// assert_eq!(numbers, [7, 7]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[must_use]
    pub fn after(&self, earlier: impl Into<Token>) -> Self {
        self.after_all([earlier])
    }

    /// A handle whose children also come [`after`](Self::after) all of `earlier`.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// gpu.scope(async |s| {
    ///     let parts = [1, 2].map(|len| s.zeros::<u8>(len).token());
    ///     s.after_all(&parts).spawn(async { Ok(()) }).await?;
    ///     assert!(parts.iter().all(|part| part.is_finished()));
    ///     Ok(())
    /// }).await?;
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[must_use]
    pub fn after_all(&self, earlier: impl IntoIterator<Item = impl Into<Token>>) -> Self {
        let mut scope = self.clone();
        scope.after.extend(earlier.into_iter().map(Into::into));
        scope
    }

    /// A handle whose device children run on `device`.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let other = async_hip::Device::open("cpu:1").await?;
    /// let there = gpu.scope(async |s| {
    ///     let (here, there) = (s.upload([1, 2]), s.on(&other).zeros(2));
    ///     let mut there = there.await?;
    ///     s.copy(&mut there, &here.await?);
    ///     s.on(&other).download(&there).await
    /// }).await?;
    /// assert_eq!(there, [1, 2]);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[must_use]
    pub fn on(&self, device: &Device) -> Self {
        self.with_defaults(|defaults| defaults.device = device.clone())
    }

    /// A handle whose device children run on streams of that priority.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let permit = gpu.admission(1, 8).try_acquire(1, 8)?;
    /// let buffer = gpu.scope(async |s| {
    ///     let urgent = s.with_priority(async_hip::Priority::High).with_permit(permit);
    ///     urgent.zeros::<u8>(8).await
    /// }).await?;
    /// assert_eq!(buffer.len(), 8);
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    #[must_use]
    pub fn with_priority(&self, priority: Priority) -> Self {
        self.with_defaults(|defaults| defaults.priority = priority)
    }

    /// A handle whose device children keep `permit`, as with
    /// [`Stream::with_permit`](crate::Stream::with_permit).
    ///
    /// See [`with_priority`](Self::with_priority) for an example.
    #[must_use]
    pub fn with_permit(&self, permit: Permit) -> Self {
        self.with_defaults(|defaults| defaults.modifiers_mut().add_permit(permit))
    }

    /// A handle whose children record their times. See [`Token`] for an example.
    #[must_use]
    pub fn timed(&self) -> Self {
        self.with_defaults(|defaults| defaults.modifiers_mut().is_timed = true)
    }

    /// A handle whose launches may complete together, as with
    /// [`Stream::batched`](crate::Stream::batched). Only launches on one stream can, so this suits
    /// an [ordered](crate::ScopeOptions::ordered) scope.
    ///
    /// See [`launch`](Self::launch) for an example.
    #[must_use]
    pub fn batched(&self) -> Self {
        self.with_defaults(|defaults| defaults.modifiers_mut().is_batched = true)
    }

    /// A handle that can move into any task or thread. Its children cannot borrow anything.
    ///
    /// See [`spawn_parallel`](Self::spawn_parallel) for an example.
    #[must_use]
    pub fn to_static(&self) -> Scope<'static, E> {
        self.with_spawn_queue(self.state.scope.scheduler.spawn_queue.clone())
    }

    /// The device that this handle's device children run on.
    pub fn device(&self) -> &Device {
        &self.defaults.device
    }

    /// Waits until the scope has fewer children than its [limit](crate::ScopeOptions::limit).
    /// Await this before adding each child, to bound memory and to stop when the scope fails.
    ///
    /// If the caller is itself a child of the scope, it waits only while a child that it has added
    /// is unfinished. Otherwise it could be waiting for itself. Children that wait for a
    /// [`Latch`](crate::Latch) count towards the limit too, so release the latch first.
    ///
    /// See [`ScopeOptions`](crate::ScopeOptions) for an example.
    ///
    /// # Errors
    ///
    /// [What a new child would get](Self#errors).
    ///
    /// # Cancelling
    ///
    /// Dropping the future only ends the wait.
    pub async fn ready(&self) -> Result<()> {
        let ScopeState { scope, signals, .. } = &*self.state;
        completion::SpendBudget::default().await;
        loop {
            let (change, asker) = (
                signals.room.notified(),
                current::task_in(scope.scheduler.id),
            );
            let has_room = scope
                .scheduler
                .inspect(|graph| graph.has_room(scope.id, asker))?;
            let is_open = signals.closed.result();
            if has_room || is_open.is_err() {
                // Only one waiter is woken at a time, and this one might not use the room.
                signals.room.notify_one();
                return is_open;
            }
            scope.scheduler.note_waiting(None);
            let _wait = scope.scheduler.inspect(|graph| {
                let is_full = !graph.has_room(scope.id, asker);
                is_full.then(|| graph.wait_for_room(scope.id))
            })?;
            change.await;
        }
    }

    /// Cancels this scope and everything in it. The scope then ends with [`Error::Cancelled`].
    ///
    /// Futures, the body included, are dropped at their next `await`. Work that has not started is
    /// withdrawn, and poisons what it would have written. The scope still waits for work that the
    /// driver has, for closures that are running, and for [shielded](Self::spawn_shielded)
    /// children. Cancelling a nested scope does not fail its parent: see [`Child::cancel`].
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let gpu = async_hip::Device::best().await?;
    /// let cancelled = gpu.scope(async |s| {
    ///     s.spawn(std::future::pending::<async_hip::Result<()>>());
    ///     s.cancel();
    ///     Ok(())
    /// }).await;
    /// assert!(matches!(cancelled, Err(async_hip::Error::Cancelled)));
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn cancel(&self) {
        self.state.scope.cancel();
    }

    /// Whether the scope takes no more children, because it has failed, been cancelled or ended.
    ///
    /// See [`cancelled`](Self::cancelled) for an example.
    pub fn is_cancelled(&self) -> bool {
        current::observe_cancellation(self.state.scope.scheduler.id);
        self.is_closed()
    }

    /// Resolves once [`is_cancelled`](Self::is_cancelled) holds.
    ///
    /// When a scope fails, it drops its body and its async children at their next `await`. It does
    /// not drop a task that has called this method or `is_cancelled`, or has polled this future.
    /// The scope waits for such a task to end by itself, so that it can clean up.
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
    /// let failed = gpu.scope(async |s| {
    ///     s.zeros::<u64>(usize::MAX);
    ///     s.cancelled().await;
    ///     assert!(s.is_cancelled());
    ///     Ok(())
    /// }).await;
    /// assert!(matches!(failed, Err(async_hip::Error::SizeOverflow { .. })));
    /// # Ok::<(), async_hip::Error>(()) }).unwrap();
    /// ```
    pub fn cancelled(&self) -> impl Future<Output = ()> + Send + 'static + use<E> {
        let closed = Event::new(self.state.signals.closed.clone());
        let scheduler = self.state.scope.scheduler.id;
        current::observe_cancellation(scheduler);
        async move {
            current::observe_cancellation(scheduler);
            drop(closed.await);
        }
    }

    fn is_closed(&self) -> bool {
        self.state.signals.closed.has_reached(Stage::Done)
    }

    fn with_defaults(&self, change: impl FnOnce(&mut Defaults)) -> Self {
        let mut scope = self.clone();
        change(Arc::make_mut(&mut scope.defaults));
        scope
    }

    fn with_spawn_queue<'other>(&self, spawn_queue: Arc<SpawnQueue<'other>>) -> Scope<'other, E> {
        Scope {
            state: self.state.clone(),
            spawn_queue,
            defaults: self.defaults.clone(),
            after: self.after.clone(),
            error: PhantomData,
        }
    }

    pub(super) fn refuse<T, F>(&self, error: Error) -> Child<T, F> {
        self.state.fail(&error);
        Child::new(state::refused(self.device(), error, None), None)
    }
}

impl<E> Clone for Scope<'_, E> {
    fn clone(&self) -> Self {
        self.with_spawn_queue(self.spawn_queue.clone())
    }
}

impl<E> fmt::Debug for Scope<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope")
            .field("device", &self.device().id())
            .field("is_cancelled", &self.is_closed())
            .finish_non_exhaustive()
    }
}
