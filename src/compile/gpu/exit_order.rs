//! Keeps our exit handler ahead of the compilers', so that an exit waits for a compilation.
//!
//! A compiler adds handlers all through its first compilation, as each stage sets itself up. One
//! that fails has not run the later stages, so this goes on until one has succeeded.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use super::api::Vendor;
use crate::error::{Error, Result};
use crate::sys;

const INTERVAL: Duration = Duration::from_millis(2);
/// Exit handlers cannot be removed, so there is a limit. This many last for a minute and take a
/// megabyte.
const MOST_RENEWALS: usize = 30_000;

/// Each vendor has a compiler for other machines, and maybe another for the devices here.
static HAS_SUCCEEDED: [[AtomicBool; 2]; 2] = [const { [const { AtomicBool::new(false) }; 2] }; 2];
static RENEWALS: AtomicUsize = AtomicUsize::new(0);

/// Waits for the thread that runs one of `vendor`'s compilers.
pub(super) fn join<T>(
    vendor: Vendor,
    is_for_devices: bool,
    compiler: ScopedJoinHandle<'_, Result<T>>,
) -> Result<T> {
    let has_succeeded = &HAS_SUCCEEDED[vendor as usize][usize::from(is_for_devices)];
    let mut is_running = true;
    while is_running
        && !has_succeeded.load(Relaxed)
        && RENEWALS.fetch_add(1, Relaxed) < MOST_RENEWALS
    {
        thread::sleep(INTERVAL);
        is_running = !compiler.is_finished();
        sys::watch_exit_and_fork();
    }
    let compiled = compiler.join().map_err(|_| Error::ThreadLost)??;
    if !has_succeeded.swap(true, Relaxed) {
        sys::watch_exit_and_fork();
    }
    Ok(compiled)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::{DriverCall, child_test};

    const CODE: i32 = 42;
    static IS_COMPILING: AtomicBool = AtomicBool::new(true);

    extern "C" fn tear_down() {
        if IS_COMPILING.load(Relaxed) {
            std::process::abort();
        }
    }

    /// Adds a handler, and goes on until an exit waits for it.
    fn compile_into_an_exit() -> Result<()> {
        let call = DriverCall::begin()?;
        // SAFETY: the handler does not unwind.
        unsafe { libc::atexit(tear_down) };
        let before = RENEWALS.load(Relaxed);
        while RENEWALS.load(Relaxed) < MOST_RENEWALS.min(before + 3) {
            thread::yield_now();
        }
        thread::spawn(|| std::process::exit(CODE));
        while DriverCall::begin().is_ok() {
            thread::sleep(INTERVAL);
        }
        IS_COMPILING.store(false, Relaxed);
        drop(call);
        loop {
            thread::park();
        }
    }

    #[test]
    fn an_exit_waits_for_a_compiler_before_the_handlers_that_it_has_just_added() {
        let compile = || {
            sys::watch_exit_and_fork();
            // The success of the vendor's other compiler does not count.
            thread::scope(|scope| join(Vendor::Nvidia, false, scope.spawn(|| Ok(())))).unwrap();
            thread::scope(|scope| join(Vendor::Nvidia, true, scope.spawn(compile_into_an_exit)))
                .unwrap();
        };
        let output = child_test::run([], compile).unwrap();
        assert_eq!(output.status.code(), Some(CODE), "{output:?}");
    }
}
