//! NVIDIA's module files.

mod attributes;
mod capability;
mod cubin;
mod debug_info;
mod fatbin;
mod ptx;
mod ptx_usage;
mod sass;
mod trailer;

use std::borrow::Cow;

pub(crate) use capability::ComputeCapability;
pub(crate) use debug_info::const_variables;
pub(crate) use ptx_usage::{usage as usage_in_ptx, usage_given as usage_in_ptx_given};
pub(crate) use trailer::mark_constants;

use super::{Format, Image, Refusal};

pub(super) fn read(device: ComputeCapability, bytes: &[u8]) -> Result<Image<'_>, Refusal> {
    let Format::Fatbin = Format::of(bytes) else {
        return read_code(device, bytes);
    };
    let (code, origin) = fatbin::entry_for(device, bytes)?;
    let image = match code {
        Cow::Borrowed(entry) => read_code(device, entry),
        Cow::Owned(entry) => read_code(device, &entry).map(Image::into_owned),
    };
    let mut image = image.map_err(|refusal| refusal.inside(Format::Fatbin))?;
    if let Image::Binary(binary) = &mut image
        && !binary.usage.variables.is_empty()
        && let Some(Ok(origin)) = origin.map(|entry| entry.contents())
        && let Ok(text) = ptx::read(device, &origin)
    {
        binary.usage.refine(&usage_in_ptx(&text));
    }
    Ok(image)
}

fn read_code(device: ComputeCapability, bytes: &[u8]) -> Result<Image<'_>, Refusal> {
    match Format::of(bytes) {
        Format::Cubin => cubin::read(device, bytes).map(Image::Binary),
        Format::Ptx => ptx::read(device, bytes).map(Image::Ptx),
        other => Err(other.into()),
    }
}
