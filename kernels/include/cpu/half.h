// <cuda_fp16.h> and <hip/hip_fp16.h>.
#pragma once

#include "float16_format.h"

#define __ONE __half
#define __TWO __half2
#define __FORMAT __async_hip::Float16Format<10>
#define __NAMED(before, after) before##half##after

#include "float16_types.h"

#include "float16_functions.h"

#undef __ONE
#undef __TWO
#undef __FORMAT
#undef __NAMED

typedef __half half, __nv_half, nv_half;
typedef __half2 half2, __nv_half2, nv_half2;

__ASYNC_HIP_BUILTIN __half2 __half2half2(__half x) { return {x, x}; }

#define CUDART_ZERO_FP16 __half(0)
#define CUDART_ONE_FP16 __half(1)
#define CUDART_INF_FP16 __half(INFINITY)
#define CUDART_NAN_FP16 __half(NAN)
#define CUDART_MAX_NORMAL_FP16 __half(65504)
