//! The threads that drain a device's backlogs.
//!
//! One is enough for one stream. Where several streams have work, a driver takes more launches a
//! second from several threads than from one. While operations gather, one thread keeps the time.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::gatherers::{Drain, Gatherers};
use crate::error::Result;
use crate::sys;

const MOST_THREADS: usize = 3;
const CORES_PER_THREAD: usize = 4;
/// Where cores are plenty, a thread that runs out of work waits this long before it sleeps: more
/// often follows at once, and a wake-up takes longer than a launch.
const LINGER: Duration = Duration::from_micros(30);

thread_local! {
    /// The address of the pool that this thread belongs to.
    static OWN_POOL: Cell<usize> = const { Cell::new(0) };
}

fn threads() -> usize {
    (sys::cores() / CORES_PER_THREAD).clamp(1, MOST_THREADS)
}

/// Streams that are queued when it is dropped are drained all the same.
pub(crate) struct Submitters(Arc<Pool>);

#[derive(Default)]
struct Pool {
    state: Mutex<State>,
    has_work: Condvar,
    /// The length of the queue, for those who linger. Their spinning must not slow the lock down.
    waiting: CachePadded<AtomicUsize>,
}

#[derive(Default)]
struct State {
    /// Streams whose submit token the submitters have.
    queue: VecDeque<Arc<dyn Drain>>,
    /// Threads that will look at the queue without being woken.
    awake: usize,
    gatherers: Gatherers,
    /// Whether a thread is about to look at those.
    has_timekeeper: bool,
    is_closed: bool,
}

impl Submitters {
    /// The threads start now and stay, so that no submit token is ever lost.
    pub(super) fn start() -> Result<Self> {
        let submitters = Self(Arc::default());
        for _ in 0..threads() {
            let pool = submitters.0.clone();
            pool.state.lock().awake += 1;
            sys::spawn("hip-submitter", move || pool.work())?;
        }
        Ok(submitters)
    }

    pub(crate) fn hand_over(&self, stream: Arc<dyn Drain>) {
        if sys::is_forked() {
            return;
        }
        let pool = &self.0;
        // A submitter hands tokens over only near the end of a drain, so it will soon look itself.
        // That also keeps a lone stream on the core whose cache has the driver's state.
        let is_own = OWN_POOL.get() == Arc::as_ptr(pool).addr();
        let mut state = pool.state.lock();
        state.queue.push_back(stream);
        let for_others = state.queue.len() - usize::from(is_own);
        pool.waiting.store(for_others, Relaxed);
        if for_others > state.awake {
            pool.wake_one(&mut state);
        }
    }

    /// Has the token that `stream` has parked claimed in good time.
    pub(crate) fn watch(&self, stream: Arc<dyn Drain>) {
        if !sys::is_forked() {
            let mut state = self.0.state.lock();
            state.gatherers.add(stream);
            self.0.find_timekeeper(&mut state);
        }
    }
}

impl Pool {
    fn wake_one(&self, state: &mut State) {
        state.awake += usize::from(self.has_work.notify_one());
    }

    fn find_timekeeper(&self, state: &mut State) {
        if !state.gatherers.is_empty() && !state.has_timekeeper && state.awake == 0 {
            self.wake_one(state);
        }
    }

    fn work(self: Arc<Self>) {
        OWN_POOL.set(Arc::as_ptr(&self).addr());
        sys::sharpen_timers();
        let mut state = self.state.lock();
        state.awake -= 1;
        let mut may_linger = false;
        loop {
            self.look_at_gatherers(&mut state);
            if let Some(stream) = state.queue.pop_front() {
                self.waiting.store(state.queue.len(), Relaxed);
                // This thread may be stuck in the driver for a while.
                self.find_timekeeper(&mut state);
                // The panic hook has reported a panic.
                let drain = AssertUnwindSafe(move || stream.drain());
                MutexGuard::unlocked(&mut state, || drop(catch_unwind(drain)));
                may_linger = threads() > 1;
            } else if may_linger {
                state.awake += 1;
                may_linger = MutexGuard::unlocked(&mut state, || self.linger());
                state.awake -= 1;
            } else if !state.gatherers.is_empty() && !state.has_timekeeper {
                state.has_timekeeper = true;
                let nap = state.gatherers.nap();
                if !self.has_work.wait_for(&mut state, nap).timed_out() {
                    state.awake -= 1;
                }
                state.has_timekeeper = false;
            } else if state.is_closed {
                return;
            } else {
                self.has_work.wait(&mut state);
                state.awake -= 1;
            }
        }
    }

    fn look_at_gatherers(&self, state: &mut MutexGuard<'_, State>) {
        if state.gatherers.is_empty() {
            return;
        }
        let State {
            gatherers, queue, ..
        } = &mut **state;
        let gone = gatherers.look(|stream| queue.push_back(stream));
        // This thread takes one of them, and may be stuck in the driver with it.
        if state.queue.len() > state.awake + 1 {
            self.wake_one(state);
        }
        if !gone.is_empty() {
            // The last stream of a device closes this pool.
            let release = AssertUnwindSafe(move || drop(gone));
            MutexGuard::unlocked(state, || drop(catch_unwind(release)));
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
            state.awake += self.0.has_work.notify_all();
        }
    }
}
