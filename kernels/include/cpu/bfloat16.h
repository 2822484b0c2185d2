// <cuda_bf16.h>, <hip/hip_bf16.h> and <hip/hip_bfloat16.h>.
#pragma once

// CUDA's header brings half along, and sources rely on that.
#include "half.h"

#define __ONE __nv_bfloat16
#define __TWO __nv_bfloat162
#define __FORMAT __async_hip::Float16Format<7>
#define __NAMED(before, after) before##bfloat16##after

#include "float16_types.h"

#include "float16_functions.h"

#undef __ONE
#undef __TWO
#undef __FORMAT
#undef __NAMED

typedef __nv_bfloat16 nv_bfloat16, __hip_bfloat16, hip_bfloat16;
typedef __nv_bfloat162 nv_bfloat162, __hip_bfloat162;
typedef __nv_bfloat16_raw __hip_bfloat16_raw;
typedef __nv_bfloat162_raw __hip_bfloat162_raw;

__ASYNC_HIP_BUILTIN __nv_bfloat162 __bfloat162bfloat162(__nv_bfloat16 x) { return {x, x}; }

#define CUDART_ZERO_BF16 __nv_bfloat16(0)
#define CUDART_ONE_BF16 __nv_bfloat16(1)
#define CUDART_INF_BF16 __nv_bfloat16(INFINITY)
#define CUDART_NAN_BF16 __nv_bfloat16(NAN)
#define CUDART_MAX_NORMAL_BF16 __nv_bfloat16(0x1.fep127)
