//! The headers that make hiprtc and NVRTC understand the same source.

use super::api::Vendor;

/// Precedes every source.
pub(super) const PRELUDE: &str = include_str!("../../../../kernels/include/gpu/prelude.h");

const RUNTIME: &str = include_str!("../../../../kernels/include/gpu/runtime.h");

/// What can be included, by name.
pub(super) fn headers(_vendor: Vendor) -> Vec<(&'static str, &'static str)> {
    vec![("hip/hip_runtime.h", RUNTIME), ("cuda_runtime.h", RUNTIME)]
}
