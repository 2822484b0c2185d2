// <cuda_bf16.h> and <hip/hip_bf16.h>. Each vendor's name is the type on its hardware, so that
// symbols are mangled as its own compiler would, and an alias on the other's.
#pragma once

// CUDA's header does the same.
#include <async_hip/fp16.h>
#include <async_hip/half/bfloat16_bits.h>

#define _Word bfloat16
#ifdef __HIPCC_RTC__
#define _One __hip_bfloat16
#define _Two __hip_bfloat162
#else
#define _One __nv_bfloat16
#define _Two __nv_bfloat162
#endif

struct _One;
template <> struct __dialect::format<_One> : __dialect::bfloat16_bits {};

// A release of hiprtc that has the types built in leaves its header's guard defined.
#ifndef _HIP_INCLUDE_HIP_AMD_DETAIL_HIP_BF16_H_
#include <async_hip/half/types.h>
#endif

#ifndef __HIPCC_RTC__
#define __DIALECT_PTX "bf16"
#define __DIALECT_SINCE 900
#include <async_hip/nvidia/half_instructions.h>
#endif

#include <async_hip/half/conversions.h>
#include <async_hip/half/arithmetic.h>
#if !defined(_HIP_INCLUDE_HIP_AMD_DETAIL_HIP_BF16_H_) && !defined(__CUDA_NO_BFLOAT16_OPERATORS__)
#include <async_hip/half/operators.h>
#endif

typedef _One __nv_bfloat16, __hip_bfloat16, nv_bfloat16;
typedef _Two __nv_bfloat162, __hip_bfloat162, nv_bfloat162;
typedef __DIALECT_JOIN(_One, _raw, ) __nv_bfloat16_raw, __hip_bfloat16_raw;
typedef __DIALECT_JOIN(_Two, _raw, ) __nv_bfloat162_raw, __hip_bfloat162_raw;

#undef _Word
#undef _One
#undef _Two

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
#ifndef HIPRT_INF_BF16
#define HIPRT_ZERO_BF16 CUDART_ZERO_BF16
#define HIPRT_NEG_ZERO_BF16 CUDART_NEG_ZERO_BF16
#define HIPRT_ONE_BF16 CUDART_ONE_BF16
#define HIPRT_MIN_DENORM_BF16 CUDART_MIN_DENORM_BF16
#define HIPRT_MAX_NORMAL_BF16 CUDART_MAX_NORMAL_BF16
#define HIPRT_INF_BF16 CUDART_INF_BF16
#define HIPRT_NAN_BF16 CUDART_NAN_BF16
#endif
