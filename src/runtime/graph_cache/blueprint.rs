//! What a cached graph should hold for its next launch.

use crate::backend::{GraphNode, Step};
use crate::error::Result;
use crate::runtime::KernelCode;

pub(crate) trait Blueprint {
    /// What a graph remembers of the blueprint that it was last set to. It must keep no memory and
    /// no module alive, so that an idle graph never holds up an allocation or an unload.
    type Contents: Send;

    /// A graph that was last set with the same key needs the fewest updates.
    fn key(&self) -> u64;

    /// Each kernel that it launches, at least once.
    fn kernels(&self) -> impl Iterator<Item = &KernelCode>;

    /// Whether a graph with these contents needs no update at all. Must be quick.
    fn is_in(&self, contents: &Self::Contents) -> bool;

    /// Calls `set` with the index and the step of each node that differs, and brings `contents` up
    /// to date. A thread that `is_hurried` has only microseconds.
    fn update(
        &self,
        contents: &mut Self::Contents,
        is_hurried: bool,
        set: impl FnMut(usize, Step<'_>) -> Result<()>,
    ) -> Update;

    /// The contents of a new graph, which may replace one that could not be updated.
    fn contents(&self, replaced: Option<Self::Contents>) -> Self::Contents;

    /// Whether its graphs are chains whose kernels never change.
    fn is_fixed_chain(&self) -> bool {
        false
    }

    /// Calls `create` with the nodes of that new graph.
    fn with_nodes<R>(
        &self,
        contents: &Self::Contents,
        create: impl FnOnce(&[GraphNode<'_>]) -> R,
    ) -> R;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Update {
    Done,
    /// It takes too long for a thread in a hurry. Nothing has changed.
    TooSlow,
    /// The graph has another form. Nothing has changed.
    Impossible,
    /// The driver has refused a step.
    Refused,
}
