//! The headers that make the system's C++ compiler understand kernels.

use super::portable::{Headers, PORTABLE};

macro_rules! text {
    ($name:literal) => {
        include_str!(concat!("../../../kernels/include/cpu/", $name))
    };
}

macro_rules! own {
    ($name:literal) => {
        (concat!("async_hip/", $name), text!($name))
    };
}

/// A vendor's header that stands for one of ours. Sources include them inside `extern "C"` too.
macro_rules! alias {
    ($name:literal, $ours:literal) => {
        (
            $name,
            concat!(
                "#include <async_hip/hide_macros.h>\n",
                "extern \"C++\" {\n#include <async_hip/",
                $ours,
                ">\n}\n#include <async_hip/restore_macros.h>\n"
            ),
        )
    };
}

/// A vendor's header for something that the CPU cannot do.
macro_rules! refused {
    ($name:literal, $feature:literal) => {
        (
            $name,
            concat!("#error the CPU backend does not support ", $feature, "\n"),
        )
    };
}

pub(crate) const HEADERS: Headers = &{
    let mut all = [("", ""); CPU.len() + PORTABLE.len()];
    let (cpu, portable) = all.split_at_mut(CPU.len());
    cpu.copy_from_slice(CPU);
    portable.copy_from_slice(PORTABLE);
    all
};

/// Those whose contents the prelude has in any case are empty.
const CPU: Headers = &[
    own!("abi.h"),
    own!("atomic_builtins.h"),
    own!("atomics.h"),
    own!("bfloat16.h"),
    own!("block.h"),
    own!("entry.h"),
    own!("float16_format.h"),
    own!("float16_functions.h"),
    own!("float16_types.h"),
    own!("group_algorithms.h"),
    own!("groups.h"),
    own!("half.h"),
    own!("integers.h"),
    own!("libc.h"),
    own!("lockstep.h"),
    own!("memory.h"),
    own!("numeric.h"),
    own!("polling.h"),
    own!("position.h"),
    own!("prelude.h"),
    own!("rounding.h"),
    own!("runtime.h"),
    own!("special_functions.h"),
    own!("textures.h"),
    own!("traits.h"),
    own!("unsigned_casts.h"),
    own!("vectors.h"),
    own!("warp.h"),
    ("assert.h", text!("assert.h")),
    ("cuda.h", ""),
    alias!("cuda_runtime.h", "runtime.h"),
    ("cuda_runtime_api.h", ""),
    ("builtin_types.h", ""),
    ("device_atomic_functions.h", ""),
    ("device_functions.h", ""),
    ("device_launch_parameters.h", ""),
    ("math_functions.h", ""),
    ("vector_functions.h", ""),
    ("vector_types.h", ""),
    ("hip/device_functions.h", ""),
    alias!("hip/hip_runtime.h", "runtime.h"),
    ("hip/hip_common.h", ""),
    ("hip/hip_runtime_api.h", ""),
    ("hip/hip_vector_types.h", ""),
    ("hip/math_functions.h", ""),
    alias!("cuda_fp16.h", "half.h"),
    alias!("hip/hip_fp16.h", "half.h"),
    alias!("cuda_bf16.h", "bfloat16.h"),
    alias!("hip/hip_bf16.h", "bfloat16.h"),
    alias!("hip/hip_bfloat16.h", "bfloat16.h"),
    alias!("cooperative_groups.h", "groups.h"),
    alias!("cooperative_groups/reduce.h", "group_algorithms.h"),
    alias!("cooperative_groups/scan.h", "group_algorithms.h"),
    alias!("hip/hip_cooperative_groups.h", "group_algorithms.h"),
    refused!("mma.h", "wmma"),
    refused!("rocwmma/rocwmma.hpp", "wmma"),
    refused!("cuda_fp8.h", "8-bit floats"),
    refused!("hip/hip_fp8.h", "8-bit floats"),
    refused!("cuda_pipeline.h", "asynchronous copies"),
    refused!("cooperative_groups/memcpy_async.h", "memcpy_async"),
];
