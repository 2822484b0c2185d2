//! Memory that a buffer has asked its pool for, and may not have yet.

use std::sync::{Arc, Weak};

use crate::completion::{Awaited, Completion, Stage};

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
