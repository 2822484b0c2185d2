//! A submit token that is put aside while a stream's operations gather. loom checks this file.
//!
//! The token is then *parked*, and whoever claims it first has it: the call that completes the run,
//! somebody who waits for one of its operations, or a submitter that finds it idle.

use std::sync::atomic::Ordering::SeqCst;

use crate::sys::sync::AtomicU64;

const PARKED: u64 = 1;
/// The submitters look at it regularly. Always set while it is parked.
const WATCHED: u64 = 2;
/// The other bits count how often it has been parked.
const ONE_PARKING: u64 = 4;

pub(crate) struct Gathering {
    state: AtomicU64,
    /// No operation up to this number waits for company any more.
    flushed: AtomicU64,
}

/// What the thread that has parked the token must do next.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub(crate) struct Parked {
    /// It must have the submitters watch the stream.
    pub is_unwatched: bool,
    /// A flush has come meanwhile, so it has the token again.
    pub is_reclaimed: bool,
}

impl Gathering {
    pub(crate) fn new() -> Self {
        Self {
            state: AtomicU64::new(0),
            flushed: AtomicU64::new(0),
        }
    }

    #[inline]
    pub(crate) fn flushed(&self) -> u64 {
        self.flushed.load(SeqCst)
    }

    /// For the token's holder. `oldest` is the number of the first operation in the backlog.
    pub(crate) fn park(&self, oldest: u64) -> Parked {
        let park = |state: u64| Some(state.wrapping_add(ONE_PARKING) | PARKED | WATCHED);
        let (Ok(before) | Err(before)) = self.state.fetch_update(SeqCst, SeqCst, park);
        // A read-modify-write, so that this and `flush` see each other in one order.
        let flushed = self.flushed.fetch_add(0, SeqCst);
        Parked {
            is_unwatched: before & WATCHED == 0,
            is_reclaimed: flushed >= oldest && self.claim(),
        }
    }

    /// Lets the operations up to `number` go. Returns whether the caller now has the token.
    #[inline]
    #[must_use]
    pub(crate) fn flush(&self, number: u64) -> bool {
        // Whoever has come this far before sees to the token.
        self.flushed() < number && self.flushed.fetch_max(number, SeqCst) < number && self.claim()
    }

    #[inline]
    fn claim(&self) -> bool {
        self.state.load(SeqCst) & PARKED != 0 && self.state.fetch_and(!PARKED, SeqCst) & PARKED != 0
    }

    /// Changes whenever the token is parked anew.
    pub(crate) fn parkings(&self) -> u64 {
        self.state.load(SeqCst) / ONE_PARKING
    }

    /// For the submitters. Returns false, instead, if the token is parked.
    #[must_use]
    pub(crate) fn unwatch(&self) -> bool {
        let unwatch = |state: u64| (state & PARKED == 0).then_some(state & !WATCHED);
        self.state.fetch_update(SeqCst, SeqCst, unwatch).is_ok()
    }
}
