//! A graph's arguments at one moment.

use std::sync::Arc;

use super::action::Action;
use super::downloads::Layout;
use super::wiring::Wiring;
use crate::runtime::KernelCode;

const CHUNK: usize = 64;

/// It holds its memory and modules, and owns none, so a replay in flight may keep it.
pub(super) struct Plan {
    pub actions: Actions,
    pub wiring: Arc<Wiring>,
    pub summary: Arc<Summary>,
}

/// What all plans with the same memory and the same kernels have in common.
pub(super) struct Summary {
    /// Each only once.
    pub kernels: Vec<Arc<KernelCode>>,
    pub downloads: Arc<Layout>,
}

/// A list whose copies share what is unchanged, so that copying it and finding changes are cheap.
#[derive(Clone)]
pub(super) struct Actions {
    chunks: Vec<Arc<Chunk>>,
    /// How many changes there have been.
    version: u64,
    /// The last version that gave a node another kernel.
    kernels_version: u64,
}

#[derive(Clone)]
struct Chunk {
    /// Each with the version that set it.
    actions: Vec<(u64, Arc<Action>)>,
    /// The newest of those.
    version: u64,
}

impl Actions {
    pub(super) fn new(actions: &[Arc<Action>]) -> Self {
        let chunk = |actions: &[Arc<Action>]| Chunk {
            actions: actions.iter().map(|action| (0, action.clone())).collect(),
            version: 0,
        };
        let chunks = actions.chunks(CHUNK).map(chunk).map(Arc::new).collect();
        Self {
            chunks,
            version: 0,
            kernels_version: 0,
        }
    }

    pub(super) fn version(&self) -> u64 {
        self.version
    }

    pub(super) fn get(&self, node: usize) -> &Action {
        &self.chunks[node / CHUNK].actions[node % CHUNK].1
    }

    pub(super) fn set(&mut self, node: usize, action: Arc<Action>) {
        self.version += 1;
        if self.get(node).kernel() != action.kernel() {
            self.kernels_version = self.version;
        }
        let chunk = Arc::make_mut(&mut self.chunks[node / CHUNK]);
        (chunk.actions[node % CHUNK], chunk.version) = ((self.version, action), self.version);
    }

    pub(super) fn has_same_kernels_as(&self, other: u64) -> bool {
        (self.kernels_version..=self.version).contains(&other)
    }

    /// The nodes that may be different in another version. For a later one, that is all of them.
    pub(super) fn may_differ_from(&self, other: u64) -> impl Iterator<Item = usize> {
        let differs = move |version: u64| version > other || other > self.version;
        let chunks = (0..).step_by(CHUNK).zip(&self.chunks);
        chunks
            .filter(move |(_, chunk)| differs(chunk.version))
            .flat_map(move |(first, chunk)| {
                let nodes = (first..).zip(&chunk.actions);
                nodes.filter_map(move |(node, (version, _))| differs(*version).then_some(node))
            })
    }
}
