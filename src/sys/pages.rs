//! Host memory straight from the kernel, for a driver to pin.

use std::ptr;

/// The smallest page size of any supported system.
const PAGE: usize = 4096;
/// Unmapping holds the process's address-space lock, so it is done this much at a time.
const UNMAP_STEP: usize = 8 << 20;

/// Maps zeroed memory with every page present, and returns its address. Slow, but blocks no other
/// thread.
pub(crate) fn map_pages(bytes: usize) -> Option<usize> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    let start = unsafe { libc::mmap(ptr::null_mut(), bytes, access, flags, -1, 0) };
    if start == libc::MAP_FAILED {
        return None;
    }
    // SAFETY: the mapping is ours, and this long.
    unsafe {
        // Huge pages are faster to pin. After a fork, copy-on-write would give the process other
        // pages than the device has.
        libc::madvise(start, bytes, libc::MADV_HUGEPAGE);
        libc::madvise(start, bytes, libc::MADV_DONTFORK);
        // One fault at a time, since populating in one call holds the address-space lock throughout.
        for offset in (0..bytes).step_by(PAGE) {
            start.cast::<u8>().add(offset).write_volatile(0);
        }
    }
    Some(start.expose_provenance())
}

/// # Safety
///
/// The memory came from [`map_pages`], and nothing uses it.
pub(crate) unsafe fn unmap_pages(address: usize, bytes: usize) {
    for offset in (0..bytes).step_by(UNMAP_STEP) {
        let start = ptr::with_exposed_provenance_mut(address + offset);
        // SAFETY: the caller's promise.
        unsafe { libc::munmap(start, UNMAP_STEP.min(bytes - offset)) };
    }
}
