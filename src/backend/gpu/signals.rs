//! [`Signal`]s on CUDA.

use std::sync::atomic::AtomicU32;

use super::memory;
use super::runtime::{Runtime, Vendor};
use crate::backend::{RawStream, Signal};

/// With more long waits than this at once, the reactor's naps are shared by many.
const SIGNALS: usize = 64;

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
/// `words` and `stream` are of the device that is bound.
pub(super) unsafe fn queue(
    runtime: &Runtime,
    words: &'static [AtomicU32],
    stream: RawStream,
) -> Option<Signal> {
    let (Vendor::Cuda(cuda, _), Some(signal)) = (&runtime.vendor, Signal::take(words)) else {
        return None;
    };
    // SAFETY: the caller's promise, and the device reaches pinned memory at the same address.
    let status = unsafe { cuda.stream_write(stream.0, signal.address(), Signal::RAISED, 0) };
    status.ok().map(|()| signal)
}
