//! Reads precompiled modules, so that a driver never sees a damaged or foreign one.

mod amd;
mod compression;
mod elf;
mod format;
mod nvidia;
#[cfg(test)]
pub(super) mod tests;

use std::borrow::Cow;

pub(super) use amd::TargetId;
pub(super) use nvidia::{ComputeCapability, mark_constants};

use self::format::Format;
use crate::driver::{Backend, GlobalAccess, Parameter};
use crate::error::{Error, Result};

/// Far beyond what any device takes. It bounds the buffer that a launch packs arguments into.
const MAX_ARGUMENT_BYTES: usize = 1 << 20;

/// What a precompiled module turned out to be.
#[derive(Debug)]
pub(super) enum Image<'a> {
    Binary(Binary<'a>),
    /// PTX text, without a terminator. The driver turns it into a cubin, to be inspected in turn.
    Ptx(Cow<'a, str>),
}

/// A whole code object or cubin for the device.
#[derive(Debug)]
pub(super) struct Binary<'a> {
    pub elf: Cow<'a, [u8]>,
    pub kernels: Vec<KernelEntry>,
    pub globals: Vec<GlobalEntry>,
}

#[derive(Debug)]
pub(super) struct KernelEntry {
    pub symbol: String,
    pub parameters: Vec<Parameter>,
    /// From `__launch_bounds__`, where the image tells it as well as the driver.
    pub max_threads: Option<u32>,
}

#[derive(Debug)]
pub(super) struct GlobalEntry {
    pub symbol: String,
    pub access: GlobalAccess,
}

/// Checks that `bytes` is whole and made for `architecture`, and lists what it holds.
pub(super) fn inspect<'a>(
    backend: Backend,
    architecture: &str,
    bytes: &'a [u8],
) -> Result<Image<'a>> {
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
    image.map_err(|Refusal(found)| {
        Error::invalid_module(format!(
            "found {found}; the device needs {needed} for {architecture}"
        ))
    })
}

impl Image<'_> {
    /// Lets it outlive the buffer that it was unpacked into.
    fn into_owned(self) -> Image<'static> {
        match self {
            Self::Binary(binary) => Image::Binary(Binary {
                elf: binary.elf.into_owned().into(),
                kernels: binary.kernels,
                globals: binary.globals,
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
        })
    }
}

/// Whether a data symbol is a variable that the source declares outside any function.
///
/// Compilers add strings, tables and descriptors under names that C++ reserves or cannot spell.
pub(super) fn is_source_variable(symbol: &str) -> bool {
    // The mangled prefixes are for statics in functions, virtual tables and initialisation guards.
    const PREFIXES: [&str; 4] = ["__", "_ZZ", "_ZT", "_ZG"];
    // NVRTC puts its headers' constants in a namespace whose name starts like this.
    let is_internal = symbol.strip_prefix("_ZN").is_some_and(|nested| {
        nested
            .trim_start_matches(|c: char| c.is_ascii_digit())
            .starts_with("_INTERNAL_")
    });
    !(symbol.is_empty()
        || is_internal
        // hiprtc adds one for each template instance that it is asked for.
        || symbol.contains("__amdgcn_name_expr_")
        || symbol.contains(['$', '.'])
        || PREFIXES.iter().any(|prefix| symbol.starts_with(prefix)))
}
