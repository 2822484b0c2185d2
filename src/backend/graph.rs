//! Work that is described once and launched many times.

use super::{Geometry, Pattern, RawCopy, RawFunction};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RawGraph(pub usize);

/// What one node does. Its memory and module stay valid for as long as a graph holds the step.
#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    Launch {
        function: RawFunction,
        geometry: Geometry,
        /// Packed as for [`Driver::launch`](super::Driver::launch), and copied likewise.
        arguments: &'a [u8],
    },
    /// Never between peers. A host side is pinned.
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
