//! Counts the calls into vendors' libraries, and refuses new ones after an exit or a fork.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crossbeam_utils::CachePadded;

use crate::error::{Error, Result};

static FORKED: AtomicBool = AtomicBool::new(false);
pub(super) static EXITING: AtomicBool = AtomicBool::new(false);
/// Padded, as every operation reads the two flags.
pub(super) static CALLS_UNDER_WAY: CachePadded<AtomicUsize> = CachePadded::new(AtomicUsize::new(0));

thread_local! {
    /// This thread's share of those. An exit reads it from another thread.
    pub(super) static OWN_CALLS: AtomicUsize = const { AtomicUsize::new(0) };
}

pub(super) extern "C" fn on_fork() {
    FORKED.store(true, Relaxed);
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
