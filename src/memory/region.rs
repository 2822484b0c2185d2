//! Untyped ranges of device memory.

use std::ops::Range;
use std::sync::Arc;

use crate::device::Claim;
use crate::driver::ALLOCATION_ALIGN;
use crate::error::{Error, Result};
use crate::queue::{Access, Engine, Hold, Mode, Need, Request, Tracker};

/// Device memory that is tracked as one, and lives as long as any region or operation has it.
pub(crate) struct Allocation {
    engine: Arc<Engine>,
    tracker: Tracker,
    backing: Backing,
}

pub(crate) enum Backing {
    Empty,
    Pool(Arc<Claim>),
    /// All of a module's globals. Offsets are addresses.
    Module {
        _module: Hold,
    },
}

impl Allocation {
    /// The region that covers a new allocation.
    pub(crate) fn whole(engine: Arc<Engine>, backing: Backing, bytes: usize) -> Region {
        let tracker = Tracker::new(bytes);
        Region {
            allocation: Arc::new(Self {
                engine,
                tracker,
                backing,
            }),
            range: 0..bytes,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Region {
    allocation: Arc<Allocation>,
    range: Range<usize>,
}

impl Region {
    #[inline]
    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.allocation.engine
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.range.len()
    }

    /// For a new buffer, valid only once the operation that fills it is submitted.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        let base = match &self.allocation.backing {
            Backing::Pool(claim) => claim.address(),
            Backing::Empty | Backing::Module { .. } => 0,
        };
        base + self.range.start
    }

    /// The part at `range`, which counts bytes from this region's start.
    pub(crate) fn part(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.bytes());
        Self {
            allocation: self.allocation.clone(),
            range: self.range.start + range.start..self.range.start + range.end,
        }
    }

    #[inline]
    pub(crate) fn access(&self, mode: Mode) -> Access<'_> {
        Access {
            tracker: &self.allocation.tracker,
            range: self.range.clone(),
            mode,
        }
    }

    /// Orders `request` against other uses of this region, and keeps the memory alive for it.
    #[inline]
    pub(crate) fn declare<'a>(&'a self, mode: Mode, request: &mut Request<'a>) -> Result<()> {
        if self.range.is_empty() {
            return Ok(());
        }
        request.hold(self.allocation.clone());
        request.argument(self.access(mode))
    }

    /// Makes `request`, the first on a new allocation, wait until the memory has come.
    pub(crate) fn await_arrival<'a>(&'a self, request: &mut Request<'a>) {
        if let Backing::Pool(claim) = &self.allocation.backing
            && let Some(arrival) = claim.arrival()
        {
            request.after(arrival, Need::Success);
        }
    }
}

/// The size of `len` elements, if a buffer can hold them.
pub(crate) fn byte_len<T>(len: usize) -> Result<usize> {
    const {
        assert!(size_of::<T>() > 0, "elements cannot be zero-sized");
        assert!(
            align_of::<T>() <= ALLOCATION_ALIGN,
            "elements are aligned to 256 bytes at most"
        );
    }
    len.checked_mul(size_of::<T>())
        .filter(|&bytes| isize::try_from(bytes).is_ok())
        .ok_or(Error::SizeOverflow {
            len,
            element_size: size_of::<T>(),
        })
}
