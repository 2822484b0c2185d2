//! The threads that drain a device's backlogs.
//!
//! One is enough for one stream. Where several streams have work, a driver takes more launches a
//! second from several threads than from one.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::StreamState;
use crate::error::Result;
use crate::sys;

const MOST_THREADS: usize = 3;
const CORES_PER_THREAD: usize = 4;
/// Where cores are plenty, a thread that runs out of work waits this long before it sleeps: more
/// often follows at once, and a wake-up takes longer than a launch.
const LINGER: Duration = Duration::from_micros(30);

thread_local! {
    /// The address of the crew that this thread belongs to.
    static OWN_CREW: Cell<usize> = const { Cell::new(0) };
}

fn threads() -> usize {
    (sys::cores() / CORES_PER_THREAD).clamp(1, MOST_THREADS)
}

/// Streams that are queued when it is dropped are drained all the same.
pub(super) struct Submitters(Arc<Crew>);

#[derive(Default)]
struct Crew {
    state: Mutex<State>,
    has_work: Condvar,
    /// The length of the line, for those who linger. Their spinning must not slow the lock down.
    waiting: CachePadded<AtomicUsize>,
}

#[derive(Default)]
struct State {
    /// Streams whose turn has come to the submitters.
    line: VecDeque<Arc<StreamState>>,
    /// Threads that will look at the line without being woken.
    alert: usize,
    is_closed: bool,
}

impl Submitters {
    /// The threads start now and stay, so that no turn is ever lost.
    pub(super) fn start() -> Result<Self> {
        let submitters = Self(Arc::default());
        for _ in 0..threads() {
            let crew = submitters.0.clone();
            crew.state.lock().alert += 1;
            sys::spawn("hip-submitter", move || crew.work())?;
        }
        Ok(submitters)
    }

    pub(super) fn hand_over(&self, queue: Arc<StreamState>) {
        if sys::is_forked() {
            return;
        }
        let crew = &self.0;
        // A submitter hands turns over only as it ends a drain, so it is about to look itself.
        let is_own = OWN_CREW.get() == Arc::as_ptr(crew).addr();
        let mut state = crew.state.lock();
        state.line.push_back(queue);
        crew.waiting.store(state.line.len(), Relaxed);
        if state.line.len() > state.alert + usize::from(is_own) && crew.has_work.notify_one() {
            state.alert += 1;
        }
    }
}

impl Crew {
    fn work(self: Arc<Self>) {
        OWN_CREW.set(Arc::as_ptr(&self).addr());
        let mut state = self.state.lock();
        state.alert -= 1;
        let mut may_linger = false;
        loop {
            if let Some(queue) = state.line.pop_front() {
                self.waiting.store(state.line.len(), Relaxed);
                // The panic hook has reported a panic.
                let drain = AssertUnwindSafe(move || queue.drain());
                MutexGuard::unlocked(&mut state, || drop(catch_unwind(drain)));
                may_linger = threads() > 1;
            } else if state.is_closed {
                return;
            } else if may_linger {
                state.alert += 1;
                may_linger = MutexGuard::unlocked(&mut state, || self.linger());
                state.alert -= 1;
            } else {
                self.has_work.wait(&mut state);
                state.alert -= 1;
            }
        }
    }

    /// Returns whether work has come.
    fn linger(&self) -> bool {
        let start = Instant::now();
        while self.waiting.load(Relaxed) == 0 {
            if start.elapsed() >= LINGER {
                return false;
            }
            std::hint::spin_loop();
        }
        true
    }
}

impl Drop for Submitters {
    fn drop(&mut self) {
        if !sys::is_forked() {
            let mut state = self.0.state.lock();
            state.is_closed = true;
            state.alert += self.0.has_work.notify_all();
        }
    }
}
