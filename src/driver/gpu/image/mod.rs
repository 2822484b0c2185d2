//! Reads precompiled modules, so that a driver never sees a damaged or foreign one.
use crate::driver::{Backend, GlobalAccess, Parameter};
use crate::error::Result;

/// What a precompiled module turned out to be.
pub(super) enum Image<'a> {
    Binary(Binary<'a>),
    /// PTX text, without a terminator. The driver turns it into a cubin, to be inspected in turn.
    Ptx(&'a str),
}

/// A whole code object or cubin for the device.
pub(super) struct Binary<'a> {
    pub elf: &'a [u8],
    pub kernels: Vec<KernelEntry>,
    pub globals: Vec<GlobalEntry>,
}

pub(super) struct KernelEntry {
    pub symbol: String,
    pub parameters: Vec<Parameter>,
}

pub(super) struct GlobalEntry {
    pub symbol: String,
    pub access: GlobalAccess,
}

/// Checks that `bytes` is whole and made for `architecture`, and lists what it holds.
pub(super) fn inspect<'a>(
    _backend: Backend,
    _architecture: &str,
    _bytes: &'a [u8],
) -> Result<Image<'a>> {
    unimplemented!()
}
