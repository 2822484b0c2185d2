//! Device and pinned memory, which are both zeroed host memory.

use std::alloc::{self, Layout};
use std::io;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::machine;
use crate::backend::ALLOCATION_ALIGN;
use crate::error::{Error, Result};

/// From this size on memory is mapped: it comes zeroed, and really goes back when freed.
const MAPPED_BYTES: usize = 256 << 10;

/// Keeps one device's allocations within its total.
pub(super) struct DeviceMemory {
    total: usize,
    allocated: AtomicUsize,
}

impl DeviceMemory {
    pub(super) fn new(total: usize) -> Self {
        Self {
            total,
            allocated: AtomicUsize::new(0),
        }
    }

    pub(super) fn available(&self) -> usize {
        let unallocated = self.total - self.allocated.load(Relaxed);
        unallocated.min(machine::available_memory().unwrap_or(usize::MAX))
    }

    pub(super) fn allocate(&self, bytes: usize) -> Result<NonNull<u8>> {
        let reserve = |used: usize| used.checked_add(bytes).filter(|&sum| sum <= self.total);
        if let Err(used) = self.allocated.fetch_update(Relaxed, Relaxed, reserve) {
            return Err(Error::OutOfMemory {
                memory: "device",
                requested: bytes,
                reason: format!("{used} of the device's {} are in use", self.total),
                unsent: Default::default(),
            });
        }
        allocate("device", bytes).inspect_err(|_| {
            self.allocated.fetch_sub(bytes, Relaxed);
        })
    }

    /// # Safety
    /// As for [`free`], with memory from [`Self::allocate`].
    pub(super) unsafe fn free(&self, memory: *mut u8, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { free(memory, bytes) };
        self.allocated.fetch_sub(bytes, Relaxed);
    }
}

/// `kind` names the memory in an error.
pub(super) fn allocate(kind: &'static str, bytes: usize) -> Result<NonNull<u8>> {
    let exhausted = |reason| Error::OutOfMemory {
        memory: kind,
        requested: bytes,
        reason,
        unsent: Default::default(),
    };
    if let Some(layout) = heap_layout(bytes) {
        // SAFETY: the layout is not empty.
        let memory = unsafe { alloc::alloc_zeroed(layout) };
        return NonNull::new(memory).ok_or_else(|| exhausted("the heap is full".to_owned()));
    }
    // Linux would grant more than it has, and kill the process that then used it.
    if let Some(available) = machine::available_memory().filter(|&available| available < bytes) {
        return Err(exhausted(format!("the system has {available} available")));
    }
    map(bytes, 0).map_err(|error| exhausted(format!("the system refused: {error}")))
}

/// # Safety
/// `memory` came from [`allocate`] with this size, and nothing uses it any more.
pub(super) unsafe fn free(memory: *mut u8, bytes: usize) {
    match heap_layout(bytes) {
        // SAFETY: at this size it came from the heap, with this layout.
        Some(layout) => unsafe { alloc::dealloc(memory, layout) },
        // SAFETY: at this size it is a whole mapping.
        None => unsafe {
            libc::munmap(memory.cast(), bytes);
        },
    }
}

/// Maps zeroed pages, with `flags` beyond those for private memory.
pub(super) fn map(bytes: usize, flags: libc::c_int) -> io::Result<NonNull<u8>> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a mapping at an address that the system picks replaces nothing.
    let memory = unsafe { libc::mmap(ptr::null_mut(), bytes, access, flags, -1, 0) };
    NonNull::new(memory.cast())
        .filter(|_| memory != libc::MAP_FAILED)
        .ok_or_else(io::Error::last_os_error)
}

fn heap_layout(bytes: usize) -> Option<Layout> {
    let layout = Layout::from_size_align(bytes.max(1), ALLOCATION_ALIGN).ok();
    layout.filter(|_| bytes < MAPPED_BYTES)
}
