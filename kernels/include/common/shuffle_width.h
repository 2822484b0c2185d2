// Refuses a shuffle that is wider than a warp, which would reach only some of the lanes it names.
#pragma once

#define __ASYNC_HIP_TOO_WIDE "a shuffle's width exceeds the lanes of a warp on this device; use warpSize"

namespace __async_hip {

// The library compares a source's constant widths with this (src/compile/preprocess/porting/warps.rs).
#ifdef __HIPCC_RTC__
enum : int { warp_lanes = __dialect::wavefront };
#else
enum : int { warp_lanes = 32 };
#endif

// Costs nothing where the width is a constant or `warpSize`, which is no constant to NVRTC.
static __device__ __forceinline__ int checked_width(int __width) {
    if (__width > warp_lanes && __width != warpSize) {
#if defined(__ASYNC_HIP_CPU__)
        trap(__ASYNC_HIP_TOO_WIDE, __FILE__, __LINE__);
#elif defined(__HIPCC_RTC__)
        // A message would make the kernel depend on host calls, which not every system has.
        __builtin_trap();
#else
        __assertfail(__ASYNC_HIP_TOO_WIDE, __FILE__, __LINE__, "shuffle", 1);
#endif
    }
    return __width;
}

}  // namespace __async_hip
