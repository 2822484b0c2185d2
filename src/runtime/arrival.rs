//! Memory that a buffer has asked its pool for, and may not have yet.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::completion::{Awaited, Completion, Stage, when_all_done};

/// The arrivals that have not finished, by the address of their completion.
static REGISTRY: Mutex<BTreeMap<usize, PendingArrival>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
pub(super) struct PendingArrival {
    pub arrival: Arrival,
    /// Its own completion, and those of the work on the host that waits for it.
    pub completions: Vec<Arc<Completion>>,
    since: Instant,
}

impl PendingArrival {
    pub(super) fn older_than(age: Duration) -> Vec<Self> {
        let (registry, now) = (REGISTRY.lock(), Instant::now());
        let old = registry.values().filter(|it| now - it.since >= age);
        old.cloned().collect()
    }
}

/// An allocation that its pool could not serve at once.
pub(crate) trait LateMemory: Send + Sync {
    /// Zero until the memory has come.
    fn address(&self) -> usize;

    /// Makes the allocation fail where it would wait for dropped memory.
    fn forbid_waiting(&self);
}

/// It keeps no memory alive.
#[derive(Clone)]
pub(crate) struct Arrival {
    completion: Arc<Completion>,
    memory: Weak<dyn LateMemory>,
}

impl Arrival {
    pub(crate) fn new(completion: Arc<Completion>, memory: Weak<dyn LateMemory>) -> Self {
        Self { completion, memory }
    }

    /// Lets the search for deadlocks find it, until it has finished.
    pub(crate) fn register(self) {
        let completion = self.completion.clone();
        let key = Arc::as_ptr(&completion).addr();
        let pending = PendingArrival {
            arrival: self,
            completions: vec![completion.clone()],
            since: Instant::now(),
        };
        REGISTRY.lock().insert(key, pending);
        when_all_done([completion], move || {
            let _finished = REGISTRY.lock().remove(&key);
        });
    }

    /// Tells that search that `work`, which is on no stream, waits for `arrival`.
    pub(crate) fn note_dependent(arrival: &Arc<Completion>, work: &Arc<Completion>) {
        if let Some(pending) = REGISTRY.lock().get_mut(&Arc::as_ptr(arrival).addr()) {
            pending.completions.push(work.clone());
        }
    }

    #[inline]
    pub(super) fn has_succeeded(&self) -> bool {
        self.completion.has_passed(Stage::Done)
    }

    pub(super) fn address(&self) -> Option<usize> {
        let address = self.memory.upgrade()?.address();
        (address != 0).then_some(address)
    }

    /// What the calling code, or its work, waits for. It fails if the allocation does.
    #[cold]
    pub(crate) fn wait(&self) -> &Arc<Completion> {
        if Awaited::is_recording() {
            self.forbid_waiting();
        }
        &self.completion
    }

    /// For when a CPU task or a closure needs the memory. The work on dropped memory may be queued
    /// behind that code, so a wait for it might never end.
    pub(super) fn forbid_waiting(&self) {
        if !self.completion.has_reached(Stage::Done)
            && let Some(memory) = self.memory.upgrade()
        {
            memory.forbid_waiting();
        }
    }
}
