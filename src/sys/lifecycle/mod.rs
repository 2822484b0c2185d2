//! Keeps threads out of the vendors' libraries once the process exits or forks.
//!
//! Those libraries tear themselves down in exit handlers, and crash a thread that is inside them
//! at the time. A forked child has neither their threads nor ours.

mod loaded;
mod stragglers;
mod thread_locals;
mod watchdog;

use std::marker::PhantomData;
use std::sync::Once;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

pub(crate) use self::stragglers::stoppable;
use crate::error::{Error, Result};

/// A call can be stuck behind an endless kernel, and that must not stop the exit.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

static FORKED: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);
/// Padded, as every operation reads the two flags.
static CALLS_UNDER_WAY: CachePadded<AtomicUsize> = CachePadded::new(AtomicUsize::new(0));

thread_local! {
    /// This thread's share of those. An exit reads it from another thread.
    static OWN_CALLS: AtomicUsize = const { AtomicUsize::new(0) };
}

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

/// If this is the main thread, its exit will renew our handler at almost the last moment:
/// a thread's own destructors come before all handlers. Other threads end too often for that.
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

extern "C" fn on_fork() {
    FORKED.store(true, Relaxed);
}

fn prepare_exit(code: Option<i32>) {
    if is_forked() || EXITING.swap(true, SeqCst) {
        return;
    }
    // A closure that exits never returns to its call.
    let own_calls = OWN_CALLS.with(|calls| calls.swap(0, Relaxed));
    let deadline = Instant::now() + EXIT_PATIENCE;
    while CALLS_UNDER_WAY.load(SeqCst) > own_calls {
        if Instant::now() >= deadline {
            if let Some(code) = code {
                watchdog::start(code);
            }
            stragglers::stop_all();
            break;
        }
        std::thread::sleep(Duration::from_micros(100));
    }
    // SAFETY: an exit runs the thread's destructors before any handler, and does not return.
    unsafe { thread_locals::renew_for_hip() };
}

/// Whether this is a forked child, in which any lock may be held for ever.
#[inline]
pub(crate) fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

#[inline]
pub(crate) fn check_not_forked() -> Result<()> {
    if is_forked() {
        Err(Error::Forked)
    } else {
        Ok(())
    }
}

/// Holds off the process's exit while a thread is inside a vendor's library.
pub(crate) struct DriverCall {
    _stays_on_this_thread: PhantomData<*const ()>,
}

impl DriverCall {
    #[inline]
    pub(crate) fn begin() -> Result<Self> {
        check_not_forked()?;
        CALLS_UNDER_WAY.fetch_add(1, SeqCst);
        OWN_CALLS.with(|calls| calls.store(calls.load(Relaxed) + 1, Relaxed));
        let call = Self {
            _stays_on_this_thread: PhantomData,
        };
        if EXITING.load(SeqCst) {
            return Err(Error::ShutDown);
        }
        Ok(call)
    }
}

impl Drop for DriverCall {
    #[inline]
    fn drop(&mut self) {
        OWN_CALLS.with(|calls| calls.store(calls.load(Relaxed) - 1, Relaxed));
        CALLS_UNDER_WAY.fetch_sub(1, SeqCst);
    }
}

#[cfg(all(test, target_env = "gnu"))]
mod tests;
