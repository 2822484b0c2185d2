//! One graph, with what it was last set to.

use std::any::Any;
use std::sync::{Arc, Weak};

use super::{Blueprint, Executable, Update};
use crate::backend::{Bound, Step};
use crate::error::Result;
use crate::runtime::Hold;
use crate::runtime::driver_access::DriverAccess;

pub(super) struct CachedGraph<C> {
    pub executable: Arc<Executable>,
    pub contents: C,
    /// The driver may look at a node's former kernels during an update. So a graph cannot be
    /// updated once one of these is gone.
    pub modules: Vec<Weak<dyn Any + Send + Sync>>,
    /// A refused update has left it with steps of two blueprints.
    pub is_broken: bool,
    updates_left: usize,
}

impl<C> CachedGraph<C> {
    /// Stalling.
    ///
    /// # Safety
    ///
    /// `driver` and the blueprint's steps are `device`'s, and the steps are valid.
    pub(super) unsafe fn build(
        device: &Arc<DriverAccess>,
        driver: &Bound<'_>,
        blueprint: &impl Blueprint<Contents = C>,
        replaced: Option<C>,
    ) -> Result<Box<Self>> {
        let contents = blueprint.contents(replaced);
        // SAFETY: the caller's promise.
        let executable = blueprint.with_nodes(&contents, |nodes| unsafe {
            Executable::create(device, driver, nodes, blueprint.is_fixed_chain())
        })?;
        let mut graph = Box::new(Self {
            executable,
            contents,
            modules: Vec::new(),
            is_broken: false,
            updates_left: driver.graph_update_limit().unwrap_or(usize::MAX),
        });
        graph.note_modules(blueprint);
        Ok(graph)
    }

    /// Whether it can be launched for `blueprint` as it is. The modules count too, since a new
    /// module's kernel can have the address of an unloaded one.
    #[inline]
    pub(super) fn holds(&self, blueprint: &impl Blueprint<Contents = C>) -> bool {
        !self.is_broken
            && blueprint.is_in(&self.contents)
            && blueprint.kernels().all(|kernel| self.knows(&kernel.module))
    }

    /// # Safety
    ///
    /// As for [`build`](Self::build). Unless it [`holds`](Self::holds) the blueprint, the driver
    /// allows an update of it now.
    #[inline]
    pub(super) unsafe fn update(
        &mut self,
        driver: &Bound<'_>,
        blueprint: &impl Blueprint<Contents = C>,
        is_hurried: bool,
    ) -> Update {
        if self.holds(blueprint) {
            return Update::Done;
        }
        // The blueprint keeps its own modules, and most graphs have only one.
        let first = blueprint.kernels().next().map(|kernel| &kernel.module);
        let others =
            (self.modules.iter()).filter(|old| !first.is_some_and(|own| is_same(old, own)));
        let former_modules: Option<Vec<Hold>> = others.map(Weak::upgrade).collect();
        if former_modules.is_none() || self.is_spent() {
            return Update::Impossible;
        }
        let (raw, updates_left) = (self.executable.raw, &mut self.updates_left);
        let set = |index, step: Step<'_>| {
            *updates_left = updates_left.saturating_sub(1);
            // SAFETY: the caller's promise, and the former kernels are loaded.
            unsafe { driver.update_graph(raw, index, step) }
        };
        let update = blueprint.update(&mut self.contents, is_hurried, set);
        // Some of its nodes may have been set before the refusal.
        if matches!(update, Update::Done | Update::Refused) {
            self.note_modules(blueprint);
        }
        update
    }

    /// Whether it takes no more updates.
    #[inline]
    pub(super) fn is_spent(&self) -> bool {
        self.is_broken || self.updates_left == 0
    }

    pub(super) fn is_loaded(&self) -> bool {
        self.modules.iter().all(|module| module.strong_count() > 0)
    }

    #[inline]
    fn knows(&self, module: &Hold) -> bool {
        self.modules.iter().any(|old| is_same(old, module))
    }

    #[inline]
    fn note_modules(&mut self, blueprint: &impl Blueprint) {
        for kernel in blueprint.kernels() {
            if !self.knows(&kernel.module) {
                self.modules.push(Arc::downgrade(&kernel.module));
            }
        }
    }
}

#[inline]
pub(super) fn is_same(old: &Weak<dyn Any + Send + Sync>, module: &Hold) -> bool {
    std::ptr::addr_eq(old.as_ptr(), Arc::as_ptr(module))
}
