//! Where a pool's memory comes from. Every call here is slow.

use std::collections::BTreeSet;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::{Bound, Quirk, abandoned};
use crate::error::Result;
use crate::runtime::Engine;
use crate::sys;

/// Below this size, the driver's own pinning is over within a millisecond.
const PIN_IN_PLACE_FROM: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Device,
    Pinned,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Device => "device",
            Self::Pinned => "pinned",
        }
    }
}

/// Memory that nothing uses.
pub(super) struct Block {
    pub address: usize,
    pub size: usize,
}

pub(super) struct Upstream {
    pub engine: Arc<Engine>,
    pub kind: Kind,
    /// The addresses of the blocks whose pages are ours rather than the driver's.
    pinned_in_place: Mutex<BTreeSet<usize>>,
}

impl Upstream {
    pub(super) fn new(engine: Arc<Engine>, kind: Kind) -> Self {
        Self {
            engine,
            kind,
            pinned_in_place: Mutex::default(),
        }
    }

    pub(super) fn allocate(&self, size: usize) -> Result<usize> {
        if self.kind == Kind::Device {
            return self.engine.slow_call(|driver| driver.allocate(size));
        }
        if let Some(address) = self.pin_in_place(size) {
            return Ok(address);
        }
        let memory = self
            .engine
            .stalling_call(|driver| driver.allocate_pinned(size))?;
        Ok(memory.as_ptr().expose_provenance())
    }

    /// On any failure the caller falls back on the driver's own allocation, which reports its own
    /// errors.
    fn pin_in_place(&self, size: usize) -> Option<usize> {
        if size < PIN_IN_PLACE_FROM || !self.engine.context().pins_in_place() {
            return None;
        }
        let address = sys::map_pages(size)?;
        let pinned = self.engine.stalling_call(|driver| {
            // SAFETY: the pages stay mapped until they are unpinned.
            let pinned = driver
                .pin_in_place()
                .map(|p| unsafe { p.pin(address, size) });
            pinned.transpose()
        });
        if !matches!(pinned, Ok(Some(()))) {
            // SAFETY: nothing has had the pages.
            unsafe { sys::unmap_pages(address, size) };
            return None;
        }
        self.pinned_in_place.lock().insert(address);
        Some(address)
    }

    /// Whether no failed device may still be copying to or from a block that nobody holds. If the
    /// pool's own device has failed, that may be true of any block, since tasks and foreign work
    /// copy too.
    #[inline]
    pub(super) fn is_unused(&self, block: &Block) -> bool {
        !(self.engine.health().may_still_copy(self.engine.context())
            || abandoned::is_in_use(block.address..block.address + block.size))
    }

    /// Whether a free waits for running work, but holds up only its own thread.
    pub(super) fn has_slow_frees(&self) -> bool {
        self.kind == Kind::Device && self.engine.context().has(Quirk::FreesWaitForKernels)
    }

    /// Whether a free would wait for nothing, as far as can be told from outside the stall guard.
    pub(super) fn is_quiet(&self) -> bool {
        (self.kind == Kind::Device && !self.has_slow_frees()) || self.engine.is_idle()
    }

    /// Frees `block`. If it is pinned, `can_wait` is set and the free would stall running work,
    /// returns it instead. A failed device's memory is leaked.
    pub(super) fn free(&self, block: Block, can_wait: bool) -> Option<Block> {
        let Block { address, size } = block;
        if self.kind == Kind::Device {
            drop(self.engine.slow_call(|driver| {
                // SAFETY: the block came from `allocate`, and nothing uses it.
                unsafe { driver.free(address, size) };
                Ok(())
            }));
            return None;
        }
        let is_in_place = self.pinned_in_place.lock().contains(&address);
        let is_unpinned = self.engine.stalling_call(|driver| {
            // Under the guard, an idle device stays idle.
            if can_wait && !self.is_quiet() {
                return Ok(false);
            }
            // SAFETY: the block came from `allocate`, and nothing uses it.
            unsafe { unpin(driver, &block, is_in_place) }.map(|()| true)
        });
        if matches!(is_unpinned, Ok(false)) {
            return Some(block);
        }
        if self.pinned_in_place.lock().remove(&address) && is_unpinned.is_ok() {
            // SAFETY: the pages came from `map_pages`, and the driver has let go of them.
            unsafe { sys::unmap_pages(address, size) };
        }
        None
    }
}

/// # Safety
///
/// `driver` has pinned the block in that way, and nothing uses it.
unsafe fn unpin(driver: &Bound<'_>, block: &Block, is_in_place: bool) -> Result<()> {
    if let Some(pinner) = driver.pin_in_place().filter(|_| is_in_place) {
        // SAFETY: the caller's promise.
        return unsafe { pinner.unpin(block.address) };
    }
    if let Some(memory) = NonNull::new(ptr::with_exposed_provenance_mut(block.address)) {
        // SAFETY: the caller's promise.
        unsafe { driver.free_pinned(memory, block.size) };
    }
    Ok(())
}
