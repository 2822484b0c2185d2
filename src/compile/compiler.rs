//! One interface to the three compilers.

use super::{Backend, Compiled, CompilerIdentity, RuntimeInfo, TranslationUnit, cpu, gpu};
use crate::error::{Error, Result};
use crate::sys::library::LibraryReport;

/// A backend's compiler, which is looked for when it is first used.
#[derive(Clone, Copy)]
pub(crate) struct Compiler {
    pub(super) backend: Backend,
    runtime: Option<RuntimeInfo>,
}

impl Compiler {
    /// Without a `runtime`, it compiles for any machine, and ignores a runtime that is loaded.
    pub(crate) fn new(backend: Backend, runtime: Option<RuntimeInfo>) -> Self {
        Self { backend, runtime }
    }

    /// Slow.
    pub(crate) fn compile(self, architecture: &str, unit: &TranslationUnit) -> Result<Compiled> {
        match self.backend {
            Backend::Cpu => cpu::compile_for(architecture, unit),
            backend => gpu::compile(backend, self.runtime, architecture, unit),
        }
    }

    /// Slow, but compiles nothing. None if the compiler is missing, or has settings that we cannot
    /// account for.
    pub(crate) fn identity(self) -> Option<CompilerIdentity> {
        match self.backend {
            Backend::Cpu => cpu::identity(),
            backend => gpu::identity(backend, self.runtime),
        }
    }

    /// Slow. The libraries that the search for it has come across, and its error if none fits.
    pub(crate) fn inspect(self) -> (Vec<LibraryReport>, Option<Error>) {
        match self.backend {
            Backend::Cpu => (Vec::new(), None),
            backend => gpu::inspect(backend, self.runtime),
        }
    }
}

#[cfg(test)]
pub(crate) fn image_for(
    backend: Backend,
    architecture: &str,
    source: &super::Source,
) -> Result<Vec<u8>> {
    let unit = TranslationUnit::prepare(source, backend)?;
    Ok(Compiler::new(backend, None)
        .compile(architecture, &unit)?
        .image)
}
