//! Keeps threads out of the vendors' libraries once the process exits or forks.
//!
//! Those libraries tear themselves down in exit handlers, and crash a thread that is inside them
//! at the time. A forked child has neither their threads nor ours.

use std::sync::Once;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use crate::error::{Error, Result};

/// A call can be stuck behind an endless kernel, and that must not stop the exit.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

static FORKED: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);
/// Padded, as every operation reads the two flags.
static CALLS_UNDER_WAY: CachePadded<AtomicUsize> = CachePadded::new(AtomicUsize::new(0));

/// Installs the handlers. Exit handlers run newest first, so call this again after loading or
/// initialising a vendor's library: ours must run before its own.
pub(crate) fn watch_exit_and_fork() {
    static FORK_HANDLER: Once = Once::new();
    FORK_HANDLER.call_once(|| {
        // SAFETY: the handler only stores to an atomic, which a forked child may do.
        unsafe { libc::pthread_atfork(None, None, Some(on_fork)) };
    });
    // SAFETY: the handler does not unwind, and may run any number of times.
    unsafe { libc::atexit(on_exit) };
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

extern "C" fn on_exit() {
    if is_forked() || EXITING.swap(true, SeqCst) {
        return;
    }
    let deadline = Instant::now() + EXIT_PATIENCE;
    while CALLS_UNDER_WAY.load(SeqCst) > 0 {
        if Instant::now() >= deadline {
            #[cfg(target_env = "gnu")]
            super::exit_code::keep_whatever_happens();
            return;
        }
        std::thread::sleep(Duration::from_micros(100));
    }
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
pub(crate) struct DriverCall(());

impl DriverCall {
    #[inline]
    pub(crate) fn begin() -> Result<Self> {
        check_not_forked()?;
        CALLS_UNDER_WAY.fetch_add(1, SeqCst);
        let call = Self(());
        if EXITING.load(SeqCst) {
            return Err(Error::ShutDown);
        }
        Ok(call)
    }
}

impl Drop for DriverCall {
    #[inline]
    fn drop(&mut self) {
        CALLS_UNDER_WAY.fetch_sub(1, SeqCst);
    }
}

#[cfg(all(test, target_env = "gnu"))]
mod tests;
