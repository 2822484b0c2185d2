//! The headers that make hiprtc and NVRTC understand the same source.

use super::portable::Headers;

/// Precedes every source.
pub(crate) const PRELUDE: &str = include_str!("../../../kernels/include/gpu/prelude.h");

/// Follows the prelude if a source includes `tasks.h`, for the functions above that line.
pub(crate) const TASK_PRELUDE: &str = "#include <async_hip/task_indices.h>\n";

/// Stands in for `tasks.h` where no such prelude came first, since a macro hid the include.
pub(crate) const UNEXPECTED_TASKS: &str = "#error async_hip_unexpected_tasks";

/// Our files include each other as `async_hip/…`, so a user's header cannot take one's place.
macro_rules! files {
    ($($file:literal,)*) => {
        &[$((
            concat!("async_hip/", $file),
            include_str!(concat!("../../../kernels/include/gpu/", $file)),
        )),*]
    };
}

/// Sources include headers inside `extern "C"`, where a template would be an error.
macro_rules! aliases {
    ($($file:literal => [$($name:literal),* $(,)?],)*) => {
        &[$($(($name, concat!("extern \"C++\" {\n#include <async_hip/", $file, ">\n}\n")),)*)*]
    };
}

pub(super) const COMMON: Headers = files! {
    "atomics.h", "base.h", "bf16.h", "cuda_runtime.h", "fp16.h", "groups/block.h",
    "groups/collectives.h", "groups/tiles.h", "half/arithmetic.h", "half/bfloat16_bits.h",
    "half/conversions.h", "half/operators.h", "half/rounding.h", "half/types.h", "hip_bfloat16.h",
    "hip_runtime.h", "runtime.h", "std/array.h", "std/assert.h", "std/floats.h",
    "std/integers.h", "std/library.h", "std/limits.h", "std/math.h", "std/type_traits.h",
    "std/utility.h", "task_indices.h", "tasks/barriers.h", "tasks/launch_mark.h",
    "vector_operators.h",
};

pub(super) const AMD: Headers = files! {
    "amd/atomics.h", "amd/half_casts.h", "amd/intrinsics.h", "amd/keywords.h",
    "amd/reads_warp_size.h", "amd/rounding.h", "amd/shuffle_names.h", "amd/vector_names.h",
    "amd/vectors.h", "amd/warp.h",
};

pub(super) const NVIDIA: Headers = files! {
    "nvidia/half_instructions.h", "nvidia/intrinsics.h", "nvidia/warp.h",
};

/// The names that sources include.
pub(super) const PUBLIC: Headers = aliases! {
    "hip_runtime.h" => [
        "hip/hip_runtime.h", "hip/hip_runtime_api.h", "hip/hip_common.h", "hip/device_functions.h",
        "hip/math_functions.h", "hip/hip_vector_types.h",
    ],
    "cuda_runtime.h" => [
        "cuda_runtime.h", "cuda_runtime_api.h", "cuda.h", "device_launch_parameters.h",
        "device_functions.h", "device_atomic_functions.h", "math_functions.h", "builtin_types.h",
        "vector_types.h", "vector_functions.h",
    ],
    "fp16.h" => ["cuda_fp16.h", "hip/hip_fp16.h"],
    "bf16.h" => ["cuda_bf16.h", "hip/hip_bf16.h"],
    "hip_bfloat16.h" => ["hip/hip_bfloat16.h"],
    "groups/collectives.h" => [
        "cooperative_groups.h", "cooperative_groups/reduce.h", "cooperative_groups/scan.h",
        "hip/hip_cooperative_groups.h",
    ],
    "std/assert.h" => ["assert.h", "cassert"],
    "std/integers.h" => ["stddef.h", "cstddef", "stdint.h", "cstdint", "limits.h", "climits"],
    "std/floats.h" => ["float.h", "cfloat"],
    "std/math.h" => ["math.h", "cmath"],
    "std/library.h" => [
        "stdio.h", "cstdio", "stdlib.h", "cstdlib", "string.h", "cstring", "time.h", "ctime",
        "inttypes.h", "cinttypes", "stdbool.h", "new",
    ],
    "std/limits.h" => ["limits"],
    "std/type_traits.h" => ["type_traits"],
    "std/utility.h" => ["utility", "algorithm", "initializer_list"],
    "std/array.h" => ["array"],
};
