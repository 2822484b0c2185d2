//! Work that is described once and launched many times.

use super::{Direction, Geometry, Pattern, RawCopy, RawFunction};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RawGraph(pub usize);

/// What one node does. Its memory and module must be valid when it is given to the driver, and
/// whenever it runs. In between, an idle graph may hold a step whose memory has been freed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step<'a> {
    Launch {
        function: RawFunction,
        geometry: Geometry,
        /// Packed as for [`Driver::launch`](super::Driver::launch), and copied likewise.
        arguments: &'a [u8],
    },
    /// A host side is pinned. In a graph it is never between peers.
    Copy(RawCopy),
    Fill {
        address: usize,
        pattern: Pattern,
        count: usize,
    },
}

impl Step<'_> {
    /// Whether a kernel could do its work about as fast as the driver's own copy or fill.
    #[inline]
    pub(crate) fn is_small(&self) -> bool {
        match *self {
            Self::Launch { .. } => true,
            Self::Copy(copy) => {
                is_small_transfer(copy.bytes, copy.direction != Direction::WithinDevice)
            }
            Self::Fill { pattern, count, .. } => is_small_transfer(count * pattern.bytes(), false),
        }
    }
}

/// Such a copy or fill takes some tens of microseconds at most.
#[inline]
pub(crate) fn is_small_transfer(bytes: usize, leaves_device: bool) -> bool {
    bytes <= if leaves_device { 1 << 20 } else { 16 << 20 }
}

pub(crate) struct GraphNode<'a> {
    pub step: Step<'a>,
    /// The nodes that finish before this one starts: distinct, earlier indices.
    pub after: &'a [usize],
}

impl GraphNode<'_> {
    /// Calls `use_nodes` with nodes that run `steps` one after another.
    pub(crate) fn with_chain<'a, R>(
        steps: impl ExactSizeIterator<Item = Step<'a>>,
        use_nodes: impl FnOnce(&[GraphNode<'_>]) -> R,
    ) -> R {
        let indices = Vec::from_iter(0..steps.len());
        let nodes = steps.enumerate().map(|(index, step)| GraphNode {
            step,
            after: &indices[index.saturating_sub(1)..index],
        });
        use_nodes(&Vec::from_iter(nodes))
    }
}
