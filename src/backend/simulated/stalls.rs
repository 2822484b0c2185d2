//! The ways in which NVIDIA's driver makes its callers wait.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Condvar, Mutex};

use crate::backend::RawStream;

/// How many entries a stream's queue has.
pub(super) const QUEUE_LIMIT: usize = 1021;

/// Shut until it is opened.
#[derive(Clone, Debug, Default)]
pub(crate) struct Latch(Arc<AtomicBool>);

#[derive(Default)]
pub(super) struct Stalls {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    queued: HashMap<RawStream, usize>,
    kernels: usize,
    stalling_calls: usize,
    /// After a fault, nothing waits.
    is_released: bool,
}

impl Stalls {
    /// Takes an entry of the stream's queue. If that means waiting, `on_block` is called first.
    pub(super) fn enter(
        self: &Arc<Self>,
        stream: RawStream,
        is_kernel: bool,
        on_block: impl FnOnce(),
    ) -> Entry {
        let blocks = |state: &State| {
            state.stalling_calls > 0 || state.queued.get(&stream) >= Some(&QUEUE_LIMIT)
        };
        if blocks(&self.state.lock()) {
            on_block();
            self.wait_while(blocks);
        }
        let mut state = self.state.lock();
        *state.queued.entry(stream).or_default() += 1;
        state.kernels += usize::from(is_kernel);
        Entry {
            stalls: self.clone(),
            stream,
            is_kernel,
        }
    }

    /// Runs `call` while every stream's submissions wait.
    pub(super) fn stall<T>(&self, call: impl FnOnce() -> T) -> T {
        self.state.lock().stalling_calls += 1;
        let result = call();
        self.change(|state| state.stalling_calls -= 1);
        result
    }

    pub(super) fn has_kernels(&self) -> bool {
        self.state.lock().kernels > 0
    }

    pub(super) fn wait_for_kernels(&self) {
        self.wait_while(|state| state.kernels > 0);
    }

    pub(super) fn wait_for_stream(&self, stream: RawStream) {
        self.wait_while(|state| state.queued.contains_key(&stream));
    }

    pub(super) fn wait_for_latch(&self, latch: &Latch) {
        self.wait_while(|_| !latch.0.load(Relaxed));
    }

    pub(super) fn open(&self, latch: &Latch) {
        self.change(|_| latch.0.store(true, Relaxed));
    }

    pub(super) fn release_all(&self) {
        self.change(|state| state.is_released = true);
    }

    fn wait_while(&self, blocks: impl Fn(&State) -> bool) {
        let mut state = self.state.lock();
        self.changed
            .wait_while(&mut state, |state| !state.is_released && blocks(state));
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }
}

/// A place in a stream's queue, which is given up when the work has finished or was skipped.
pub(super) struct Entry {
    stalls: Arc<Stalls>,
    stream: RawStream,
    is_kernel: bool,
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.stalls.change(|state| {
            state.kernels -= usize::from(self.is_kernel);
            match state.queued.get_mut(&self.stream) {
                Some(queued) if *queued > 1 => *queued -= 1,
                _ => drop(state.queued.remove(&self.stream)),
            }
        });
    }
}
