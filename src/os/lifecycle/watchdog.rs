//! Ends an exit that hangs: a vendor's handler may need a lock that a stopped thread has.

use std::time::Duration;
use std::{ptr, thread};

pub(super) const HANDLERS_TIME: Duration = Duration::from_secs(5);
const FLUSH_TIME: Duration = Duration::from_secs(1);

/// Two threads, since flushing can hang too. Both start now, while no lock is held for good.
pub(super) fn start(code: i32) {
    // A failure is logged, and leaves the exit no worse off.
    let _ = crate::os::spawn("hip-exit-flush", move || {
        thread::sleep(HANDLERS_TIME);
        // SAFETY: null stands for all of C's streams.
        unsafe { libc::fflush(ptr::null_mut()) };
        end(code);
    });
    let _ = crate::os::spawn("hip-exit", move || {
        thread::sleep(HANDLERS_TIME + FLUSH_TIME);
        end(code);
    });
}

fn end(code: i32) {
    // SAFETY: it takes no pointer.
    unsafe { libc::_exit(code) }
}
