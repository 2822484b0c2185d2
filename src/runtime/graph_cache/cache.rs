//! Graphs that are built on demand, up to a limit.

use std::sync::Arc;

use parking_lot::Mutex;

use super::cached::CachedGraph;
use super::slots::{Place, Slot, Slots};
use super::{Blueprint, Executable, GraphUser, Miss, Update};
use crate::backend::Bound;
use crate::error::Result;
use crate::runtime::driver_access::{DriverAccess, Privilege};

/// Graphs whose contents are of type `C`.
pub(crate) struct GraphCache<C> {
    device: Arc<DriverAccess>,
    limit: usize,
    slots: Mutex<Slots<C>>,
}

impl<C> GraphCache<C> {
    pub(crate) fn new(device: &Arc<DriverAccess>, limit: usize) -> Self {
        let (device, slots) = (device.clone(), Slots::new());
        Self {
            device,
            limit,
            slots,
        }
    }

    /// Builds a graph ahead of its first use. Stalling.
    ///
    /// # Safety
    ///
    /// `driver` and the blueprint's steps are this cache's device's, and the steps are valid.
    pub(crate) unsafe fn add(
        &self,
        driver: &Bound<'_>,
        blueprint: &impl Blueprint<Contents = C>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        let graph = unsafe { CachedGraph::build(&self.device, driver, blueprint, None) }?;
        self.slots.lock().add(blueprint.key(), Some(graph));
        Ok(())
    }

    /// Like [`add`](Self::add), for a graph that anybody may be the first to launch.
    ///
    /// # Safety
    ///
    /// As for [`add`](Self::add), and each of its kernels has run.
    pub(crate) unsafe fn add_ready(
        &self,
        driver: &Bound<'_>,
        blueprint: &impl Blueprint<Contents = C>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        let graph = unsafe { CachedGraph::build(&self.device, driver, blueprint, None) }?;
        graph.executable.note_run();
        self.slots.lock().add(blueprint.key(), Some(graph));
        Ok(())
    }

    pub(crate) fn has_spent_graph(&self) -> bool {
        let all = self.slots.lock();
        (all.slots.iter().flat_map(|slot| &slot.graph)).any(|graph| graph.is_spent())
    }

    /// Destroys the graphs that take no more updates, and returns how many are left. Stalling.
    ///
    /// # Safety
    ///
    /// `driver` is this cache's device's. This thread has the write side of the stall guard.
    pub(crate) unsafe fn destroy_spent(&self, driver: &Bound<'_>) -> usize {
        let is_spent = |slot: &Slot<C>| slot.graph.as_ref().is_none_or(|graph| graph.is_spent());
        // SAFETY: the caller's promise.
        while unsafe { self.destroy_first(driver, is_spent) } {}
        self.slots.lock().slots.len()
    }

    /// Stalling.
    ///
    /// # Safety
    ///
    /// As for [`destroy_spent`](Self::destroy_spent).
    pub(crate) unsafe fn destroy_one(&self, driver: &Bound<'_>) {
        // SAFETY: the caller's promise.
        unsafe { self.destroy_first(driver, |_| true) };
    }

    /// Returns whether any slot has passed `test`.
    ///
    /// # Safety
    ///
    /// As for [`destroy_spent`](Self::destroy_spent), so that no slot is lent.
    unsafe fn destroy_first(&self, driver: &Bound<'_>, test: impl Fn(&Slot<C>) -> bool) -> bool {
        let mut all = self.slots.lock();
        let Some(index) = all.slots.iter().position(test) else {
            return false;
        };
        all.keys.swap_remove(index);
        let graph = all.slots.swap_remove(index).graph;
        drop(all);
        // One that is still being retired is destroyed after that.
        if let Some(executable) = graph.and_then(|graph| Arc::into_inner(graph.executable)) {
            // SAFETY: the caller's promise.
            unsafe { executable.destroy(driver) };
        }
        true
    }

    /// A graph that holds `blueprint`, for `user` to launch at once and to keep until it is done.
    ///
    /// # Safety
    ///
    /// As for [`add`](Self::add), with the user's driver.
    pub(crate) unsafe fn acquire(
        &self,
        user: &GraphUser<'_>,
        blueprint: &impl Blueprint<Contents = C>,
    ) -> Result<Arc<Executable>, Miss> {
        let key = blueprint.key();
        // A graph in flight cannot be updated.
        let may_share = |slot: &Slot<C>| {
            slot.graph
                .as_ref()
                .is_some_and(|graph| graph.holds(blueprint))
                && slot.last_user().is_some_and(|last| (user.follows)(&last))
        };
        let choose =
            |slots: &mut Slots<C>| match slots.find(key, |it| it.is_idle() || may_share(it)) {
                Some(index) => Ok(index),
                None => self.choose_other(slots, user),
            };
        // SAFETY: the caller's promise, and the graph is idle or needs no update.
        let prepare =
            |place: &mut Place<C>| unsafe { self.update_or_build(place, user, blueprint) };
        Slots::lend(&self.slots, (user, key), choose, prepare, |_| true)
    }

    /// The next idle graph in turn, which as a rule has been idle the longest, or else a slot for a
    /// new one.
    fn choose_other(&self, all: &mut Slots<C>, user: &GraphUser<'_>) -> Result<usize, Miss> {
        let count = all.slots.len();
        let mut in_turn = (1..=count).map(|step| (all.cursor + step) % count);
        if let Some(index) = in_turn.find(|&index| all.slots[index].is_idle()) {
            all.cursor = index;
            return Ok(index);
        }
        let vacant = all.slots.iter().position(Slot::is_vacant);
        if vacant.is_none() && all.slots.len() >= self.limit {
            // If one of them is gone, its graph is about to be free.
            let users: Option<_> = all.slots.iter().map(Slot::last_user).collect();
            return Err(Miss::Busy(users.unwrap_or_default()));
        } else if user.privilege < Privilege::Stalling {
            return Err(Miss::NeedsPrivilege);
        }
        Ok(vacant.unwrap_or_else(|| all.add(0, None)))
    }

    /// # Safety
    ///
    /// As for [`CachedGraph::update`].
    unsafe fn update_or_build(
        &self,
        place: &mut Place<C>,
        user: &GraphUser<'_>,
        blueprint: &impl Blueprint<Contents = C>,
    ) -> Result<Arc<Executable>, Miss> {
        let may_stall = user.privilege == Privilege::Stalling;
        // A graph's first launch can stall.
        if let Some(graph) = place
            .as_mut()
            .filter(|graph| may_stall || graph.executable.has_run())
        {
            let is_hurried = user.privilege == Privilege::Caller;
            // SAFETY: the caller's promise.
            match unsafe { graph.update(user.driver, blueprint, is_hurried) } {
                Update::Done => return Ok(graph.executable.clone()),
                Update::Refused => graph.is_broken = true,
                Update::TooSlow | Update::Impossible => {}
            }
        }
        if !may_stall {
            return Err(Miss::NeedsPrivilege);
        }
        let replaced = place.take().map(|graph| graph.contents);
        // SAFETY: the caller's promise.
        let graph = unsafe { CachedGraph::build(&self.device, user.driver, blueprint, replaced) };
        Ok(place
            .insert(graph.map_err(Miss::Failed)?)
            .executable
            .clone())
    }
}
