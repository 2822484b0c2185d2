//! Copies and fills.

use std::mem::MaybeUninit;
use std::{ptr, slice};

use super::Health;
use crate::backend::{Pattern, RawCopy};

/// Copies run in chunks of this size. A fault is reported once each running copy has ended its
/// chunk.
const CHUNK_BYTES: usize = 1 << 20;

/// Stops early if the device fails.
///
/// # Safety
/// Both ranges are valid and apart, until this returns or the device reports a fault.
pub(super) unsafe fn copy(copy: RawCopy, health: &Health) {
    for offset in (0..copy.bytes).step_by(CHUNK_BYTES) {
        let from = ptr::with_exposed_provenance::<u8>(copy.from + offset);
        let to = ptr::with_exposed_provenance_mut(copy.to + offset);
        let bytes = CHUNK_BYTES.min(copy.bytes - offset);
        // SAFETY: the chunk lies within both ranges, and no fault is reported during it.
        if !health.copy_unless_failing(|| unsafe { ptr::copy_nonoverlapping(from, to, bytes) }) {
            return;
        }
    }
}

/// # Safety
/// `address` is aligned to the pattern and has room for `count` of it, which nothing else uses.
pub(super) unsafe fn fill(address: usize, pattern: Pattern, count: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match pattern {
            Pattern::U8(value) => repeat(address, value, count),
            Pattern::U16(value) => repeat(address, value, count),
            Pattern::U32(value) => repeat(address, value, count),
        }
    }
}

/// # Safety
/// As for [`fill`].
unsafe fn repeat<T: bytemuck::NoUninit>(address: usize, value: T, count: usize) {
    let start = ptr::with_exposed_provenance_mut::<MaybeUninit<T>>(address);
    let bytes = bytemuck::bytes_of(&value);
    if bytes.iter().all(|&byte| byte == bytes[0]) {
        // SAFETY: the caller's promise. Unlike the loop below, this is fast in debug builds too.
        unsafe { start.write_bytes(bytes[0], count) };
    } else {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts_mut(start, count) }.fill(MaybeUninit::new(value));
    }
}
