// What every kernel source sees on the CPU backend.
//
// Each compilation reads this twice, so it includes no C++ library header: <cmath> alone would
// take longer than most kernels do.
#pragma once

#define __ASYNC_HIP_CPU__ 1

#if defined(__clang__) ? __clang_major__ < 14 : __GNUC__ < 11
#error the CPU backend needs g++ 11, clang++ 14 or a later one; set CXX to its path
#endif

// Kernels are built by way of assembly, and only these two processors' is understood.
#if !defined(__x86_64__) && !defined(__aarch64__)
#error the CPU backend compiles kernels only on x86-64 and AArch64
#endif

#include <float.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>

// The first pass recognises kernels and constants by the alignment of their sections. Unlike
// visibility or a section name, that also works on static functions and on templates.
#ifdef __ASYNC_HIP_MARK__
#define __global__ __attribute__((used, aligned(__ASYNC_HIP_MARK__)))
#define __constant__ __attribute__((aligned(__ASYNC_HIP_MARK__)))
#else
#define __global__ __attribute__((always_inline))
#define __constant__
#endif

// Tells the first pass which compiler this is (src/compile/cpu/needs.rs).
#if defined(__ASYNC_HIP_MARK__) && !defined(__clang__)
#define __ASYNC_HIP_NAME(version) __ASYNC_HIP_EXPANDED_NAME(version)
#define __ASYNC_HIP_EXPANDED_NAME(version) __async_hip_gcc_##version
extern "C" void __ASYNC_HIP_NAME(__GNUC__)() {}
#undef __ASYNC_HIP_NAME
#undef __ASYNC_HIP_EXPANDED_NAME
#endif

// Only g++ can copy an attribute from one function to another, which is how entry.h reports this.
// For clang++ see src/compile/cpu/bounds.rs.
#if defined(__ASYNC_HIP_MARK__) && defined(__clang__)
#define __launch_bounds__(...) \
    __attribute__((annotate("__async_hip_bounds", ::__async_hip::first_bound(__VA_ARGS__))))
#elif defined(__ASYNC_HIP_MARK__) || defined(__clang__)
#define __launch_bounds__(...)
#else
#define __launch_bounds__(...) \
    __attribute__((patchable_function_entry(::__async_hip::first_bound(__VA_ARGS__))))
#endif

// A block stays on one OS thread, and has it to itself.
#define __shared__ thread_local

#define __device__
#define __host__
#define __forceinline__ inline
// Empty, because library headers write `__attribute__((__noinline__))`.
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __managed__
#define __grid_constant__
#define __builtin_align__(bytes) __align__(bytes)
#define HIP_DYNAMIC_SHARED(Type, name) extern __shared__ Type name[];
#ifndef __clang__
#define __builtin_assume(...) ((void)0)
#endif

// Begins a built-in function. As a template, it gives way to a source's own version.
#define __ASYNC_HIP_BUILTIN template <int = 0> inline

// Begins a function whose calls are added after the compiler has looked for what is used.
#define __ASYNC_HIP_HOOK extern "C" __attribute__((used, no_sanitize_thread))

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#include "abi.h"
#include "traits.h"
#include "vectors.h"

#include "block.h"
#include "polling.h"

#include <assert.h>

#include "atomics.h"
#include "entry.h"
#include "integers.h"
#include "libc.h"
#include "memory.h"
#include "numeric.h"
#include "rounding.h"
#include "special_functions.h"
#include "textures.h"
#include "warp.h"

#ifdef __ASYNC_HIP_TRACED__
#include "lockstep.h"
#endif

#ifdef __ASYNC_HIP_CHECKS_CASTS__
#include "unsigned_casts.h"
#endif

// Last, so that the headers above use the compiler's own.
#include "atomic_builtins.h"
