//! hiprtc and NVRTC.

mod api;
mod comgr;
mod hiprtc;
mod neighbour;
mod nvrtc;
mod program;
#[cfg(test)]
mod tests;

use crate::driver::{Backend, Source};
use crate::error::Result;
use crate::os::DriverCall;

/// Compiles `source` to a code object or a cubin for `architecture`. Needs no device.
///
/// An NVRTC that is older than the device gives PTX with a terminator instead.
pub(super) fn compile(backend: Backend, architecture: &str, source: &Source) -> Result<Vec<u8>> {
    let _call = DriverCall::begin()?;
    match backend {
        Backend::Hip => hiprtc::compile(architecture, source),
        Backend::Cuda => nvrtc::compile(architecture, source),
        Backend::Cpu => unreachable!("the CPU backend has its own compiler"),
    }
}
