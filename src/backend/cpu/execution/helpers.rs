//! The threads that help a device's streams with launches of several blocks.
//!
//! A stream never waits for a helper, so a kernel that occupies them all delays no other stream.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, MutexGuard};

use super::Health;
use super::grid::Grid;
use crate::backend::Priority;
use crate::backend::owned_step::OwnedLaunch;
use crate::sys::{self, Workers};

pub(in crate::backend::cpu) struct Helpers {
    threads: Workers,
    queue: Arc<Mutex<GridQueue>>,
}

/// The launches that helpers work on. A helper that wakes too late for one short launch serves the
/// next, so a run of short launches needs few wake-ups.
#[derive(Default)]
struct GridQueue {
    /// The highest priority first, and then the oldest.
    grids: Vec<Arc<Grid>>,
    /// Counts the grids that were queued ahead of others. Helpers read it without the lock, and
    /// choose a grid again when it changes.
    preemptions: Arc<AtomicUsize>,
    helpers: usize,
}

impl Helpers {
    pub fn new() -> Self {
        Self {
            threads: Workers::on_demand("hip-cpu-blocks", sys::cores()),
            queue: Arc::default(),
        }
    }

    /// Runs a launch on this thread and any helpers that are free, and returns when it has ended.
    ///
    /// # Safety
    /// The kernel and the memory that it uses are valid.
    pub(super) unsafe fn run(
        &self,
        launch: &OwnedLaunch,
        priority: Priority,
        health: &Arc<Health>,
    ) {
        let blocks = launch.blocks();
        if blocks == 1 {
            // SAFETY: the caller's promise.
            return unsafe { launch.run_block(0, health, &|| ()) };
        }
        // SAFETY: the caller's promise, which outlasts the `finish` below.
        let grid = Arc::new(unsafe { Grid::new(launch.clone(), priority, health.clone()) });
        let wanted = blocks.min(sys::cores() as u64).saturating_sub(1) as usize;
        self.enqueue(grid.clone(), wanted);
        grid.finish();
        let mut queue = self.queue.lock();
        queue.grids.retain(|other| !Arc::ptr_eq(other, &grid));
    }

    fn enqueue(&self, grid: Arc<Grid>, wanted: usize) {
        let mut queue = self.queue.lock();
        let place = (queue.grids).partition_point(|other| other.priority >= grid.priority);
        if place < queue.grids.len() {
            queue.preemptions.fetch_add(1, Relaxed);
        }
        queue.grids.insert(place, grid);
        let new_helpers = wanted.min(sys::cores() - queue.helpers);
        queue.helpers += new_helpers;
        drop(queue);
        for _ in 0..new_helpers {
            let task = HelperTask(Some(self.queue.clone()));
            self.threads.run(move || task.run());
        }
    }
}

/// A helper that is counted in [`GridQueue::helpers`]. It is taken off the count even if no thread
/// could start.
struct HelperTask(Option<Arc<Mutex<GridQueue>>>);

impl HelperTask {
    fn run(mut self) {
        let Some(queue) = self.0.take() else { return };
        let mut queue = queue.lock();
        let preemptions = queue.preemptions.clone();
        while let Some(grid) = queue.grids.iter().find(|grid| grid.has_blocks_left()) {
            let (grid, seen) = (grid.clone(), preemptions.load(Relaxed));
            MutexGuard::unlocked(&mut queue, || {
                grid.work(|| preemptions.load(Relaxed) != seen)
            });
        }
        // This is under the same lock as the search, or a grid queued in between could get no
        // helper.
        queue.helpers -= 1;
    }
}

impl Drop for HelperTask {
    fn drop(&mut self) {
        if let Some(queue) = &self.0 {
            queue.lock().helpers -= 1;
        }
    }
}
