//! Kernels that the driver may have, but no in-flight queue does. A fault must name those too.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use slab::Slab;

/// A submission can be stuck in the driver, and that must not keep a failure from being known.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Launching {
    /// How many submissions are between their first driver call and their commit.
    submissions: AtomicUsize,
    /// Kernels that one of the library's threads waits for by itself.
    names: Mutex<Slab<String>>,
}

impl Launching {
    /// Only once the device is failing. On return, every earlier submission is committed.
    pub(super) fn settle(&self) -> BTreeSet<String> {
        let start = Instant::now();
        while self.submissions.load(SeqCst) > 0 && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(100));
        }
        let names = self.names.lock();
        names.iter().map(|(_, name)| name.clone()).collect()
    }

    /// To be held from before a submission's first driver call until its commit.
    #[inline]
    pub(crate) fn begin_submission(&self) -> impl Sized {
        self.submissions.fetch_add(1, SeqCst);
        Submission(self)
    }

    /// To be held while `kernel` may be running outside any in-flight queue.
    pub(crate) fn note_running(&self, kernel: &str) -> impl Sized + use<'_> {
        let key = self.names.lock().insert(kernel.to_owned());
        Running(self, key)
    }
}

struct Submission<'a>(&'a Launching);

impl Drop for Submission<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.submissions.fetch_sub(1, SeqCst);
    }
}

struct Running<'a>(&'a Launching, usize);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.names.lock().remove(self.1);
    }
}
