//! Device memory that work will use at some later time.

use bytemuck::Pod;

use super::{DeviceSlice, Region};
use crate::device::Owner;
use crate::runtime::{Access, Mode, Request};

/// A region, and how some later work will use it.
///
/// Unlike a queued operation's hold, it counts as an owner of the memory. It may be kept for any
/// length of time, so no allocation may wait for that memory.
#[derive(Clone)]
pub(crate) struct Use {
    pub region: Region,
    pub mode: Mode,
    _owner: Option<Owner>,
}

impl Use {
    /// `region` is borrowed from something that owns its memory.
    pub(crate) fn new(region: &Region, mode: Mode) -> Self {
        Self {
            _owner: region.pool_allocation().map(Owner::join),
            region: region.clone(),
            mode,
        }
    }

    pub(crate) fn may_change(&self) -> bool {
        self.mode != Mode::Read
    }

    /// Empty regions are not tracked.
    pub(crate) fn access(&self) -> Option<Access<'_>> {
        (self.region.bytes() > 0).then(|| self.region.access(self.mode))
    }

    /// Orders `request` against other uses, and keeps the memory alive for it. It may overlap the
    /// request's other uses: arguments are checked against each other before they are kept.
    pub(crate) fn declare<'a>(&'a self, request: &mut Request<'a>) {
        if let Some(access) = self.access() {
            request.hold(self.region.hold());
            request.implicit(access);
        }
    }

    /// The region as the elements that it was made of.
    pub(crate) fn slice<T: Pod>(&mut self) -> &mut DeviceSlice<T> {
        DeviceSlice::of_mut(&mut self.region)
    }
}
