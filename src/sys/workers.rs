//! A bounded pool of threads for calls that block.
//!
//! tokio's blocking pool cannot serve: operations must finish under any executor, and after the
//! runtime is gone.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::error::Result;

const IDLE_LIFETIME: Duration = Duration::from_secs(5);

/// Starts threads for callers. Mapping a stack waits for the process's address-space lock, which
/// a driver can hold for tens of milliseconds while it pins or unpins memory.
static STARTER: LazyLock<Result<Workers>> = LazyLock::new(|| Workers::resident("hip-starter"));

type Task = Box<dyn FnOnce() + Send>;

/// Runs tasks in the order given. Tasks still queued when it is dropped are run all the same.
pub(crate) struct Workers(Arc<Shared>);

struct Shared {
    name: &'static str,
    max_threads: usize,
    is_resident: bool,
    state: Mutex<State>,
    has_work: Condvar,
}

#[derive(Default)]
struct State {
    tasks: VecDeque<Task>,
    threads: usize,
    idle_threads: usize,
    /// How many threads are allowed beyond the pool's bound.
    extra_threads: usize,
    is_closed: bool,
}

impl Workers {
    /// A pool whose threads start on demand and end when idle.
    pub(crate) fn on_demand(name: &'static str, max_threads: usize) -> Self {
        Self::new(name, max_threads, false)
    }

    /// One thread that starts now and stays, so that no task is ever lost.
    pub(crate) fn resident(name: &'static str) -> Result<Self> {
        let workers = Self::new(name, 1, true);
        workers.0.state.lock().threads = 1;
        workers.0.start_thread()?;
        Ok(workers)
    }

    fn new(name: &'static str, max_threads: usize, is_resident: bool) -> Self {
        Self(Arc::new(Shared {
            name,
            max_threads,
            is_resident,
            state: Mutex::default(),
            has_work: Condvar::new(),
        }))
    }

    /// Queues `task`. Where no thread can be had it is dropped unrun, so a task that somebody
    /// waits for reports its end from a destructor.
    pub(crate) fn run(&self, task: impl FnOnce() + Send + 'static) {
        self.run_boxed(Box::new(task));
    }

    fn run_boxed(&self, task: Task) {
        if super::is_forked() {
            return;
        }
        let mut state = self.0.state.lock();
        state.tasks.push_back(task);
        self.0.wake_or_start(state);
    }

    pub(crate) fn headroom(&self) -> Headroom {
        Headroom(self.0.clone())
    }
}

/// Lets a task that waits for other tasks of its pool raise the pool's limit on threads.
pub(crate) struct Headroom(Arc<Shared>);

impl Headroom {
    /// Allows one more thread until the result is dropped.
    pub(crate) fn lend(&self) -> impl Sized + use<> {
        struct ExtraThread(Arc<Shared>);
        impl Drop for ExtraThread {
            fn drop(&mut self) {
                self.0.state.lock().extra_threads -= 1;
            }
        }
        let mut state = self.0.state.lock();
        state.extra_threads += 1;
        self.0.wake_or_start(state);
        ExtraThread(self.0.clone())
    }
}

impl Shared {
    fn bound(&self, state: &State) -> usize {
        self.max_threads.saturating_add(state.extra_threads)
    }

    /// Wakes or starts a thread for a queued task.
    fn wake_or_start(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let needs_thread =
            state.tasks.len() > state.idle_threads && state.threads < self.bound(&state);
        state.threads += usize::from(needs_thread);
        drop(state);
        self.has_work.notify_one();

        if !needs_thread {
            return;
        }
        let shared = self.clone();
        match &*STARTER {
            Ok(starter) if !super::may_block() => starter.run(move || shared.grow()),
            _ => shared.grow(),
        }
    }

    fn start_thread(self: &Arc<Self>) -> Result<()> {
        let shared = self.clone();
        super::spawn(self.name, move || shared.work())
    }

    /// Starts a thread that is already counted.
    fn grow(self: Arc<Self>) {
        if self.start_thread().is_err() {
            self.cancel_start();
        }
    }

    /// Drops the tasks that might never run for want of a thread that was counted.
    fn cancel_start(&self) {
        let mut state = self.state.lock();
        state.threads -= 1;
        let kept = match state.threads {
            0 => 0,
            // In an unbounded pool, the running tasks may be waiting for the queued ones.
            _ if self.max_threads == usize::MAX => state.tasks.len().saturating_sub(1),
            _ => return,
        };
        let lost = state.tasks.split_off(kept);
        drop(state);
        drop(lost);
    }

    fn work(&self) {
        let mut state = self.state.lock();
        loop {
            let is_surplus = state.threads > self.bound(&state);
            if !is_surplus && let Some(task) = state.tasks.pop_front() {
                // The panic hook has reported a panic, and the task's destructors its failure.
                MutexGuard::unlocked(&mut state, || drop(catch_unwind(AssertUnwindSafe(task))));
            } else if is_surplus || state.is_closed || !self.wait_for_task(&mut state) {
                state.threads -= 1;
                if is_surplus {
                    // It may have been woken for a task.
                    self.has_work.notify_one();
                }
                return;
            }
        }
    }

    /// Returns false when the thread has been idle for long enough to end.
    fn wait_for_task(&self, state: &mut MutexGuard<'_, State>) -> bool {
        state.idle_threads += 1;
        let timed_out = if self.is_resident {
            self.has_work.wait(state);
            false
        } else {
            self.has_work.wait_for(state, IDLE_LIFETIME).timed_out()
        };
        state.idle_threads -= 1;
        !timed_out || !state.tasks.is_empty()
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        if !super::is_forked() {
            self.0.state.lock().is_closed = true;
            self.0.has_work.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Workers;

    #[test]
    fn a_thread_that_cannot_start_costs_the_tasks_that_could_wait_for_ever() {
        for (max_threads, busy, left) in [(usize::MAX, 1, 2), (usize::MAX, 0, 0), (2, 1, 3)] {
            let workers = Workers::on_demand("unstarted", max_threads);
            let mut state = workers.0.state.lock();
            state.threads = busy + 1;
            state.tasks.resize_with(3, || Box::new(|| ()));
            drop(state);
            workers.0.cancel_start();
            assert_eq!(workers.0.state.lock().tasks.len(), left);
        }
    }
}
