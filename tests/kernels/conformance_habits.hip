// What sources do because their own toolchain let them.
#define T float
#define V 3
#define Same 1
#define Group 2

#include <cooperative_groups.h>
#include <cuComplex.h>
#include <cuda/std/limits>
#include <cuda_bf16.h>
#include <hip/hip_complex.h>
#include <hip/hip_math_constants.h>
#include <hip/hip_runtime.h>
#include <iostream>
#include <vector>

#if __has_include(<cuda/std/limits>)
#error a substitute passed for the real header
#endif

// Each backend has `long` for one of these, or `long long` for the other.
typedef long int64_t;
typedef unsigned long long uint64_t;
using int8_t = char;

__global__ void own_typedefs(const int64_t* in, uint64_t* out) {
    out[0] = uint64_t(in[0]) >> 1;
    out[1] = in[0] >> 1;
    out[2] = int8_t(in[0]);
}

#if __CUDA_ARCH__ < 700
// Wrong, so that the result shows whether it was used.
__device__ __half atomicAdd(__half*, __half value) { return value; }
#endif

__device__ __half __hmax_nan(__half a, __half b) { return __hisnan(b) || a < b ? b : a; }

#if __CUDA_ARCH__ >= 530
__global__ void under_a_version_test(const T* in, T* out) {
    __shared__ alignas(16) __half sums[2];
    sums[0] = __float2half(in[0]);
    atomicAdd(sums, __hmax_nan(__float2half(in[1]), __float2half(V)));
    out[0] = __half2float(sums[0]);
    out[1] = reinterpret_cast<uintptr_t>(sums) % 16;
}
#endif

template <class Number, std::enable_if_t<std::is_floating_point<Number>::value, int> = 0>
__device__ Number at_most_pi(Number x) {
    return std::min(x, HIP_PI_F);
}

__global__ void library_names(const T* in, T* out) {
    out[0] = at_most_pi(in[1]);
    out[1] = cuda::std::numeric_limits<short>::max();
    const cuComplex a = make_cuComplex(in[0], in[1]), b = make_hipFloatComplex(1, -2);
    const cuComplex product = cuCmulf(a, b), quotient = hipCdivf(a, b);
    out[2] = cuCrealf(product);
    out[3] = cuCimagf(product);
    out[4] = quotient.x;
    out[5] = quotient.y;
    out[6] = cuCabs(cuComplexFloatToDouble(a));
}

__global__ void hip_bits(const unsigned* in, unsigned* out) {
    const unsigned word = in[threadIdx.x];
    uint2 pair = make_uint2(word, 0);
    const uint2 before = pair++;
    out += 4 * threadIdx.x;
    out[0] = __popcll(__lanemask_lt());
    out[1] = __bitextract_u32(word, 4, 8);
    out[2] = __bitinsert_u32(word, threadIdx.x, 8, 4);
    out[3] = (++pair).x - before.x;
}

template <class Item> static __device__ void reverse(const Item* in, Item* out) {
    extern __shared__ int order[];
    order[threadIdx.x] = blockDim.x - 1 - threadIdx.x;
    __syncthreads();
    out[order[(threadIdx.x + 1) % blockDim.x]] = in[(threadIdx.x + 1) % blockDim.x];
}

__global__ void shared_in_a_template(const unsigned* in, unsigned* out) { reverse(in, out); }
