//! hiprtc and NVRTC.
use crate::driver::{Backend, Source};
use crate::error::Result;

/// Compiles `source` to a code object or a cubin for `architecture`. Needs no device.
pub(super) fn compile(_backend: Backend, _architecture: &str, _source: &Source) -> Result<Vec<u8>> {
    unimplemented!()
}
