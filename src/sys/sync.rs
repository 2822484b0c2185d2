//! The primitives of the files that `tests/loom.rs` checks. That test swaps in loom's.

pub(crate) use std::sync::atomic::{AtomicU16, AtomicU64};

pub(crate) use parking_lot::{Condvar, Mutex};
