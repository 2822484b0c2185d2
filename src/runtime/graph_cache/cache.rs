//! Chooses the graph for a launch, and brings it up to date.
//!
//! A graph that is in flight cannot be updated, and its launches never overlap. So each graph
//! remembers its last *user*. Another operation gets it once that user is done, or sooner if it
//! runs after that user anyway and needs no update.

use std::any::Any;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Blueprint, Executable, Update};
use crate::backend::{Bound, Step};
use crate::completion::{Completion, Stage};
use crate::error::{Error, Result};
use crate::runtime::Hold;
use crate::runtime::driver_access::{DriverAccess, Privilege};

/// Giving a stock graph another kernel costs as much as the graph saves. So that happens only to
/// one that has gone unused for this many requests, and more kernels than graphs do not thrash.
pub(super) const STOCK_RETENTION: u64 = 256;

/// Graphs whose contents are of type `C`.
pub(crate) struct GraphCache<C> {
    device: Arc<DriverAccess>,
    limit: usize,
    /// Its graphs have one node, and were all made ahead. They may be updated in flight, and a
    /// refused update leaves them as they were: see [`Driver::stand_in`](crate::backend::Driver::stand_in).
    is_stock: bool,
    state: Mutex<State<C>>,
}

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
    /// There will be one when this operation is done.
    Busy(Arc<Completion>),
    /// The stock has none for these kernels.
    NotStocked,
    Failed(Error),
}

struct State<C> {
    /// One for each slot, and apart from them: a search reads them all, and they seldom change.
    keys: Vec<u64>,
    slots: Vec<Slot<C>>,
    requests: u64,
    /// The stock graph that is the next to be offered to another kernel.
    cursor: usize,
}

struct Slot<C> {
    /// Absent while a user builds or updates it, and in a vacant slot.
    graph: Option<Box<Graph<C>>>,
    /// Absent in a vacant slot, and before the first use.
    user: Option<Arc<Completion>>,
    /// The number of the last request that got it.
    used_at: u64,
}

struct Graph<C> {
    executable: Arc<Executable>,
    contents: C,
    /// The driver may look at a node's former kernels during an update. So a graph is of no use
    /// once one of these is gone.
    modules: Vec<Weak<dyn Any + Send + Sync>>,
    updates_left: usize,
}

impl<C: Send> GraphCache<C> {
    /// A cache that builds up to `limit` graphs as it needs them.
    pub(crate) fn new(device: &Arc<DriverAccess>, limit: usize) -> Self {
        Self {
            device: device.clone(),
            limit,
            is_stock: false,
            state: Mutex::new(State {
                keys: Vec::new(),
                slots: Vec::new(),
                requests: STOCK_RETENTION,
                cursor: 0,
            }),
        }
    }

    /// A cache that never builds a graph on demand, since that can stall.
    pub(super) fn stock(device: &Arc<DriverAccess>) -> Self {
        Self {
            is_stock: true,
            ..Self::new(device, 0)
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
        let graph = unsafe { self.build(driver, blueprint, None) }?;
        let mut state = self.state.lock();
        let index = state.add_slot();
        (state.keys[index], state.slots[index].graph) = (blueprint.key(), Some(graph));
        Ok(())
    }

    /// A graph that holds `blueprint`, for `user` to launch at once and to keep until it is done.
    ///
    /// # Safety
    ///
    /// As for [`add`](Self::add), with the user's driver.
    #[inline]
    pub(crate) unsafe fn acquire(
        &self,
        user: &GraphUser<'_>,
        blueprint: &impl Blueprint<Contents = C>,
    ) -> Result<Arc<Executable>, Miss> {
        let key = blueprint.key();
        let mut state = self.state.lock();
        state.requests += 1;
        let index = self.choose(&mut state, key, user, blueprint)?;
        let used_at = state.requests;
        let slot = &mut state.slots[index];
        let (mut graph, former_user) = (
            slot.graph.take(),
            slot.user.replace(user.completion.clone()),
        );
        drop(state);

        // SAFETY: the caller's promise. The graph is idle, unless it needs no update or is stock.
        let result = unsafe { self.bring_up_to_date(&mut graph, user, blueprint) };

        let mut state = self.state.lock();
        if result.is_ok() {
            state.slots[index].used_at = used_at;
            if state.keys[index] != key {
                state.keys[index] = key;
            }
        } else {
            state.slots[index].user = former_user.filter(|_| graph.is_some());
        }
        state.slots[index].graph = graph;
        result
    }

    #[inline]
    fn choose(
        &self,
        state: &mut State<C>,
        key: u64,
        user: &GraphUser<'_>,
        blueprint: &impl Blueprint<Contents = C>,
    ) -> Result<usize, Miss> {
        let State { keys, slots, .. } = state;
        let may_share = |slot: &Slot<C>| {
            let needs_no_update = |graph: &Graph<C>| blueprint.is_in(&graph.contents);
            (slot.graph.as_deref()).is_some_and(|graph| self.is_stock || needs_no_update(graph))
                && slot.user.as_ref().is_some_and(|last| (user.follows)(last))
        };
        let is_usable = |slot: &mut Slot<C>| may_share(slot) || slot.is_idle();
        if let Some(index) =
            (0..keys.len()).find(|&at| keys[at] == key && is_usable(&mut slots[at]))
        {
            return Ok(index);
        }
        if self.is_stock {
            return state.next_unused().ok_or(Miss::NotStocked);
        }
        let idle = (slots.iter_mut().enumerate())
            .filter_map(|(at, slot)| slot.is_idle().then_some((slot.used_at, at)));
        if let Some((_, longest_idle)) = idle.min() {
            return Ok(longest_idle);
        }
        // The user must wait for its own stream anyway, while another may stand still for any time.
        let wait = |slot: &&Slot<C>| {
            let is_ahead = slot.user.as_ref().is_some_and(|last| (user.follows)(last));
            (!is_ahead, slot.used_at)
        };
        let has_room = slots.len() < self.limit || slots.iter().any(Slot::is_vacant);
        match slots
            .iter()
            .min_by_key(wait)
            .and_then(|slot| slot.user.clone())
        {
            Some(last) if !has_room => Err(Miss::Busy(last)),
            _ if user.privilege < Privilege::Stalling => Err(Miss::NeedsPrivilege),
            _ => Ok((slots.iter().position(Slot::is_vacant)).unwrap_or_else(|| state.add_slot())),
        }
    }

    /// Updates the graph in `place`, or else replaces it.
    ///
    /// # Safety
    ///
    /// As for [`acquire`](Self::acquire), and the graph may be updated.
    #[inline]
    unsafe fn bring_up_to_date(
        &self,
        place: &mut Option<Box<Graph<C>>>,
        user: &GraphUser<'_>,
        blueprint: &impl Blueprint<Contents = C>,
    ) -> Result<Arc<Executable>, Miss> {
        let may_stall = user.privilege == Privilege::Stalling;
        if let Some(graph) = place {
            if !(may_stall || self.is_stock || graph.executable.has_run()) {
                return Err(Miss::NeedsPrivilege);
            }
            let is_hurried = user.privilege == Privilege::Caller;
            // SAFETY: the caller's promise.
            match unsafe { self.update(graph, user.driver, blueprint, is_hurried) } {
                Update::Done => return Ok(graph.executable.clone()),
                Update::Refused if self.is_stock => {
                    // A fault, if that is what it was, shows again in the plain launch.
                    blueprint
                        .kernels()
                        .for_each(|kernel| kernel.note_refused_by_graph());
                    return Err(Miss::NotStocked);
                }
                // It may have steps of two blueprints.
                Update::Refused => *place = None,
                Update::TooSlow | Update::Impossible => {}
            }
        }
        if self.is_stock {
            return Err(Miss::NotStocked);
        } else if !may_stall {
            return Err(Miss::NeedsPrivilege);
        }
        let replaced = place.take().map(|graph| graph.contents);
        // SAFETY: the caller's promise.
        let graph = unsafe { self.build(user.driver, blueprint, replaced) };
        Ok(place
            .insert(graph.map_err(Miss::Failed)?)
            .executable
            .clone())
    }

    /// # Safety
    ///
    /// As for [`bring_up_to_date`](Self::bring_up_to_date).
    #[inline]
    unsafe fn update(
        &self,
        graph: &mut Graph<C>,
        driver: &Bound<'_>,
        blueprint: &impl Blueprint<Contents = C>,
        is_hurried: bool,
    ) -> Update {
        // The blueprint keeps its own modules, and most graphs have only that one.
        let first = blueprint.kernels().next().map(|kernel| &kernel.module);
        let others =
            (graph.modules.iter()).filter(|old| !first.is_some_and(|own| is_same(old, own)));
        let Some(former_modules) = others.map(Weak::upgrade).collect::<Option<Vec<Hold>>>() else {
            return Update::Impossible;
        };
        if blueprint.is_in(&graph.contents) {
            return Update::Done;
        } else if graph.updates_left == 0 {
            return Update::Impossible;
        }
        let (raw, updates_left) = (graph.executable.raw, &mut graph.updates_left);
        let set = |index, step: Step<'_>| {
            *updates_left = updates_left.saturating_sub(1);
            // SAFETY: the caller's promise, and the slot is this thread's.
            unsafe { driver.update_graph(raw, index, step) }
        };
        let update = blueprint.update(&mut graph.contents, is_hurried, set);
        if update == Update::Done {
            if self.is_stock && !former_modules.is_empty() {
                graph.modules.clear();
            }
            graph.note_modules(blueprint);
        }
        update
    }

    /// # Safety
    ///
    /// As for [`add`](Self::add).
    unsafe fn build(
        &self,
        driver: &Bound<'_>,
        blueprint: &impl Blueprint<Contents = C>,
        replaced: Option<C>,
    ) -> Result<Box<Graph<C>>> {
        let contents = blueprint.contents(replaced);
        // SAFETY: the caller's promise.
        let executable = blueprint.with_nodes(&contents, |nodes| unsafe {
            Executable::create(&self.device, driver, nodes)
        })?;
        let mut graph = Box::new(Graph {
            executable,
            contents,
            modules: Vec::new(),
            updates_left: driver.graph_update_limit().unwrap_or(usize::MAX),
        });
        graph.note_modules(blueprint);
        Ok(graph)
    }

    /// Sets `stand_in` in place of each kernel whose module is about to be unloaded, so that the
    /// stock keeps its graphs. A graph that this fails for, or misses, is never used again.
    ///
    /// # Safety
    ///
    /// As for [`add`](Self::add), and this is the stock.
    pub(super) unsafe fn evict_unloaded(
        &self,
        driver: &Bound<'_>,
        stand_in: &impl Blueprint<Contents = C>,
    ) {
        // A user would hold a graph only for a moment, so the lock stays held: none can take one.
        let State { keys, slots, .. } = &mut *self.state.lock();
        for (key, slot) in keys.iter_mut().zip(slots) {
            let Some(graph) = slot.graph.as_mut().filter(|graph| !graph.is_loaded()) else {
                continue;
            };
            let modules = std::mem::take(&mut graph.modules);
            *key = stand_in.key();
            // SAFETY: the caller's promise, and the old module is still in the driver.
            if unsafe { self.update(graph, driver, stand_in, false) } == Update::Done {
                slot.used_at = 0;
            } else {
                graph.modules = modules;
            }
        }
    }
}

impl<C> State<C> {
    fn add_slot(&mut self) -> usize {
        self.keys.push(0);
        self.slots.push(Slot {
            graph: None,
            user: None,
            used_at: 0,
        });
        self.slots.len() - 1
    }

    /// Looks at one slot only, as this runs for each launch that the stock does not have.
    fn next_unused(&mut self) -> Option<usize> {
        self.cursor = (self.cursor + 1).checked_rem(self.slots.len())?;
        let slot = &mut self.slots[self.cursor];
        let is_unused = slot.used_at + STOCK_RETENTION <= self.requests;
        (is_unused && slot.is_idle() && slot.graph.as_ref()?.is_loaded()).then_some(self.cursor)
    }
}

impl<C> Slot<C> {
    fn is_vacant(&self) -> bool {
        self.graph.is_none() && self.user.is_none()
    }

    /// A user that got no further than acquiring the graph has let go of it, without being done.
    #[inline]
    fn is_idle(&mut self) -> bool {
        self.graph.as_mut().is_some_and(|graph| {
            Arc::get_mut(&mut graph.executable).is_some()
                || (self.user.as_ref()).is_some_and(|last| last.has_reached(Stage::Done))
        })
    }
}

impl<C> Graph<C> {
    fn is_loaded(&self) -> bool {
        self.modules.iter().all(|module| module.strong_count() > 0)
    }

    fn note_modules(&mut self, blueprint: &impl Blueprint) {
        for kernel in blueprint.kernels() {
            if !self.modules.iter().any(|old| is_same(old, &kernel.module)) {
                self.modules.push(Arc::downgrade(&kernel.module));
            }
        }
    }
}

#[inline]
fn is_same(old: &Weak<dyn Any + Send + Sync>, module: &Hold) -> bool {
    std::ptr::addr_eq(old.as_ptr(), Arc::as_ptr(module))
}
