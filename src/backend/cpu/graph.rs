//! A graph is its list of steps. Index order satisfies every dependency, so none is kept.

use std::sync::Arc;

use super::execution::Work;
use crate::backend::owned_step::OwnedStep;
use crate::backend::{GraphNode, Step};

pub(super) struct Graph(Arc<[OwnedStep]>);

impl Graph {
    pub(super) fn new(nodes: &[GraphNode<'_>]) -> Self {
        Self(nodes.iter().map(|node| OwnedStep::new(node.step)).collect())
    }

    pub(super) fn update(&mut self, index: usize, step: Step<'_>) {
        // A stream drops the list before the launch counts as finished, so nothing is copied.
        Arc::make_mut(&mut self.0)[index].replace(step);
    }

    pub(super) fn work(&self) -> Work {
        Work::Graph(self.0.clone())
    }
}
