//! Groups of GPU and CPU tasks that end together.
//!
//! An outermost scope and all that is nested in it are one [`Tree`](tree::Tree), whose
//! [`Plan`](plan::Plan) knows who waits for whom. Edges between device children go to the queue
//! with the operation. Every other edge is resolved by the thread that finishes its earlier end.

mod child;
mod crossing;
mod current;
mod device_child;
mod enqueue;
mod executor;
mod home;
mod latch;
mod open;
mod operations;
mod options;
mod outside_end;
mod plan;
mod pool;
mod running;
mod spawn;
mod stop;
mod token;
mod tree;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

pub use child::Child;
pub(crate) use device_child::Operation;
use executor::Inbox;
use home::Home;
pub use latch::Latch;
pub use options::ScopeOptions;
pub(crate) use pool::Nature;
pub use token::Token;

use crate::backend::Priority;
use crate::completion::{self, Event, Stage};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::runtime::Permit;
use crate::stream::Terms;

/// A handle for adding children to a scope. It comes from [`Device::scope`], which has an example.
///
/// Its futures may borrow for `'env`, and fail with `E`. Clones are cheap, and can go into
/// children, which can then add children too. [`after`](Self::after), [`on`](Self::on) and the like
/// give handles to the same scope that treat their children differently.
///
/// # Device children
///
/// Each [`Stream`](crate::Stream) operation that borrows no host memory has a method of the same
/// name here, which adds it as a child. Buffers are borrowed for the call only, and order children
/// as they order any operations. A child has its operation's errors, and those below.
///
/// # Errors
///
/// A child's error is its scope's too. A child that is added to a scope that has failed or been
/// cancelled is refused with [`Error::Cancelled`], and to one that has ended with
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
    home: Arc<Home>,
    inbox: Arc<Inbox<'env>>,
    defaults: Arc<Defaults>,
    after: Vec<Token>,
    error: PhantomData<fn(E) -> E>,
}

/// How a handle's children run. A nested scope starts with the same.
#[derive(Clone)]
struct Defaults {
    device: Device,
    priority: Priority,
    terms: Terms,
}

impl<E> Scope<'_, E> {
    /// A handle whose children also come after `earlier`, and fail if that does.
    ///
    /// A device child follows other device work onto the device at once, and waits there. One that
    /// waits for the host keeps its place in its buffers' order, so later calls that conflict with
    /// it follow it. Only the code that it waits for goes first, and sees the old bytes. A child
    /// that waits for a [`Latch`] takes its place at the release.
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
        self.amended(|defaults| defaults.device = device.clone())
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
        self.amended(|defaults| defaults.priority = priority)
    }

    /// A handle whose device children keep `permit`, as with
    /// [`Stream::with_permit`](crate::Stream::with_permit).
    ///
    /// See [`with_priority`](Self::with_priority) for an example.
    #[must_use]
    pub fn with_permit(&self, permit: Permit) -> Self {
        self.amended(|defaults| defaults.terms.add_permit(permit))
    }

    /// A handle whose children record their times. See [`Token`] for an example.
    #[must_use]
    pub fn timed(&self) -> Self {
        self.amended(|defaults| defaults.terms.is_timed = true)
    }

    /// A handle whose launches may complete together, as with
    /// [`Stream::batched`](crate::Stream::batched). Only launches on one stream can, so this suits
    /// an [ordered](ScopeOptions::ordered) scope.
    ///
    /// See [`launch`](Self::launch) for an example.
    #[must_use]
    pub fn batched(&self) -> Self {
        self.amended(|defaults| defaults.terms.is_batched = true)
    }

    /// A handle that can go into any task or thread, and whose children therefore borrow nothing.
    ///
    /// See [`spawn_parallel`](Self::spawn_parallel) for an example.
    #[must_use]
    pub fn to_static(&self) -> Scope<'static, E> {
        self.with_inbox(self.home.scope.tree.inbox.clone())
    }

    /// The device that this handle's device children run on.
    pub fn device(&self) -> &Device {
        &self.defaults.device
    }

    /// Waits until the scope has fewer children than its [limit](ScopeOptions::limit). A producer
    /// that awaits this before each child needs bounded memory, and stops when the scope fails.
    ///
    /// A child of the scope waits only while one that it has added is unfinished, or it could be
    /// waiting for itself. Children that a [`Latch`] holds count too, so release it first.
    ///
    /// See [`ScopeOptions`] for an example.
    ///
    /// # Errors
    ///
    /// [What a new child would get](Self#errors).
    ///
    /// # Cancelling
    ///
    /// Dropping the future only ends the wait.
    pub async fn ready(&self) -> Result<()> {
        let Home { scope, signals, .. } = &*self.home;
        completion::spend_budget().await;
        loop {
            let (change, asker) = (signals.room.notified(), scope.tree.current());
            let has_room = scope.tree.inspect(|plan| plan.has_room(scope.id, asker))?;
            let is_open = signals.closed.result();
            if has_room || is_open.is_err() {
                // One waiter is told at a time, and this one may not use the room.
                signals.room.notify_one();
                return is_open;
            }
            scope.tree.note_waiting(None);
            let _wait = scope.tree.inspect(|plan| {
                let is_full = !plan.has_room(scope.id, asker);
                is_full.then(|| plan.wait_for_room(scope.id))
            })?;
            change.await;
        }
    }

    /// Cancels this scope and all within it, which then ends with [`Error::Cancelled`].
    ///
    /// Futures, the body included, are dropped at their next `await`. Work that has not started is
    /// withdrawn, and poisons what it would have written. The scope still waits for work that the
    /// driver has, for closures that are running, and for [shielded](Self::spawn_shielded) children. Cancelling a nested scope is no error of its
    /// parent's: see [`Child::cancel`].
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
        self.home.scope.cancel();
    }

    /// Whether the scope takes no more children, because it has failed, been cancelled or ended.
    ///
    /// See [`cancelled`](Self::cancelled) for an example.
    pub fn is_cancelled(&self) -> bool {
        self.home.scope.tree.note_asked();
        self.is_closed()
    }

    /// Resolves once [`is_cancelled`](Self::is_cancelled) holds.
    ///
    /// When a scope fails, it drops its body and its async children at their next `await`. One that
    /// has called this or `is_cancelled`, or has polled this future, is left to end by itself, so
    /// that it can clean up. The scope waits for it.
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
        let closed = Event::new(self.home.signals.closed.clone());
        let tree = self.home.scope.tree.clone();
        tree.note_asked();
        async move {
            tree.note_asked();
            drop(closed.await);
        }
    }

    fn is_closed(&self) -> bool {
        self.home.signals.closed.has_reached(Stage::Done)
    }

    fn amended(&self, amend: impl FnOnce(&mut Defaults)) -> Self {
        let mut scope = self.clone();
        amend(Arc::make_mut(&mut scope.defaults));
        scope
    }

    fn with_inbox<'other>(&self, inbox: Arc<Inbox<'other>>) -> Scope<'other, E> {
        Scope {
            home: self.home.clone(),
            inbox,
            defaults: self.defaults.clone(),
            after: self.after.clone(),
            error: PhantomData,
        }
    }

    fn refuse<T, F>(&self, error: Error) -> Child<T, F> {
        self.home.fail(&error);
        Child::new(home::refused(self.device(), error, None), None)
    }
}

impl<E> Clone for Scope<'_, E> {
    fn clone(&self) -> Self {
        self.with_inbox(self.inbox.clone())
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
