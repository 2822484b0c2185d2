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
    board: Arc<Mutex<Board>>,
}

/// The launches that helpers work on. A helper that wakes too late for one short launch serves the
/// next, so a run of short launches needs few wake-ups.
#[derive(Default)]
struct Board {
    /// The highest priority first, and then the oldest.
    grids: Vec<Arc<Grid>>,
    /// Counts the grids that were queued ahead of others. Helpers read it without the lock, and
    /// choose a grid again when it changes.
    overtakings: Arc<AtomicUsize>,
    called: usize,
}

impl Helpers {
    pub fn new() -> Self {
        Self {
            threads: Workers::on_demand("hip-cpu-blocks", sys::cores()),
            board: Arc::default(),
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
        self.post(grid.clone(), wanted);
        grid.finish();
        let mut board = self.board.lock();
        board.grids.retain(|other| !Arc::ptr_eq(other, &grid));
    }

    fn post(&self, grid: Arc<Grid>, wanted: usize) {
        let mut board = self.board.lock();
        let place = (board.grids).partition_point(|other| other.priority >= grid.priority);
        if place < board.grids.len() {
            board.overtakings.fetch_add(1, Relaxed);
        }
        board.grids.insert(place, grid);
        let calls = wanted.min(sys::cores() - board.called);
        board.called += calls;
        drop(board);
        for _ in 0..calls {
            let call = Call(Some(self.board.clone()));
            self.threads.run(move || call.answer());
        }
    }
}

/// A helper that is counted in [`GridQueue::helpers`]. It is taken off the count even if no thread
/// could start.
struct Call(Option<Arc<Mutex<Board>>>);

impl Call {
    fn answer(mut self) {
        let Some(board) = self.0.take() else { return };
        let mut board = board.lock();
        let overtakings = board.overtakings.clone();
        while let Some(grid) = board.grids.iter().find(|grid| grid.has_unclaimed_blocks()) {
            let (grid, seen) = (grid.clone(), overtakings.load(Relaxed));
            MutexGuard::unlocked(&mut board, || {
                grid.work(|| overtakings.load(Relaxed) != seen)
            });
        }
        // This is under the same lock as the search, or a grid queued in between could get no
        // helper.
        board.called -= 1;
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if let Some(board) = &self.0 {
            board.lock().called -= 1;
        }
    }
}
