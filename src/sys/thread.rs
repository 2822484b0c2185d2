//! The library's own threads, and the size of the machine that they run on.

use std::cell::Cell;
use std::sync::LazyLock;

use crate::error::{Error, Result};

thread_local! {
    static IS_OURS: Cell<bool> = const { Cell::new(false) };
}

/// Starts a detached thread. Linux shows the first 15 bytes of `name`.
pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<()> {
    let started = std::thread::Builder::new()
        .name(name.to_owned())
        .spawn(move || {
            IS_OURS.set(true);
            super::stoppable(body);
        });
    started.map(drop).map_err(|error| {
        tracing::error!(%error, name, "cannot start a thread");
        Error::ThreadLost
    })
}

/// Whether this thread came from [`spawn`]. Any other may belong to an executor.
pub(crate) fn may_block() -> bool {
    IS_OURS.get()
}

/// Makes this thread's sleeps end on time. By default Linux adds up to 50 µs to each.
pub(crate) fn sharpen_timers() {
    let slack_nanos: libc::c_ulong = 1_000;
    // SAFETY: this option takes one integer and changes only the calling thread.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, slack_nanos) };
}

/// How many cores the process may use. The first call reads files.
pub(crate) fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// The machine's memory in bytes.
pub(crate) fn host_memory() -> usize {
    // SAFETY: `sysconf` takes no pointers.
    let (pages, page_size) = unsafe {
        (
            libc::sysconf(libc::_SC_PHYS_PAGES),
            libc::sysconf(libc::_SC_PAGESIZE),
        )
    };
    usize::try_from(pages.saturating_mul(page_size)).unwrap_or(0)
}
