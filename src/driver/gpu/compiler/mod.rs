//! hiprtc and NVRTC.

mod api;
mod comgr;
mod constants;
mod headers;
mod hiprtc;
mod neighbour;
mod nvrtc;
mod program;
#[cfg(test)]
mod tests;

use std::thread;

use crate::driver::{Backend, Source};
use crate::error::{Error, Result};
use crate::os::DriverCall;

/// Both compilers recurse once for each term of an expression, and generated code overflows a Rust
/// thread's 2 MiB. Only the part that is used takes memory.
const STACK_BYTES: usize = 128 << 20;

/// Compiles `source` to a code object or a cubin for `architecture`. Needs no device.
///
/// An NVRTC that is older than the device gives PTX with a terminator instead.
pub(super) fn compile(backend: Backend, architecture: &str, source: &Source) -> Result<Vec<u8>> {
    let _call = DriverCall::begin()?;
    let run = || match backend {
        Backend::Hip => hiprtc::compile(architecture, source),
        Backend::Cuda => nvrtc::compile(architecture, source),
        Backend::Cpu => unreachable!("the CPU backend has its own compiler"),
    };
    thread::scope(|scope| {
        let builder = thread::Builder::new()
            .name("hip-compiler".to_owned())
            .stack_size(STACK_BYTES);
        let compiler = builder
            .spawn_scoped(scope, run)
            .map_err(|_| Error::ThreadLost)?;
        compiler.join().map_err(|_| Error::ThreadLost)?
    })
}
