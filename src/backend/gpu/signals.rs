//! [`Signal`]s on CUDA.

use std::sync::atomic::AtomicU32;

use super::memory;
use super::runtime::{Runtime, Vendor};
use crate::backend::{RawStream, Signal};

/// Enough for the graphs that have one, and for so many long waits that they share the reactor's naps.
const SIGNALS: usize = 128;

/// Pins a device's words for good. It has none if that fails. Stalling. The device is bound.
pub(super) fn words(runtime: &'static Runtime, index: usize) -> &'static [AtomicU32] {
    runtime.devices[index].signals.get_or_init(|| {
        let is_cuda = matches!(runtime.vendor, Vendor::Cuda(..));
        let pin = || memory::allocate_pinned(runtime, size_of::<[AtomicU32; SIGNALS]>());
        let Some(Ok(memory)) = is_cuda.then(pin) else {
            return &[];
        };
        let words = memory.cast::<[AtomicU32; SIGNALS]>();
        // SAFETY: the memory is new, large and aligned enough, and never freed.
        unsafe {
            words.write_bytes(0, 1);
            words.as_ref()
        }
    })
}

/// # Safety
///
/// `stream` and `signal` are of the device that is bound.
pub(super) unsafe fn raise(runtime: &Runtime, stream: RawStream, signal: &Signal) -> bool {
    let (Vendor::Cuda(cuda, _), (address, value)) = (&runtime.vendor, signal.write_of(1)) else {
        return false;
    };
    // SAFETY: the caller's promise, and the device reaches pinned memory at the same address.
    unsafe { cuda.stream_write(stream.0, address, value, 0) }.is_ok()
}
