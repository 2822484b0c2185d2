//! The headers that make the system's C++ compiler understand kernels.

macro_rules! header {
    ($name:literal) => {
        include_str!(concat!("../../../../kernels/include/cpu/", $name))
    };
}

/// The vendors' headers are empty, since the prelude comes first in any case.
pub(super) const HEADERS: &[(&str, &str)] = &[
    ("async_hip/prelude.h", header!("prelude.h")),
    ("async_hip/abi.h", header!("abi.h")),
    ("async_hip/atomics.h", header!("atomics.h")),
    ("async_hip/block.h", header!("block.h")),
    ("async_hip/entry.h", header!("entry.h")),
    ("async_hip/libc.h", header!("libc.h")),
    ("async_hip/numeric.h", header!("numeric.h")),
    ("assert.h", header!("assert.h")),
    ("cuda_runtime.h", ""),
    ("hip/hip_runtime.h", ""),
];
