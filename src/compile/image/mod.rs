//! Reads precompiled modules, so that a driver never sees a damaged or foreign one.

mod amd;
mod compression;
mod elf;
mod format;
mod nvidia;
#[cfg(test)]
pub(crate) mod tests;
mod variables;

use std::borrow::Cow;

pub(crate) use amd::{ALIAS, TargetId, usage_in_ir};
pub(crate) use nvidia::{
    ComputeCapability, const_variables, mark_constants, usage_in_ptx, usage_in_ptx_given,
};
pub(crate) use variables::{Storage, is_compilers_constant, is_source_variable};

use self::format::Format;
use super::metadata::Usage;
use super::{Backend, Parameter};
use crate::error::{Error, Result};

/// Far beyond what any device takes. It bounds the buffer that a launch packs arguments into.
const MAX_ARGUMENT_BYTES: usize = 1 << 20;

/// What a precompiled module turned out to be.
#[derive(Debug)]
pub(crate) enum Image<'a> {
    Binary(Binary<'a>),
    /// PTX text, without a terminator. The driver turns it into a cubin, to be inspected in turn.
    Ptx(Cow<'a, str>),
}

/// A whole code object or cubin for the device.
#[derive(Debug)]
pub(crate) struct Binary<'a> {
    pub elf: Cow<'a, [u8]>,
    pub kernels: Vec<KernelEntry>,
    /// The symbols of the variables that the host may look up.
    pub globals: Vec<String>,
    pub usage: Usage,
    pub storage: Vec<Storage>,
    /// The variables that the driver has no name for, and that are therefore not in `storage`.
    pub unexported: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct KernelEntry {
    pub symbol: String,
    pub parameters: Vec<Parameter>,
    /// From `__launch_bounds__`, where the image tells it as well as the driver.
    pub max_threads: Option<u32>,
    /// Whether it can call `printf`. Read from cubins only.
    pub prints: bool,
}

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

impl Image<'_> {
    /// Lets it outlive the buffer that it was unpacked into.
    fn into_owned(self) -> Image<'static> {
        match self {
            Self::Binary(binary) => Image::Binary(Binary {
                elf: binary.elf.into_owned().into(),
                kernels: binary.kernels,
                globals: binary.globals,
                usage: binary.usage,
                storage: binary.storage,
                unexported: binary.unexported,
            }),
            Self::Ptx(text) => Image::Ptx(text.into_owned().into()),
        }
    }
}

/// What the bytes are instead of a module for the device, as a noun phrase.
struct Refusal(String);

impl Refusal {
    fn damaged(format: Format, flaw: impl std::fmt::Display) -> Self {
        Self(format!("{format} that is cut off or damaged ({flaw})"))
    }

    fn made_for(format: Format, architecture: impl std::fmt::Display) -> Self {
        Self(format!("{format} for {architecture}"))
    }

    fn inside(self, container: Format) -> Self {
        Self(format!("{container} with {}", self.0))
    }
}

impl From<Format> for Refusal {
    fn from(format: Format) -> Self {
        Self(format.to_string())
    }
}

impl KernelEntry {
    /// Fails unless the parameters follow one another in a buffer of a plausible size.
    fn new(symbol: &str, parameters: Vec<Parameter>) -> Result<Self, String> {
        if symbol.is_empty() || symbol.contains('\0') {
            return Err("a kernel has no usable name".to_owned());
        }
        let mut end = 0;
        for parameter in &parameters {
            let follows = parameter.offset >= end;
            end = parameter.offset.saturating_add(parameter.size);
            if !follows || end > MAX_ARGUMENT_BYTES {
                return Err(format!(
                    "the parameters of `{symbol}` overlap or are too large"
                ));
            }
        }
        Ok(Self {
            symbol: symbol.to_owned(),
            parameters,
            max_threads: None,
            prints: false,
        })
    }
}
