//! Turns kernel source into module images, and reads such images. Nothing here needs a device.
//!
//! [`preprocess`] gathers a [`Source`] and its includes into a [`TranslationUnit`]. A [`Compiler`]
//! builds that with hiprtc or NVRTC ([`gpu`]) or the system's C++ compiler ([`cpu`]), unless the
//! [`cache`] has the result. [`image`] checks a GPU's module before a driver loads it.

pub(crate) mod cache;
mod compiler;
pub(crate) mod cpu;
#[cfg(test)]
pub(crate) mod damage;
mod gpu;
mod headers;
mod identity;
pub(crate) mod image;
pub(crate) mod metadata;
mod preprocess;
mod source;
mod target;

pub(crate) use cache::{CacheLocation, CacheSettings};
pub(crate) use compiler::Compiler;
#[cfg(test)]
pub(crate) use compiler::image_for;
pub(crate) use headers::portable::CHAIN_PREFIX;
pub(crate) use identity::{CompilerIdentity, FileStamp};
pub(crate) use metadata::{Parameter, ParameterKind, Usage};
pub(crate) use preprocess::{Compiled, Instance, TranslationUnit, tokens};
pub use source::Source;
pub use target::Backend;
pub(crate) use target::RuntimeInfo;
