// <hip/hip_runtime.h>. A source that includes it was written for warps of either width.
#pragma once

#include <async_hip/runtime.h>

#ifdef __HIPCC_RTC__
#define __DIALECT_KNOWS_WAVEFRONTS
#undef __activemask
#define __activemask() __builtin_amdgcn_ballot_w64(true)

// Undoes cuda_runtime.h.
#undef warpSize
#undef __shfl
#undef __shfl_up
#undef __shfl_down
#undef __shfl_xor
#undef __ballot
#undef __any
#undef __all
#endif
