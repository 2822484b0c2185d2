//! The headers of `kernels/include`, which are embedded in the library.

pub(super) mod cpu;
pub(super) mod gpu;
pub(super) mod portable;

use super::Backend;
use portable::PORTABLE;

/// The name and text of each header that a source for `backend` can include.
pub(super) fn embedded(backend: Backend) -> Vec<(&'static str, &'static str)> {
    match backend {
        Backend::Cpu => cpu::HEADERS.to_vec(),
        Backend::Hip => [gpu::COMMON, gpu::AMD, gpu::PUBLIC, PORTABLE].concat(),
        Backend::Cuda => [gpu::COMMON, gpu::NVIDIA, gpu::PUBLIC, PORTABLE].concat(),
    }
}
