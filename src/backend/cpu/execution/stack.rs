//! A fiber's stack.
//!
//! Every core may need 1,024 stacks, and Linux allows a process some 65,000 mappings. A guard page
//! made with `mprotect`, as in corosensei's own stacks, costs two mappings, so we use that only
//! where the kernel has nothing better.

use std::io;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use corosensei::stack::StackPointer;

use crate::backend::cpu::memory;

/// The 512 KiB that an NVIDIA thread can have, and room for `printf`. Unused pages cost nothing.
const STACK_BYTES: usize = 640 << 10;
/// At least a page on any system. Compilers for Arm also let a frame grow this far without a stack
/// probe.
const GUARD_BYTES: usize = 64 << 10;
const MAPPED_BYTES: usize = GUARD_BYTES + STACK_BYTES;

/// Since Linux 6.13: a guard that does not split its mapping.
const MADV_GUARD_INSTALL: libc::c_int = 102;
/// On older kernels, stacks beyond this many get no guard, so that the process does not run out of
/// mappings.
const MAX_SPLIT_STACKS: usize = 16_384;
static SPLIT_STACKS: AtomicUsize = AtomicUsize::new(0);

pub(super) struct Stack {
    start: NonNull<u8>,
    /// Left unused at the top, so that the lanes' frames do not all compete for one cache set.
    stagger: usize,
    is_split: bool,
}

impl Stack {
    pub(super) fn new() -> io::Result<Self> {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let mut stack = Self {
            start: memory::map(MAPPED_BYTES, libc::MAP_STACK | libc::MAP_NORESERVE)?,
            stagger: MADE.fetch_add(1, Relaxed) % 48 * 64,
            is_split: false,
        };
        let start = stack.start.as_ptr().cast();
        // SAFETY: both ranges lie within the new mapping, which nothing uses yet.
        let is_guarded = unsafe {
            libc::madvise(start, MAPPED_BYTES, libc::MADV_NOHUGEPAGE);
            libc::madvise(start, GUARD_BYTES, MADV_GUARD_INSTALL) == 0
        };
        let count = |split| (split < MAX_SPLIT_STACKS).then_some(split + 1);
        stack.is_split = !is_guarded && SPLIT_STACKS.fetch_update(Relaxed, Relaxed, count).is_ok();
        // SAFETY: as above.
        if stack.is_split && unsafe { libc::mprotect(start, GUARD_BYTES, libc::PROT_NONE) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(stack)
    }
}

// SAFETY: the range is this stack's alone, and both ends are multiples of 64. Only kernels run on
// it, and they are trusted not to overflow one that had to go without a guard.
unsafe impl corosensei::stack::Stack for Stack {
    fn base(&self) -> StackPointer {
        self.limit().saturating_add(MAPPED_BYTES - self.stagger)
    }

    fn limit(&self) -> StackPointer {
        self.start.expose_provenance()
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and a fiber owns its stack for as long as it uses it.
        unsafe { libc::munmap(self.start.as_ptr().cast(), MAPPED_BYTES) };
        SPLIT_STACKS.fetch_sub(usize::from(self.is_split), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn the_guard_ends_where_the_stack_does() {
        let stack = Stack::new().unwrap();
        let (_reader, writer) = io::pipe().unwrap();
        let is_readable = |offset| {
            let byte = stack.start.as_ptr().wrapping_add(offset);
            // SAFETY: the system checks the address, and fails where a direct read would crash.
            unsafe { libc::write(writer.as_raw_fd(), byte.cast(), 1) == 1 }
        };
        let offsets = [0, GUARD_BYTES - 1, GUARD_BYTES, MAPPED_BYTES - 1];
        assert_eq!(offsets.map(is_readable), [false, false, true, true]);
    }
}
