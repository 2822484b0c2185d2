//! A graph is its list of steps. Index order satisfies every dependency, so none is kept.

use std::sync::Arc;

use super::execution::{Command, Work};
use crate::backend::{GraphNode, Step};

pub(super) struct Graph(Arc<[Command]>);

impl Graph {
    /// # Safety
    /// The steps' functions are this backend's.
    pub(super) unsafe fn new(nodes: &[GraphNode<'_>]) -> Self {
        // SAFETY: the caller's promise.
        let commands = nodes.iter().map(|node| unsafe { Command::new(node.step) });
        Self(commands.collect())
    }

    /// # Safety
    /// The step's function is this backend's.
    pub(super) unsafe fn update(&mut self, index: usize, step: Step<'_>) {
        // A stream lets go of the list before the launch counts as finished, so nothing is copied.
        let command = &mut Arc::make_mut(&mut self.0)[index];
        // SAFETY: the caller's promise.
        unsafe { command.replace(step) };
    }

    pub(super) fn work(&self) -> Work {
        Work::Graph(self.0.clone())
    }
}
