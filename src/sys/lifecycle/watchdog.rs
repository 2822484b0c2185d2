//! Ends an exit that hangs: a vendor's handler may need a lock that a stopped thread has.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{mem, ptr, thread};

pub(super) const HANDLERS_TIME: Duration = Duration::from_secs(5);
const FLUSH_TIME: Duration = Duration::from_secs(1);

static CODE: AtomicI32 = AtomicI32::new(0);

/// The alarm comes first, since flushing can hang, and so can starting a thread while another is
/// stuck in `dlopen`. A thread of Rust's would need that one's lock even more often.
pub(super) fn start(code: i32) {
    CODE.store(code, SeqCst);
    let on_alarm: extern "C" fn(c_int) -> ! = end;
    // SAFETY: the handler does only what a signal's handler may, and the thread ignores its
    // argument. The pointers are to locals, and zeroes are a valid set.
    unsafe {
        libc::signal(libc::SIGALRM, on_alarm as libc::sighandler_t);
        let mut alarms: libc::sigset_t = mem::zeroed();
        libc::sigaddset(&mut alarms, libc::SIGALRM);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &alarms, ptr::null_mut());
        libc::alarm((HANDLERS_TIME + FLUSH_TIME).as_secs() as _);
        libc::pthread_create(&mut 0, ptr::null(), flush_and_end, ptr::null_mut());
    }
}

extern "C" fn flush_and_end(_: *mut c_void) -> *mut c_void {
    thread::sleep(HANDLERS_TIME);
    // SAFETY: null stands for all of C's streams.
    unsafe { libc::fflush(ptr::null_mut()) };
    end(0)
}

extern "C" fn end(_signal: c_int) -> ! {
    // SAFETY: it takes no pointer, and is safe in a signal's handler.
    unsafe { libc::_exit(CODE.load(SeqCst)) }
}
