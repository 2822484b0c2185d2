//! Which of CUDA's loaded kernels call `printf`.
//!
//! The driver fetches their output when we wait for an event, but not when we query one. For a
//! graph, it does so only if the graph was instantiated with such a kernel.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::RwLock;

use super::abi::types::Handle;
use crate::backend::RawFunction;

/// The module of each kernel that prints.
static PRINTERS: RwLock<BTreeMap<Handle, Handle>> = RwLock::new(BTreeMap::new());
/// Whether that map has any entry. It changes under the map's lock.
static EXIST: AtomicBool = AtomicBool::new(false);

pub(super) fn add(function: Handle, module: Handle) {
    let mut printers = PRINTERS.write();
    printers.insert(function, module);
    EXIST.store(true, Relaxed);
}

/// Call this before the module is unloaded, since the driver reuses its handles.
pub(super) fn forget(module: Handle) {
    let mut printers = PRINTERS.write();
    printers.retain(|_, owner| *owner != module);
    EXIST.store(!printers.is_empty(), Relaxed);
}

#[inline]
pub(super) fn exist() -> bool {
    EXIST.load(Relaxed)
}

pub(super) fn contains(function: RawFunction) -> bool {
    PRINTERS.read().contains_key(&function.0)
}
