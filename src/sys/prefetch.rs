//! Hides the cost of memory that another core had last.

const LINE: usize = 64;

/// Starts to bring what `pointer` would point to into this core's cache, ready to be written.
/// The address need not be valid.
#[inline]
pub(crate) fn prefetch<T: ?Sized>(pointer: *const T, bytes: usize) {
    let start = pointer.addr();
    for line in (start - start % LINE..start + bytes).step_by(LINE) {
        prefetch_line(line);
    }
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn prefetch_line(address: usize) {
    // SAFETY: it accepts any address and changes nothing. Processors without it ignore it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nomem, nostack, preserves_flags));
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch_line(_address: usize) {}
