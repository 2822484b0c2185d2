//! A graph for a runtime whose branches or fill nodes do not work.
//!
//! The steps run one after another, in the order of their indices, which satisfies every edge. A
//! long run of launches and copies becomes a linear graph in the driver, which we call a chain. The
//! other steps are plain calls.

use std::ptr;

use super::abi::Status;
use super::graph::Graphs;
use crate::backend::owned_step::OwnedStep;
use crate::backend::{Driver, GraphNode, RawGraph, RawStream, Step};
use crate::error::Result;

/// Each of HIP's graphs takes 128 KiB or more of device memory, which a short run is not worth.
const SHORTEST_CHAIN: usize = 8;

/// What a [`RawGraph`] points to on such a runtime.
#[derive(Default)]
pub(super) struct Sequence {
    /// Each with the index of its first step.
    parts: Vec<(usize, Part)>,
}

enum Part {
    Chain(RawGraph),
    Call(OwnedStep),
}

impl Sequence {
    /// # Safety
    ///
    /// As for [`Driver::create_graph`].
    pub(super) unsafe fn create(graphs: &Graphs, nodes: &[GraphNode<'_>]) -> Result<RawGraph> {
        let mut sequence = Box::<Self>::default();
        // SAFETY: the caller's promise.
        let added = unsafe { sequence.add(graphs, nodes) };
        let graph = RawGraph(Box::into_raw(sequence).expose_provenance());
        // SAFETY: it has just been made, and nobody else has it.
        added.inspect_err(|_| unsafe { Self::destroy(graphs, graph) })?;
        Ok(graph)
    }

    /// # Safety
    ///
    /// As for [`Driver::create_graph`].
    unsafe fn add(&mut self, graphs: &Graphs, nodes: &[GraphNode<'_>]) -> Result<()> {
        let is_fill = |node: &GraphNode<'_>| matches!(node.step, Step::Fill { .. });
        let mut first = 0;
        for run in nodes.chunk_by(|one, next| !is_fill(one) && !is_fill(next)) {
            if run.len() < SHORTEST_CHAIN {
                let calls = run.iter().map(|node| Part::Call(OwnedStep::new(node.step)));
                self.parts.extend((first..).zip(calls));
            } else {
                let steps = run.iter().map(|node| node.step);
                // SAFETY: the caller's promise.
                let chain = GraphNode::with_chain(steps, |links| unsafe { graphs.create(links) })?;
                self.parts.push((first, Part::Chain(chain)));
            }
            first += run.len();
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Driver::update_graph`], and `graph` came from [`Self::create`].
    pub(super) unsafe fn update(
        graphs: &Graphs,
        graph: RawGraph,
        index: usize,
        step: Step<'_>,
    ) -> Status {
        // SAFETY: the graph is live, and no other thread uses it.
        let parts = unsafe { &mut (*address_of(graph)).parts };
        let position = parts.partition_point(|(first, _)| *first <= index) - 1;
        match &mut parts[position] {
            // SAFETY: the caller's promise.
            (first, Part::Chain(chain)) => unsafe { graphs.update(*chain, index - *first, step) },
            (_, Part::Call(old)) => {
                old.replace(step);
                Ok(())
            }
        }
    }

    /// After an error, the steps before the one that failed are in flight.
    ///
    /// # Safety
    ///
    /// As for [`Driver::launch_graph`], and `graph` came from [`Self::create`].
    pub(super) unsafe fn launch(
        driver: &dyn Driver,
        launch_chain: impl Fn(RawGraph) -> Result<()>,
        stream: RawStream,
        graph: RawGraph,
    ) -> Result<()> {
        // SAFETY: the graph is live, and nobody changes it meanwhile.
        let parts = unsafe { &(*address_of(graph)).parts };
        parts.iter().try_for_each(|(_, part)| match part {
            Part::Chain(chain) => launch_chain(*chain),
            // SAFETY: the caller's promise covers each step.
            Part::Call(step) => unsafe { step.as_step().submit(driver, stream) },
        })
    }

    /// # Safety
    ///
    /// As for [`Driver::destroy_graph`], and `graph` came from [`Self::create`].
    pub(super) unsafe fn destroy(graphs: &Graphs, graph: RawGraph) {
        // SAFETY: the handle is the address of the box that `create` leaked.
        for (_, part) in unsafe { Box::from_raw(address_of(graph)) }.parts {
            if let Part::Chain(chain) = part {
                // SAFETY: the sequence had the only handle, and is not in flight.
                unsafe { graphs.destroy(chain) };
            }
        }
    }
}

fn address_of(graph: RawGraph) -> *mut Sequence {
    ptr::with_exposed_provenance_mut(graph.0)
}
