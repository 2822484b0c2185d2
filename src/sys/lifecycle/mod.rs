//! Keeps threads out of the vendors' libraries once the process exits or forks.
//!
//! Those libraries tear themselves down in exit handlers, and crash a thread that is inside them
//! at the time. A forked child has neither their threads nor ours.

mod calls;
mod loaded;
mod stop_threads;
mod thread_locals;
mod watchdog;

use std::sync::Once;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use self::calls::{CALLS_UNDER_WAY, EXITING, OWN_CALLS, on_fork};
pub(crate) use self::calls::{DriverCall, check_not_forked, is_forked};
pub(crate) use self::stop_threads::stoppable;

/// A call can be stuck behind an endless kernel, and that must not stop the exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// Installs the handlers. Exit handlers run newest first, so call this again after loading or
/// initialising a vendor's library: ours must run before its own.
pub(crate) fn watch_exit_and_fork() {
    static FORK_HANDLER: Once = Once::new();
    FORK_HANDLER.call_once(|| {
        // SAFETY: the handler only stores to an atomic, which a forked child may do.
        unsafe { libc::pthread_atfork(None, None, Some(on_fork)) };
    });
    add_exit_handler();
}

#[cfg(target_env = "gnu")]
fn add_exit_handler() {
    use std::ffi::{c_int, c_void};
    unsafe extern "C" {
        /// glibc's `atexit` whose handler is told the code.
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn handler(code: c_int, _: *mut c_void) {
        prepare_exit(Some(code));
    }
    // SAFETY: the handler does not unwind, ignores its argument, and may run any number of times.
    unsafe { on_exit(handler, std::ptr::null_mut()) };
}

#[cfg(not(target_env = "gnu"))]
fn add_exit_handler() {
    extern "C" fn handler() {
        prepare_exit(None);
    }
    // SAFETY: the handler does not unwind, and may run any number of times.
    unsafe { libc::atexit(handler) };
}

/// On the main thread, arranges for our exit handler to be installed again as the thread exits.
/// Thread-local destructors run before all exit handlers, so ours is then the newest. Other threads
/// end too often for this.
pub(crate) fn watch_main_thread() {
    struct RenewOnDrop;
    impl Drop for RenewOnDrop {
        fn drop(&mut self) {
            if !is_forked() {
                watch_exit_and_fork();
            }
        }
    }
    thread_local!(static AT_END: RenewOnDrop = const { RenewOnDrop });
    // SAFETY: it takes no argument. glibc has a function for it only from 2.30 on.
    let thread = unsafe { libc::syscall(libc::SYS_gettid) };
    if u32::try_from(thread) == Ok(std::process::id()) {
        // It fails only where the exit has begun.
        let _ = AT_END.try_with(|_| ());
    }
}

fn prepare_exit(code: Option<i32>) {
    if is_forked() || EXITING.swap(true, SeqCst) {
        return;
    }
    // If a user's closure calls `exit`, this thread's own driver calls never end.
    let own_calls = OWN_CALLS.with(|calls| calls.swap(0, Relaxed));
    let deadline = Instant::now() + EXIT_TIMEOUT;
    while CALLS_UNDER_WAY.load(SeqCst) > own_calls {
        if Instant::now() >= deadline {
            if let Some(code) = code {
                watchdog::start(code);
            }
            stop_threads::stop_all();
            break;
        }
        std::thread::sleep(Duration::from_micros(100));
    }
    // SAFETY: an exit runs the thread's destructors before any handler, and does not return.
    unsafe { thread_locals::renew_for_hip() };
}

#[cfg(all(test, target_env = "gnu"))]
mod tests;
