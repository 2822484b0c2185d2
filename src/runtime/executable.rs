//! A graph in the driver, for as long as anything can still launch it.

use std::sync::Arc;

use super::Engine;
use crate::backend::{Backend, Bound, GraphNode, RawGraph, RawStream, Step};
use crate::error::Result;

/// On CUDA a graph's launch takes about one entry of the driver's queue, and after an update one
/// more for every 100 nodes.
const NODES_PER_ENTRY: usize = 64;

/// Whoever launches it keeps it until the device is done. Dropping it is quick.
pub(crate) struct Executable {
    engine: Arc<Engine>,
    raw: RawGraph,
    updates_left: usize,
}

impl Executable {
    /// How much of the driver's queue a launch of that many nodes takes up.
    pub(crate) fn weight(engine: &Engine, nodes: usize) -> usize {
        2 + match engine.info().id.backend() {
            // HIP submits a graph node by node.
            Backend::Hip => nodes,
            Backend::Cuda | Backend::Cpu => nodes / NODES_PER_ENTRY,
        }
    }

    /// # Safety
    ///
    /// `driver` is `engine`'s. As for [`Driver::create_graph`](crate::backend::Driver::create_graph).
    pub(crate) unsafe fn create(
        engine: &Arc<Engine>,
        driver: &Bound<'_>,
        nodes: &[GraphNode<'_>],
    ) -> Result<Self> {
        Ok(Self {
            // SAFETY: the caller's promise.
            raw: unsafe { driver.create_graph(nodes) }?,
            engine: engine.clone(),
            updates_left: driver.graph_update_limit().unwrap_or(usize::MAX),
        })
    }

    /// # Safety
    ///
    /// `driver` made it. As for [`Driver::update_graph`](crate::backend::Driver::update_graph).
    #[inline]
    pub(crate) unsafe fn update(
        &mut self,
        driver: &Bound<'_>,
        index: usize,
        step: Step<'_>,
    ) -> Result<()> {
        self.updates_left = self.updates_left.saturating_sub(1);
        // SAFETY: the caller's promise.
        unsafe { driver.update_graph(self.raw, index, step) }
    }

    /// Whether it has taken so many updates that it should be replaced.
    pub(crate) fn is_worn(&self) -> bool {
        self.updates_left == 0
    }

    /// # Safety
    ///
    /// `driver` made it. As for [`Driver::launch_graph`](crate::backend::Driver::launch_graph).
    pub(crate) unsafe fn launch(&self, driver: &Bound<'_>, stream: RawStream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { driver.launch_graph(stream, self.raw) }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        let (engine, raw) = (self.engine.clone(), self.raw);
        self.engine.loader.run(move || {
            // A failed device keeps its graphs, as it keeps its modules.
            drop(engine.stalling_call(|driver| {
                // SAFETY: this was the only handle, and no launch has it.
                unsafe { driver.destroy_graph(raw) };
                Ok(())
            }));
        });
    }
}
