//! Graphs for any kernels, which are all made ahead, since building one can stall.
//!
//! They may be updated in flight, and a refused update leaves them as they were: see
//! [`Driver::stand_in`](crate::backend::Driver::stand_in).

use std::sync::Arc;

use parking_lot::Mutex;

use super::cached::{CachedGraph, is_same};
use super::slots::{Place, Slot, Slots};
use super::{Blueprint, Executable, GraphUser, Miss, Update};
use crate::backend::Bound;
use crate::error::Result;
use crate::runtime::driver_access::DriverAccess;

/// Giving a graph another kernel costs as much as the graph saves. So that happens only to one
/// that has gone unused for this many requests, and more kernels than graphs do not thrash.
pub(super) const RETENTION: u64 = 256;

pub(super) struct Stock<C>(Mutex<Slots<C>>);

impl<C> Stock<C> {
    pub(super) fn new() -> Self {
        Self(Slots::new())
    }

    /// Stalling.
    ///
    /// # Safety
    ///
    /// `driver` is `device`'s, and the blueprint is made of its stand-in.
    pub(super) unsafe fn add(
        &self,
        device: &Arc<DriverAccess>,
        driver: &Bound<'_>,
        stand_in: &impl Blueprint<Contents = C>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        let graph = unsafe { CachedGraph::build(device, driver, stand_in, None) }?;
        self.0.lock().add(stand_in.key(), Some(graph));
        Ok(())
    }

    /// # Safety
    ///
    /// The user's driver is this device's, and the blueprint is one valid launch on it.
    #[inline]
    pub(super) unsafe fn acquire(
        &self,
        user: &GraphUser<'_>,
        launch: &impl Blueprint<Contents = C>,
    ) -> Result<Arc<Executable>, Miss> {
        let (key, stream) = (launch.key(), user.completion.stream_id());
        let choose = |slots: &mut Slots<C>| {
            let is_own = |slot: &Slot<C>| slot.stream == stream && slot.graph.is_some();
            let found = slots.find(key, |slot| is_own(slot) || slot.is_unshared());
            found.or_else(|| unused(slots)).ok_or(Miss::NotStocked)
        };
        // SAFETY: the caller's promise.
        unsafe { self.lend(user, launch, choose) }
    }

    pub(super) fn has_unshared(&self) -> bool {
        self.0.lock().slots.iter().any(is_free)
    }

    /// Like [`acquire`](Self::acquire), for launches whose kernels no graph is likely to have.
    ///
    /// # Safety
    ///
    /// The user's driver is this device's, and the blueprint is as many valid launches on it as
    /// these graphs have nodes.
    pub(super) unsafe fn acquire_unshared(
        &self,
        user: &GraphUser<'_>,
        launches: &impl Blueprint<Contents = C>,
    ) -> Result<Arc<Executable>, Miss> {
        let choose =
            |all: &mut Slots<C>| all.slots.iter().position(is_free).ok_or(Miss::NotStocked);
        // SAFETY: the caller's promise.
        unsafe { self.lend(user, launches, choose) }
    }

    /// # Safety
    ///
    /// As for [`acquire_unshared`](Self::acquire_unshared).
    #[inline]
    unsafe fn lend(
        &self,
        user: &GraphUser<'_>,
        launch: &impl Blueprint<Contents = C>,
        choose: impl FnOnce(&mut Slots<C>) -> Result<usize, Miss>,
    ) -> Result<Arc<Executable>, Miss> {
        let prepare = |place: &mut Place<C>| {
            let graph = place.as_mut().ok_or(Miss::NotStocked)?;
            // SAFETY: the caller's promise.
            match unsafe { set(graph, user.driver, launch) } {
                Update::Done => return Ok(graph.executable.clone()),
                // A fault, if that is what it was, shows again in the plain launch.
                // Of several kernels, each goes alone next, which shows the one to blame.
                Update::Refused if launch.kernels().count() == 1 => {
                    launch.kernels().for_each(|it| it.note_refused_by_graph());
                }
                Update::Refused | Update::TooSlow | Update::Impossible => {}
            }
            Err(Miss::NotStocked)
        };
        // If its module has gone meanwhile, `evict_unloaded` may have missed it.
        Slots::lend(
            &self.0,
            (user, launch.key()),
            choose,
            prepare,
            CachedGraph::is_loaded,
        )
    }

    /// Puts the stand-in in place of each kernel whose module is about to be unloaded. A graph
    /// for which that fails is destroyed.
    ///
    /// # Safety
    ///
    /// As for [`add`](Self::add). It is called before each of the device's unloads, on one thread.
    pub(super) unsafe fn evict_unloaded(
        &self,
        driver: &Bound<'_>,
        stand_in: &impl Blueprint<Contents = C>,
    ) {
        let count = self.0.lock().slots.len();
        for index in 0..count {
            let taken = self.0.lock().slots[index]
                .graph
                .take_if(|graph| !graph.is_loaded());
            let Some(mut graph) = taken else { continue };
            graph.modules.clear();
            // SAFETY: the caller's promise, by which the old module is still in the driver.
            if unsafe { set(&mut graph, driver, stand_in) } == Update::Done {
                let Slots { keys, slots, .. } = &mut *self.0.lock();
                (keys[index], slots[index].used_at) = (stand_in.key(), 0);
                slots[index].graph = Some(graph);
            }
        }
    }
}

fn is_free<C>(slot: &Slot<C>) -> bool {
    slot.is_unshared() && slot.graph.as_ref().is_some_and(|graph| graph.is_loaded())
}

/// Looks at one slot only, as this runs for each launch that the stock does not have.
fn unused<C>(all: &mut Slots<C>) -> Option<usize> {
    all.cursor = (all.cursor + 1).checked_rem(all.slots.len())?;
    let slot = &all.slots[all.cursor];
    let is_unused = slot.used_at == 0 || slot.used_at + RETENTION <= all.requests;
    (is_unused && slot.is_unshared() && slot.graph.as_ref()?.is_loaded()).then_some(all.cursor)
}

/// The driver keeps naming only a node's first kernel, which is the stand-in, and its last one.
///
/// # Safety
///
/// As for [`CachedGraph::build`], and the graph is the stock's.
#[inline]
unsafe fn set<C>(
    graph: &mut CachedGraph<C>,
    driver: &Bound<'_>,
    launch: &impl Blueprint<Contents = C>,
) -> Update {
    // SAFETY: the caller's promise, and such a graph may be updated at any time.
    let update = unsafe { graph.update(driver, launch, false) };
    if update == Update::Done && graph.modules.len() > 1 {
        (graph.modules).retain(|old| launch.kernels().any(|kernel| is_same(old, &kernel.module)));
    }
    update
}
