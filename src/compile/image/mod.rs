//! Reads precompiled modules, so that a driver never sees a damaged or foreign one.

mod amd;
mod compression;
mod contents;
mod elf;
mod format;
mod nvidia;
mod ptx_tokens;
mod refusal;
#[cfg(test)]
pub(crate) mod tests;
mod variables;

pub(crate) use amd::{ALIAS, TargetId, usage_in_ir};
pub(crate) use contents::{Binary, Image, KernelEntry};
pub(crate) use nvidia::{
    ComputeCapability, const_variables, mark_constants, usage_in_ptx, usage_in_ptx_given,
};
pub(crate) use variables::{Storage, is_compilers_constant, is_source_variable};

use self::format::Format;
use self::refusal::Refusal;
use super::Backend;
use super::metadata::Usage;
use crate::error::{Error, Result};

/// Checks that `bytes` is whole and made for `architecture`, and lists what it holds.
pub(crate) fn inspect<'a>(
    backend: Backend,
    architecture: &str,
    bytes: &'a [u8],
) -> Result<Image<'a>> {
    let (bytes, listed) = match Format::of(bytes) {
        // A list at the end of a container belongs to its last entry.
        Format::Bundle | Format::CompressedBundle | Format::Fatbin => (bytes, None),
        _ => Usage::detach(bytes)?,
    };
    let (image, needed) = match backend {
        Backend::Hip => (
            amd::read(&TargetId::of_device(architecture)?, bytes),
            "an AMD code object or offload bundle",
        ),
        Backend::Cuda => (
            nvidia::read(ComputeCapability::of_device(architecture)?, bytes),
            "a cubin, a fatbin or PTX",
        ),
        Backend::Cpu => unreachable!("the CPU backend reads its own modules"),
    };
    let mut image = image.map_err(|Refusal(found)| {
        Error::invalid_module(format!(
            "found {found}; the device needs {needed} for {architecture}"
        ))
    })?;
    if let (Image::Binary(binary), Some(listed)) = (&mut image, listed) {
        binary.usage.refine(&listed);
    }
    Ok(image)
}
