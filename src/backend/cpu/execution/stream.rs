//! A queue of work that runs in order, and has a thread for as long as it is not empty.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

use super::{Health, Helpers, transfer};
use crate::backend::Priority;
use crate::backend::owned_step::OwnedStep;
use crate::sys::Workers;

/// The room that an idle queue keeps after a burst.
const IDLE_CAPACITY: usize = 1024;

pub(in crate::backend::cpu) enum Work {
    Step(OwnedStep),
    Graph(Arc<[OwnedStep]>),
    Stamp(Arc<OnceLock<Instant>>),
    Wait(Point),
    #[cfg(feature = "test-util")]
    Closure(Box<dyn FnOnce() + Send>),
}

pub(in crate::backend::cpu) struct Stream {
    priority: Priority,
    health: Arc<Health>,
    helpers: Arc<Helpers>,
    /// Held only briefly, and never while work runs.
    queue: Mutex<Queue>,
    submitted: AtomicU64,
    /// Stops growing when the device fails, so that skipped work never counts as done.
    finished: AtomicU64,
}

#[derive(Default)]
struct Queue {
    work: VecDeque<Work>,
    has_thread: bool,
    /// Other streams' threads, each with the count of finished work that it waits for.
    waiters: Vec<(u64, Thread)>,
}

impl Stream {
    pub fn new(priority: Priority, health: Arc<Health>, helpers: Arc<Helpers>) -> Self {
        Self {
            priority,
            health,
            helpers,
            queue: Mutex::default(),
            submitted: AtomicU64::new(0),
            finished: AtomicU64::new(0),
        }
    }

    /// The point after all work so far.
    pub fn end(self: &Arc<Self>) -> Point {
        Point {
            stream: self.clone(),
            count: self.submitted.load(Acquire),
        }
    }

    /// # Safety
    /// The memory and code that `work` refers to stay valid until it has finished.
    pub unsafe fn submit(self: &Arc<Self>, work: Work, threads: &Workers) {
        let mut queue = self.queue.lock();
        queue.work.push_back(work);
        self.submitted.fetch_add(1, Release);
        let had_thread = std::mem::replace(&mut queue.has_thread, true);
        drop(queue);
        if !had_thread {
            let task = DrainTask(Some(self.clone()));
            threads.run(move || task.run());
        }
    }

    fn drain(&self) {
        let mut queue = self.queue.lock();
        while let Some(work) = queue.work.pop_front() {
            MutexGuard::unlocked(&mut queue, || self.run(work));
            if !self.health.is_failing() {
                let finished = self.finished.fetch_add(1, Release) + 1;
                let due = queue
                    .waiters
                    .extract_if(.., |(count, _)| *count <= finished);
                due.for_each(|(_, waiter)| waiter.unpark());
            }
        }
        queue.work.shrink_to(IDLE_CAPACITY);
        queue.has_thread = false;
    }

    fn run(&self, work: Work) {
        if self.health.is_failing() {
            return;
        }
        match work {
            Work::Step(step) => self.execute(&step),
            Work::Graph(steps) => (steps.iter())
                .take_while(|_| !self.health.is_failing())
                .for_each(|step| self.execute(step)),
            Work::Stamp(time) => _ = time.set(Instant::now()),
            Work::Wait(point) => point.wait(),
            #[cfg(feature = "test-util")]
            Work::Closure(closure) => closure(),
        }
    }

    fn execute(&self, step: &OwnedStep) {
        // SAFETY: `submit`'s caller keeps the kernel and all the memory valid.
        unsafe {
            match *step {
                OwnedStep::Launch(ref launch) if launch.is_chain() => (0..launch.blocks())
                    .take_while(|_| !self.health.is_failing())
                    .for_each(|number| launch.run_block(number, &self.health, &|| ())),
                OwnedStep::Launch(ref launch) => {
                    self.helpers.run(launch, self.priority, &self.health)
                }
                OwnedStep::Copy(copy) => transfer::copy(copy, &self.health),
                OwnedStep::Fill {
                    address,
                    pattern,
                    count,
                } => transfer::fill(address, pattern, count),
            }
        }
    }
}

/// The task that drains a stream. If it is dropped unfinished it fails the device, since the
/// stream's work would otherwise never end.
struct DrainTask(Option<Arc<Stream>>);

impl DrainTask {
    fn run(mut self) {
        if let Some(stream) = &self.0 {
            stream.drain();
        }
        self.0 = None;
    }
}

impl Drop for DrainTask {
    fn drop(&mut self) {
        if let Some(stream) = &self.0 {
            let reason = "a stream's thread could not start, or panicked";
            stream.health.fail(reason);
        }
    }
}

/// A place in a stream's order, which is all that a recorded event is.
#[derive(Clone)]
pub(in crate::backend::cpu) struct Point {
    stream: Arc<Stream>,
    count: u64,
}

impl Point {
    pub fn is_reached(&self) -> bool {
        self.stream.finished.load(Acquire) >= self.count
    }

    /// Also returns if the point's device fails.
    fn wait(&self) {
        let mut queue = self.stream.queue.lock();
        if !self.is_reached() {
            queue.waiters.push((self.count, thread::current()));
            drop(queue);
            self.stream.health.park_until(|| self.is_reached());
        }
    }
}
