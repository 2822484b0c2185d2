//! Kernels that the driver may have, but no lane does. A fault must name those too.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use slab::Slab;

use super::Reactor;

/// A submission can be stuck in the driver, and that must not keep a failure from being known.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Launching {
    /// How many jobs are between their driver call and their lane.
    submissions: AtomicUsize,
    /// Kernels that one of the library's threads waits for by itself.
    names: Mutex<Slab<String>>,
}

impl Launching {
    /// Only once the device is failing. On return, every earlier submission is in its lane.
    pub(super) fn settle(&self) -> BTreeSet<String> {
        let start = Instant::now();
        while self.submissions.load(SeqCst) > 0 && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(100));
        }
        let names = self.names.lock();
        names.iter().map(|(_, name)| name.clone()).collect()
    }
}

impl Reactor {
    /// To be held from before a job's first driver call until its lane has it.
    #[inline]
    pub(crate) fn begin_submission(&self) -> impl Sized {
        // What starts after a failure has not caused it.
        (!self.health.is_failing()).then(|| {
            self.launching.submissions.fetch_add(1, SeqCst);
            Submission(&self.launching)
        })
    }

    /// To be held while `kernel` may be running outside any lane.
    pub(crate) fn note_running(&self, kernel: &str) -> impl Sized + use<'_> {
        let key = self.launching.names.lock().insert(kernel.to_owned());
        Running(&self.launching, key)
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
