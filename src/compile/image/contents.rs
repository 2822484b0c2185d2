//! What a module image holds, whichever vendor it is for.

use std::borrow::Cow;

use super::Storage;
use crate::compile::{Parameter, Usage};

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

impl Image<'_> {
    /// Lets it outlive the buffer that it was unpacked into.
    pub(super) fn into_owned(self) -> Image<'static> {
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

impl KernelEntry {
    /// Fails unless the parameters follow one another in a buffer of a plausible size.
    pub(super) fn new(symbol: &str, parameters: Vec<Parameter>) -> Result<Self, String> {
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
