//! Which graphs exist, and which of them are in flight.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::backend::RawGraph;

/// Held by a launch until it has finished or was skipped.
pub(super) type Flight = Arc<()>;

#[derive(Default)]
pub(super) struct Graphs {
    live: Mutex<HashMap<usize, Flight>>,
    launches: AtomicUsize,
}

impl Graphs {
    pub(super) fn add(&self, graph: RawGraph) {
        self.live.lock().insert(graph.0, Flight::default());
    }

    pub(super) fn remove(&self, graph: RawGraph) {
        self.live.lock().remove(&graph.0);
    }

    pub(super) fn launch(&self, graph: RawGraph) -> Flight {
        self.launches.fetch_add(1, Relaxed);
        self.live.lock()[&graph.0].clone()
    }

    pub(super) fn is_in_flight(&self, graph: RawGraph) -> bool {
        Arc::strong_count(&self.live.lock()[&graph.0]) > 1
    }

    pub(super) fn launches(&self) -> usize {
        self.launches.load(Relaxed)
    }

    pub(super) fn live(&self) -> usize {
        self.live.lock().len()
    }
}
