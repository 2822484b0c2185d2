//! Where graphs wait between uses, and who may have one next.
//!
//! Two launches of one graph must not overlap. So each slot remembers its last *user*, and another
//! operation gets the graph once that user is done, or sooner if it runs after that user anyway.

use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Executable;
use super::cached::CachedGraph;
use crate::backend::Bound;
use crate::completion::{Completion, Stage};
use crate::error::Error;
use crate::runtime::driver_access::Privilege;

/// The operation that asks for a graph, and whose stream has reached it.
pub(crate) struct GraphUser<'a> {
    pub(in crate::runtime) driver: &'a Bound<'a>,
    pub(in crate::runtime) privilege: Privilege,
    pub(in crate::runtime) completion: &'a Arc<Completion>,
    /// Whether the device will run it after the given operation.
    pub(in crate::runtime) follows: &'a dyn Fn(&Completion) -> bool,
}

/// Why there is no graph now.
pub(crate) enum Miss {
    /// A thread with a higher [`Privilege`] can have one.
    NeedsPrivilege,
    /// There will be one when any of these operations is done.
    Busy(Vec<Arc<Completion>>),
    /// The stock has none for this kernel.
    NotStocked,
    Failed(Error),
}

/// Empty while a user builds or updates the graph, and in a vacant slot.
pub(super) type Place<C> = Option<Box<CachedGraph<C>>>;

pub(super) struct Slots<C> {
    /// One for each slot, and apart from them: a search reads them all, and they seldom change.
    pub keys: Vec<u64>,
    pub slots: Vec<Slot<C>>,
    /// How many graphs have been asked for.
    pub requests: u64,
    /// The slot that was last offered for another key.
    pub cursor: usize,
}

pub(super) struct Slot<C> {
    pub graph: Place<C>,
    /// Absent in a vacant slot, and before the first use. An operation that is gone is done.
    pub user: Option<Weak<Completion>>,
    /// That of the last user that got it.
    pub stream: Option<usize>,
    /// The number of the last request that got it, or 0.
    pub used_at: u64,
}

impl<C> Slots<C> {
    pub(super) fn new() -> Mutex<Self> {
        Mutex::new(Self {
            keys: Vec::new(),
            slots: Vec::new(),
            requests: 0,
            cursor: 0,
        })
    }

    /// Returns the index.
    pub(super) fn add(&mut self, key: u64, graph: Place<C>) -> usize {
        self.keys.push(key);
        self.slots.push(Slot {
            graph,
            user: None,
            stream: None,
            used_at: 0,
        });
        self.slots.len() - 1
    }

    /// The index of a slot with `key` that passes `is_usable`.
    #[inline]
    pub(super) fn find(&self, key: u64, is_usable: impl Fn(&Slot<C>) -> bool) -> Option<usize> {
        (0..self.keys.len()).find(|&index| self.keys[index] == key && is_usable(&self.slots[index]))
    }

    /// Lends the slot that `choose` picks to `prepare`, which calls the driver with no lock held.
    /// If that succeeds, `user` has the graph, which now goes by `key`. Otherwise the graph stays
    /// only if it passes `keep`, which runs under the lock.
    #[inline]
    pub(super) fn lend(
        slots: &Mutex<Self>,
        (user, key): (&GraphUser<'_>, u64),
        choose: impl FnOnce(&mut Self) -> Result<usize, Miss>,
        prepare: impl FnOnce(&mut Place<C>) -> Result<Arc<Executable>, Miss>,
        keep: impl FnOnce(&CachedGraph<C>) -> bool,
    ) -> Result<Arc<Executable>, Miss> {
        let mut locked = slots.lock();
        locked.requests += 1;
        let (index, request) = (choose(&mut locked)?, locked.requests);
        let slot = &mut locked.slots[index];
        let mut graph = slot.graph.take();
        let former_user = slot.user.replace(Arc::downgrade(user.completion));
        drop(locked);

        let result = prepare(&mut graph);

        let Self { keys, slots, .. } = &mut *slots.lock();
        let slot = &mut slots[index];
        if result.is_err() {
            slot.graph = graph.take_if(|graph| keep(graph));
            slot.user = former_user.filter(|_| slot.graph.is_some());
            return result;
        }
        (slot.graph, slot.stream, slot.used_at) = (graph, user.completion.stream_id(), request);
        // A write would take the keys out of the other threads' caches.
        if keys[index] != key {
            keys[index] = key;
        }
        result
    }
}

impl<C> Slot<C> {
    #[inline]
    pub(super) fn last_user(&self) -> Option<Arc<Completion>> {
        self.user.as_ref()?.upgrade()
    }

    pub(super) fn is_vacant(&self) -> bool {
        self.graph.is_none() && self.user.is_none()
    }

    /// Whether no submission has its graph. A user that got no further than acquiring it has let go
    /// of it too. This writes nothing, so a search takes no memory out of other threads' caches.
    #[inline]
    pub(super) fn is_unshared(&self) -> bool {
        let is_unshared =
            (self.graph.as_ref()).is_some_and(|it| Arc::strong_count(&it.executable) == 1);
        // The count is read with no ordering, and the last user's launch may have changed the graph.
        fence(Acquire);
        is_unshared
    }

    pub(super) fn is_idle(&self) -> bool {
        let is_done =
            |last: &Weak<Completion>| last.upgrade().is_none_or(|it| it.has_reached(Stage::Done));
        self.is_unshared() || self.graph.is_some() && self.user.as_ref().is_some_and(is_done)
    }
}
