//! Resets the exiting thread's thread-locals in AMD's runtime, before that runs its exit handlers.
//!
//! HIP 6.3 and 6.4 give each calling thread an object, which a thread-local destructor frees without
//! clearing the pointer. An exit runs those destructors first, and HIP's handler then frees the
//! object again. The loading thread is spared, as is one that never made a call.
//!
//! Any code may have called HIP on that thread, and a runtime with no device crashes too. So this
//! goes by what the process has loaded, and not by what we have opened.

use super::loaded::for_each_object;

const RUNTIME: &[u8] = b"libamdhip64";

/// Puts this thread's copy of the runtime's thread-locals back to what a new thread starts with.
///
/// # Safety
///
/// The thread's own destructors have run, and it will return to no code of the runtime's.
pub(super) unsafe fn renew_for_hip() {
    for_each_object(|object| {
        if object.file_name().starts_with(RUNTIME)
            && let Some((block, initial)) = object.thread_locals()
        {
            // SAFETY: the block is this thread's alone, and what was in it is dead. The initial
            // bytes are no more than the block's, and lie elsewhere.
            unsafe {
                let start = block.cast::<u8>();
                start.write_bytes(0, block.len());
                start.copy_from_nonoverlapping(initial.as_ptr(), initial.len());
            }
        }
    });
}
