//! Keeps the compilers that the process has chosen.

use std::sync::OnceLock;

use crate::compile::RuntimeInfo;
use crate::error::{Error, Result};
use crate::sys::library::{Findings, LibraryReport};

/// How a search for a compiler ended.
pub(super) struct Choice<T> {
    pub compiler: Result<T>,
    pub libraries: Vec<LibraryReport>,
}

impl<T> Choice<T> {
    pub(super) fn get(&self) -> Result<&T> {
        self.compiler.as_ref().map_err(Error::clone)
    }

    pub(super) fn report(&self) -> Choice<()> {
        Choice {
            compiler: self.get().map(drop),
            libraries: self.libraries.clone(),
        }
    }
}

/// One choice for this process's devices, which must suit their runtime, and one for other
/// machines. Both are usually the same library, since a search starts with the libraries that are
/// already loaded.
pub(super) struct Choices<T> {
    for_devices: OnceLock<Choice<T>>,
    for_elsewhere: OnceLock<Choice<T>>,
    search: fn(Option<RuntimeInfo>) -> Choice<T>,
}

impl<T> Choices<T> {
    pub(super) const fn new(search: fn(Option<RuntimeInfo>) -> Choice<T>) -> Self {
        Self {
            for_devices: OnceLock::new(),
            for_elsewhere: OnceLock::new(),
            search,
        }
    }

    pub(super) fn suiting(&self, runtime: Option<RuntimeInfo>) -> &Choice<T> {
        let slot = match runtime {
            Some(_) => &self.for_devices,
            None => &self.for_elsewhere,
        };
        slot.get_or_init(|| (self.search)(runtime))
    }
}

pub(super) fn missing(compiler: &'static str, findings: &Findings, advice: &'static str) -> Error {
    Error::CompilerMissing {
        compiler,
        tried: findings.tried(),
        advice,
    }
}
