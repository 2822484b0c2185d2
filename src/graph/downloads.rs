//! What a replay brings to the host.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::handle::{DownloadNode, GraphId};
use crate::backend::{ALLOCATION_ALIGN, Backend};
use crate::device::{Device, Owner};
use crate::error::{Error, Result};
use crate::memory::PinnedBuffer;

/// Where each download lies in a replay's *landing*, the one block of pinned memory for them all.
pub(super) struct Layout {
    /// By node. Empty downloads have none.
    places: BTreeMap<usize, Range<usize>>,
    bytes: usize,
}

impl Layout {
    /// Takes each node with its size.
    pub(super) fn new(downloads: impl Iterator<Item = (usize, usize)>) -> Self {
        let mut bytes = 0_usize;
        let places = downloads.map(|(node, size)| {
            let start = bytes.next_multiple_of(ALLOCATION_ALIGN);
            bytes = start + size;
            (node, start..bytes)
        });
        Self {
            places: places.collect(),
            bytes,
        }
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = usize> {
        self.places.keys().copied()
    }

    pub(super) fn offset(&self, node: usize) -> Option<usize> {
        Some(self.places.get(&node)?.start)
    }

    /// Claims a landing, if one is needed. Its memory may come later.
    pub(super) fn allocate(&self, device: &Device) -> Result<Option<Owner>> {
        (self.bytes > 0)
            .then(|| device.0.pinned_memory.allocate(self.bytes))
            .transpose()
    }
}

/// The value of a replay: what its [downloads](super::GraphBuilder::download) brought to the host.
///
/// Each replay has memory of its own, which is reused once this and all buffers taken from it are
/// dropped. See [`GraphBuilder::download`](super::GraphBuilder::download) for an example.
pub struct Downloads {
    graph: GraphId,
    backend: Backend,
    layout: Arc<Layout>,
    landing: Option<Owner>,
    taken: SmallVec<[usize; 4]>,
}

impl Downloads {
    /// # Safety
    ///
    /// `landing` was claimed for `layout`, which is `graph`'s. Users get the value only once every
    /// download has been written, and the device is done.
    pub(super) unsafe fn new(
        graph: GraphId,
        backend: Backend,
        layout: Arc<Layout>,
        landing: Option<Owner>,
    ) -> Self {
        Self {
            graph,
            backend,
            layout,
            landing,
            taken: SmallVec::new(),
        }
    }

    /// Takes the elements that `node` downloaded, without copying them.
    ///
    /// See [`GraphBuilder::download`](super::GraphBuilder::download) for an example.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidNode`] if the node is another graph's, or was taken before.
    pub fn take<T: Pod>(&mut self, node: &DownloadNode<T>) -> Result<PinnedBuffer<T>> {
        let node = self.graph.index_of(node)?;
        let Err(at) = self.taken.binary_search(&node) else {
            let reason = "its download has been taken already".to_owned();
            return Err(Error::InvalidNode { reason });
        };
        self.taken.insert(at, node);
        let place = self.layout.places.get(&node).cloned().unwrap_or_default();
        let owner = self.landing.clone().filter(|_| !place.is_empty());
        let len = place.len() / size_of::<T>();
        // SAFETY: the place is aligned, has been written, and is handed out only this once.
        Ok(unsafe { PinnedBuffer::at(owner, place.start, len, self.backend) })
    }
}

impl fmt::Debug for Downloads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Downloads")
            .field("bytes", &self.layout.bytes)
            .finish_non_exhaustive()
    }
}
