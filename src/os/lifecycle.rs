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
            super::exit_code::keep_through_crashes();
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
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Output;

    use super::*;
    use crate::os::child_test;

    const CODE: i32 = 42;
    const LAST_WORDS: &str = "an older handler ran";

    /// Stands for a vendor's library, which crashes another thread as it tears itself down.
    extern "C" fn crash_another_thread() {
        let crash = || {
            eprintln!("{LAST_WORDS}");
            std::process::abort();
        };
        let _ = std::thread::spawn(crash).join();
    }

    fn exit_into_a_crash(is_call_stuck: bool) -> Option<Output> {
        child_test::run([], || {
            // SAFETY: the handler does not unwind.
            unsafe { libc::atexit(crash_another_thread) };
            watch_exit_and_fork();
            let _call = is_call_stuck.then(|| DriverCall::begin().unwrap());
            std::process::exit(CODE);
        })
    }

    #[test]
    fn a_crash_after_a_stuck_call_keeps_the_exit_code() {
        let Output { status, stderr, .. } = exit_into_a_crash(true).unwrap();
        assert_eq!(status.code(), Some(CODE), "{status}");
        assert!(String::from_utf8_lossy(&stderr).contains(LAST_WORDS));
    }

    #[test]
    fn any_other_crash_in_an_exit_stays_one() {
        let status = exit_into_a_crash(false).unwrap().status;
        assert_eq!(status.signal(), Some(libc::SIGABRT), "{status}");
    }
}
