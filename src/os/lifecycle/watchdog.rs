//! Ends an exit that hangs: a vendor's handler may need a lock that a stopped thread has.

use std::ffi::c_void;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{ptr, thread};

pub(super) const HANDLERS_TIME: Duration = Duration::from_secs(5);
const FLUSH_TIME: Duration = Duration::from_secs(1);

static CODE: AtomicI32 = AtomicI32::new(0);

/// Two threads, since flushing can hang too. They are not Rust's, which need the loader's lock to
/// start: a thread that is stuck in `dlopen` has it.
pub(super) fn start(code: i32) {
    CODE.store(code, SeqCst);
    for body in [flush_and_end, end_anyway] {
        let mut id = 0;
        // SAFETY: the pointer is to a local, and the body ignores its argument. A failure leaves
        // the exit no worse off.
        unsafe { libc::pthread_create(&mut id, ptr::null(), body, ptr::null_mut()) };
    }
}

extern "C" fn flush_and_end(_: *mut c_void) -> *mut c_void {
    thread::sleep(HANDLERS_TIME);
    // SAFETY: null stands for all of C's streams.
    unsafe { libc::fflush(ptr::null_mut()) };
    end()
}

extern "C" fn end_anyway(_: *mut c_void) -> *mut c_void {
    thread::sleep(HANDLERS_TIME + FLUSH_TIME);
    end()
}

fn end() -> ! {
    // SAFETY: it takes no pointer.
    unsafe { libc::_exit(CODE.load(SeqCst)) }
}
