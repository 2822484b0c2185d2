//! Where a pool's memory comes from. Every call here is slow.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use crate::error::Result;
use crate::queue::Engine;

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

pub(super) struct Supply {
    pub engine: Arc<Engine>,
    pub kind: Kind,
}

impl Supply {
    pub(super) fn allocate(&self, size: usize) -> Result<usize> {
        match self.kind {
            Kind::Device => self.engine.slow_call(|driver| driver.allocate(size)),
            Kind::Pinned => self
                .engine
                .stalling_call(|driver| driver.allocate_pinned(size))
                .map(|memory| memory.as_ptr().expose_provenance()),
        }
    }

    /// Whether a free would hold up nobody, as far as can be told from outside the stall guard.
    pub(super) fn is_quiet(&self) -> bool {
        self.kind == Kind::Device || self.engine.is_idle()
    }

    /// Frees `block`, unless it can wait and would stall running work: then it comes back.
    /// A failed device's memory is abandoned instead.
    pub(super) fn free(&self, block: Block, can_wait: bool) -> Option<Block> {
        let Block { address, size } = block;
        let is_gone = match self.kind {
            Kind::Device => self.engine.slow_call(|driver| {
                // SAFETY: the block came from `allocate`, and nothing uses it.
                unsafe { driver.free(address, size) };
                Ok(true)
            }),
            Kind::Pinned => self.engine.stalling_call(|driver| {
                // Under the guard, an idle device stays idle.
                if can_wait && !self.is_quiet() {
                    return Ok(false);
                }
                if let Some(memory) = NonNull::new(ptr::with_exposed_provenance_mut(address)) {
                    // SAFETY: the block came from `allocate`, and nothing uses it.
                    unsafe { driver.free_pinned(memory, size) };
                }
                Ok(true)
            }),
        };
        matches!(is_gone, Ok(false)).then_some(block)
    }
}
