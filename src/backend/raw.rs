//! The plain values that a driver's calls take and return.

/// The alignment of every device and pinned allocation.
pub(crate) const ALLOCATION_ALIGN: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RawStream(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RawEvent(pub usize);

/// What a thread had current before [`Driver::bind`](super::Driver::bind). Only the driver reads it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PreviousBinding {
    pub context: usize,
    pub capture_mode: i32,
}

/// Which memories a copy's two addresses are in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    HostToDevice,
    DeviceToHost,
    WithinDevice,
    /// Between two devices of this backend, by index, after
    /// [`Driver::share_memory_with`](super::Driver::share_memory_with).
    Peer {
        from: usize,
        to: usize,
    },
}

/// A copy between two ranges that do not overlap. Host addresses have exposed provenance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RawCopy {
    pub direction: Direction,
    pub from: usize,
    pub to: usize,
    pub bytes: usize,
}

/// The value that a fill repeats. The destination is aligned to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pattern {
    U8(u8),
    U16(u16),
    U32(u32),
}

impl Pattern {
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::U8(_) => 1,
            Self::U16(_) => 2,
            Self::U32(_) => 4,
        }
    }
}

/// A launch shape within the device's and the kernel's limits, with no zero dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}
