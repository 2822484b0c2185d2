//! NVIDIA's module files.

mod attributes;
mod capability;
mod cubin;
mod fatbin;
mod ptx;
mod trailer;

use std::borrow::Cow;

pub(in crate::driver::gpu) use capability::ComputeCapability;
pub(super) use fatbin::MAGIC as FATBIN_MAGIC;
pub(super) use ptx::starts_like_ptx;
pub(in crate::driver::gpu) use trailer::mark_constants;

use super::{Format, Image, Refusal};

pub(super) fn read(device: ComputeCapability, bytes: &[u8]) -> Result<Image<'_>, Refusal> {
    let Format::Fatbin = Format::of(bytes) else {
        return read_code(device, bytes);
    };
    let image = match fatbin::entry_for(device, bytes)? {
        Cow::Borrowed(entry) => read_code(device, entry),
        Cow::Owned(entry) => read_code(device, &entry).map(Image::into_owned),
    };
    image.map_err(|refusal| refusal.inside(Format::Fatbin))
}

fn read_code(device: ComputeCapability, bytes: &[u8]) -> Result<Image<'_>, Refusal> {
    match Format::of(bytes) {
        Format::Cubin => cubin::read(device, bytes).map(Image::Binary),
        Format::Ptx => ptx::read(device, bytes).map(|text| Image::Ptx(text.into())),
        other => Err(other.into()),
    }
}
