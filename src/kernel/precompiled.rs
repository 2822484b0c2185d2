//! Compiling ahead of time, with no device.

use std::fmt;
use std::path::PathBuf;

use super::aliases;
use crate::backend::Backend;
use crate::compile::{Compiler, Source, TranslationUnit};
use crate::error::Result;

/// A module from [`Source::precompile_for`] or [`Device::precompile`](crate::Device::precompile),
/// and what it was made from. It converts into its bytes.
///
/// ```
/// use async_hip::{Backend, Source};
///
/// let source = Source::file("kernels/vector_add.hip");
/// let module = source.precompile_for(Backend::Cpu, std::env::consts::ARCH)?;
/// assert_eq!(module.inputs(), ["kernels/vector_add.hip"].map(std::path::PathBuf::from));
/// assert!(module.bytes().starts_with(b"\x7fELF"));
/// # Ok::<(), async_hip::Error>(())
/// ```
#[derive(Clone)]
pub struct Precompiled {
    bytes: Vec<u8>,
    inputs: Vec<PathBuf>,
}

impl Source {
    /// Compiles for a named architecture, **blocking the calling thread**. It needs the backend's
    /// compiler, but no device and no async runtime, so it suits a build script. It uses no cache.
    ///
    /// `architecture` is as in [`DeviceInfo`](crate::DeviceInfo): `gfx90a` or `gfx90a:xnack-`,
    /// `sm_90`, and for the CPU this machine's [`ARCH`](std::env::consts::ARCH). A module for the
    /// CPU suits only this version of the library.
    ///
    /// ```
    /// // build.rs
    /// use async_hip::{Backend, Source};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let out_dir = folder.path();
    /// let source = Source::file("kernels/vector_add.hip");
    /// let module = source.precompile_for(Backend::Cpu, std::env::consts::ARCH)?;
    /// std::fs::write(out_dir.join("vector_add.module"), module.bytes())?;
    /// for path in module.inputs() {
    ///     println!("cargo::rerun-if-changed={}", path.display());
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`Device::precompile`](crate::Device::precompile). An architecture that is malformed gives
    /// [`Error::InvalidSetting`](crate::Error::InvalidSetting), and one that the compiler does not
    /// know [`Error::DriverUnsupported`](crate::Error::DriverUnsupported).
    pub fn precompile_for(&self, backend: Backend, architecture: &str) -> Result<Precompiled> {
        let unit = TranslationUnit::prepare(self, backend)?;
        let bytes = aliases::attach(Compiler::new(backend, None).compile(architecture, &unit)?);
        Ok(Precompiled::new(bytes, unit))
    }
}

impl Precompiled {
    pub(super) fn new(bytes: Vec<u8>, unit: TranslationUnit) -> Self {
        let inputs = unit.inputs;
        Self { bytes, inputs }
    }

    /// What [`Device::load`](crate::Device::load) takes.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The source's file and the user's headers on disk, nested ones too: what a build script
    /// should watch. Where a macro names a header, the folders that are searched are listed as well.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }
}

impl AsRef<[u8]> for Precompiled {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl From<Precompiled> for Vec<u8> {
    fn from(module: Precompiled) -> Self {
        module.bytes
    }
}

impl fmt::Debug for Precompiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Precompiled")
            .field("len", &self.bytes.len())
            .field("inputs", &self.inputs)
            .finish()
    }
}
