//! What a pool's handle, its allocations and its threads have in common.

use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::state::{Locked, State, answer_at};
use super::upstream::Upstream;
use crate::error::{Error, Result};
use crate::sys::Workers;

pub(super) struct Shared {
    pub upstream: Upstream,
    pub limit: usize,
    /// Whether work in a backlog, and so behind a parent, can hold memory that requests wait for.
    pub is_for_buffers: bool,
    pub trim_after: Duration,
    pub state: Mutex<State>,
    pub worker: Workers,
    /// Wakes the worker.
    pub worker_wakeup: Condvar,
    pub free_threads: Workers,
}

impl Shared {
    /// Waits for a change. If a request in the queue may not wait, refuses that one instead.
    pub(super) fn await_dropped_memory(&self, state: &mut Locked<'_>) {
        // That change may have come while the lock was released.
        if state.has_abandoned {
            return;
        }
        let Some(index) = state.waiting.iter().position(|waiter| waiter.never_waits) else {
            return self.worker_wakeup.wait(state);
        };
        let refusal = Error::OutOfMemory {
            memory: self.upstream.kind.name(),
            requested: state.waiting[index].size,
            reason: "a CPU task or a closure cannot wait for dropped buffers that are still in use"
                .into(),
            unsent: Default::default(),
        };
        answer_at(state, index, Err(refusal));
    }

    /// Allocates a block, for which there is room, and counts it as in use.
    pub(super) fn allocate_block(&self, state: &mut Locked<'_>, size: usize) -> Result<usize> {
        // Only the worker adds blocks, so the room is still there afterwards.
        let address = MutexGuard::unlocked(state, || self.upstream.allocate(size))?;
        state.in_use += size;
        Ok(address)
    }
}
