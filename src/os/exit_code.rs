//! Keeps the exit code where a thread is still inside a vendor's library as that tears itself down.
//!
//! Ending the process there and then would skip the exit handlers that have yet to run. So the exit
//! goes on, and only a crash or a hang cuts it short.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;

/// For the remaining handlers, which may need a lock that the stuck thread has.
const SECONDS_LEFT: c_uint = 5;
const ENDINGS: [c_int; 6] = [
    libc::SIGALRM,
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGABRT,
    libc::SIGILL,
    libc::SIGFPE,
];

static CODE: AtomicI32 = AtomicI32::new(0);

unsafe extern "C" {
    /// glibc's `atexit` whose handler is told the code.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Only for an exit handler. One that is added during the exit runs next.
pub(super) fn keep_whatever_happens() {
    // SAFETY: the handler does not unwind, and ignores its argument.
    unsafe { on_exit(catch_endings, std::ptr::null_mut()) };
}

extern "C" fn catch_endings(code: c_int, _: *mut c_void) {
    CODE.store(code, SeqCst);
    let handler: extern "C" fn(c_int) = end_at_once;
    for signal in ENDINGS {
        // SAFETY: the handler does only what a signal handler may.
        unsafe { libc::signal(signal, handler as libc::sighandler_t) };
    }
    // SAFETY: the set is a local, and zeroes are a valid one. The program may have blocked alarms.
    unsafe {
        let mut alarms: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&mut alarms, libc::SIGALRM);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &alarms, std::ptr::null_mut());
        libc::alarm(SECONDS_LEFT);
    }
}

extern "C" fn end_at_once(_signal: c_int) {
    // SAFETY: it takes no pointer, and is safe in a signal handler.
    unsafe { libc::_exit(CODE.load(SeqCst)) }
}
