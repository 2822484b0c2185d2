//! Limits how many callers submit at once.
//!
//! Launches share a mutex in the driver. When its holder loses its core, all who are in there sleep
//! for a time slice, and those must not be all of an executor's threads.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

const MOST: usize = 4;

#[derive(Default)]
pub(super) struct Callers(AtomicUsize);

/// One caller's place in the driver.
pub(super) struct Entry<'a>(&'a Callers);

impl Callers {
    #[inline]
    pub(super) fn try_enter(&self) -> Option<Entry<'_>> {
        let one_more = |count| (count < MOST).then_some(count + 1);
        self.0.fetch_update(Relaxed, Relaxed, one_more).ok()?;
        Some(Entry(self))
    }
}

impl Drop for Entry<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Relaxed);
    }
}
