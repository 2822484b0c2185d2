//! A run of operations that the driver has, and the one fence that says when they have finished.

use std::sync::Arc;

use super::fifo::Entry;
use crate::backend::{Level, RawEvent, Signal};
use crate::completion::{Completion, Stage, Wakeups};
use crate::runtime::automatic::Trial;
use crate::runtime::operation::Run;
use crate::runtime::{Executable, Hold};

pub(crate) enum Fence {
    /// Shared while another stream is told to wait for it, which keeps it from being reused.
    Event(Arc<RawEvent>),
    /// For a launch within a graph. The fence of the graph's last launch stands for it too.
    Signal(Level),
    /// No event could be recorded, so the whole stream must drain.
    StreamIdle,
    /// The run has finished, and so has everything before it.
    Passed,
}

pub(in crate::runtime) struct Submission {
    /// Never empty.
    pub operations: Run,
    pub last_number: u64,
    pub fence: Fence,
    /// A hint, on a stream whose waits are long. It is raised just before the fence.
    pub signal: Option<Signal>,
    /// How much of the driver's queue it takes up.
    pub weight: usize,
    /// What it was launched as.
    pub _graph: Option<Arc<Executable>>,
    /// That of the run that ends with it.
    pub trial: Option<Box<Trial>>,
    /// Keeps the stream and its device open.
    pub _stream: Hold,
}

impl Submission {
    pub(super) fn last(&self) -> Option<Arc<Completion>> {
        Some(self.operations.last()?.completion.clone())
    }
}

impl Entry for Submission {
    #[inline]
    fn last_number(&self) -> u64 {
        self.last_number
    }

    #[inline]
    fn mark_submitted(&self, wakeups: &mut Wakeups) {
        for operation in &self.operations {
            for completion in operation.members().iter().chain([&operation.completion]) {
                completion.advance(Stage::Submitted, wakeups);
            }
        }
    }
}
