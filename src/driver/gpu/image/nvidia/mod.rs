//! NVIDIA's module files.

mod attributes;
mod capability;
mod cubin;
mod ptx;
mod trailer;

pub(in crate::driver::gpu) use capability::ComputeCapability;
pub(super) use ptx::starts_like_ptx;
pub(in crate::driver::gpu) use trailer::mark_constants;

use super::{Format, Image, Refusal};

pub(super) fn read(device: ComputeCapability, bytes: &[u8]) -> Result<Image<'_>, Refusal> {
    match Format::of(bytes) {
        Format::Cubin => cubin::read(device, bytes).map(Image::Binary),
        Format::Ptx => ptx::read(device, bytes).map(Image::Ptx),
        other => Err(other.into()),
    }
}
