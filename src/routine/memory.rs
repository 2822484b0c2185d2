//! Gives a closure its slices: the device's memory itself, or copies of it.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::slice;

use super::closure::Body;
use crate::backend::ALLOCATION_ALIGN;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::kernel::{Lender, Loan};
use crate::memory::{Region, Use};
use crate::runtime::{BlockingStream, Mode};

pub(super) struct Slice {
    region: Region,
    mode: Mode,
}

impl Slice {
    pub(super) fn of(used: &Use) -> Self {
        Self {
            region: used.region.clone(),
            mode: used.mode,
        }
    }

    fn is_mutable(&self) -> bool {
        self.mode != Mode::Read
    }

    /// A closure is safe code, so it gets zeros in place of what such a slice held.
    fn is_write_only(&self) -> bool {
        self.mode == Mode::Overwrite
    }
}

/// # Safety
///
/// The slices are in the host's memory. Until this returns nothing else changes any of them, or
/// reads a mutable one, and that includes the other slices.
pub(super) unsafe fn run_in_place(body: Body, slices: &[Slice]) -> Result<()> {
    let loans = slices.iter().map(|used| {
        let region = &used.region;
        let start = match region.bytes() {
            // An empty buffer's address is null.
            0 => NonNull::dangling().as_ptr(),
            _ => ptr::with_exposed_provenance_mut::<u8>(region.address()),
        };
        // SAFETY: the region keeps its bytes alive. They are initialised: a call that reads unwritten
        // ones is poisoned, and write-only ones are zeroed here. The caller rules out aliasing.
        unsafe {
            if used.is_write_only() {
                start.write_bytes(0, region.bytes());
            }
            if used.is_mutable() {
                Loan::Exclusive(slice::from_raw_parts_mut(start, region.bytes()))
            } else {
                Loan::Shared(slice::from_raw_parts(start, region.bytes()))
            }
        }
    });
    body(Lender::new(loans.collect()))
}

/// # Safety
///
/// `stream` is that of a host step on `device`, where the slices are. Until this returns nothing else
/// changes any of them, or reads a mutable one, and that includes the other slices.
pub(super) unsafe fn run_on_copies(
    body: Body,
    slices: &[Slice],
    device: &Device,
    stream: &BlockingStream,
) -> Result<()> {
    let mut copies = Vec::with_capacity(slices.len());
    // The mutable ones too: the closure may read them, or write only a part.
    for slice in slices {
        let mut copy = HostCopy::zeroed(slice.region.bytes())?;
        if !slice.is_write_only() {
            // SAFETY: the caller's promise.
            unsafe { device.download_in_step(stream, &slice.region, copy.bytes()) }?;
        }
        copies.push(copy);
    }

    let loans = slices.iter().zip(&mut copies).map(|(slice, copy)| {
        if slice.is_mutable() {
            Loan::Exclusive(copy.bytes())
        } else {
            Loan::Shared(copy.bytes())
        }
    });
    body(Lender::new(loans.collect()))?;

    for (slice, copy) in slices.iter().zip(&mut copies) {
        if slice.is_mutable() {
            // SAFETY: the caller's promise.
            unsafe { device.upload_in_step(stream, &slice.region, copy.bytes()) }?;
        }
    }
    Ok(())
}

/// Bytes that are aligned for any element.
struct HostCopy {
    /// Padded rather than allocated with an alignment, which would touch every page to zero it.
    padded: Vec<u8>,
    range: Range<usize>,
}

impl HostCopy {
    fn zeroed(bytes: usize) -> Result<Self> {
        let refused = |()| Error::OutOfMemory {
            memory: "host",
            requested: bytes,
            reason: "the system refused".to_owned(),
            unsent: Default::default(),
        };
        let padded = bytemuck::try_zeroed_vec::<u8>(bytes + ALLOCATION_ALIGN).map_err(refused)?;
        let start = padded.as_ptr().addr().wrapping_neg() % ALLOCATION_ALIGN;
        let range = start..start + bytes;
        Ok(Self { padded, range })
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut self.padded[self.range.clone()]
    }
}
