//! Work that is described once and launched many times.

use super::{Geometry, Pattern, RawCopy, RawFunction};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RawGraph(pub usize);

/// What one node does. Its memory and module must be valid when it is given to the driver, and
/// whenever it runs. In between, an idle graph may hold a step whose memory has been freed.
#[derive(Clone, Copy)]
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

pub(crate) struct GraphNode<'a> {
    pub step: Step<'a>,
    /// The nodes that finish before this one starts: distinct, earlier indices.
    pub after: &'a [usize],
}
