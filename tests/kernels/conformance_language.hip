// Indices, shared memory, barriers, arguments and names.
#include <cuda.h>
#include <cuda_runtime.h>
#include <device_launch_parameters.h>
#include <hip/hip_runtime.h>

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>

#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>

static_assert(sizeof(std::uint64_t) == 8 && INT32_MAX == INT_MAX && FLT_MANT_DIG == 24, "");

__global__ void indices(const unsigned*, unsigned* out) {
    const unsigned block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    const unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    unsigned* row = out + 3 * (block * blockDim.x * blockDim.y * blockDim.z + thread);
    row[0] = hipBlockIdx_x + hipGridDim_x * (hipBlockIdx_y + hipGridDim_y * hipBlockIdx_z);
    row[1] = hipThreadIdx_x + hipBlockDim_x * (hipThreadIdx_y + hipBlockDim_y * hipThreadIdx_z);
    row[2] = warpSize * hipGridDim_z * hipBlockDim_z;
}

// Reverses each block of 64 three times, through three kinds of shared memory.
__global__ void shared_memory(const unsigned* __restrict__ in, unsigned* __restrict__ out) {
    static __shared__ unsigned first[64];
    volatile __shared__ unsigned second[64];
    extern __shared__ __align__(16) unsigned char bytes[];
    unsigned* third = reinterpret_cast<unsigned*>(bytes);
    const unsigned own = threadIdx.x, mirror = 63 - own;
    first[own] = in[blockIdx.x * 64 + own];
    __threadfence_block();
    __syncthreads();
    second[own] = first[mirror];
    __syncthreads();
    third[own] = second[mirror];
    __syncthreads();
    out[blockIdx.x * 64 + own] = third[mirror];
}

// Threads from `*staying` on return first.
__global__ void barrier_votes(const unsigned* staying, int* out) {
    if (threadIdx.x >= *staying) return;
    int* row = out + 5 * threadIdx.x;
    row[0] = __syncthreads_count(threadIdx.x % 3 == 0);
    row[1] = __syncthreads_or(threadIdx.x == 70) != 0;
    row[2] = __syncthreads_or(0) != 0;
    row[3] = __syncthreads_and(threadIdx.x != 70) != 0;
    row[4] = __syncthreads_and(2) != 0;
}

// The last block to finish adds up what the others wrote.
__device__ unsigned finished_blocks = 0;
__global__ void last_block_sums(const unsigned* in, volatile unsigned* out) {
    out[1 + blockIdx.x] = in[blockIdx.x];
    __threadfence();
    if (atomicInc(&finished_blocks, gridDim.x - 1) != gridDim.x - 1) return;
    __threadfence_system();
    unsigned sum = 0;
    for (unsigned block = 0; block < gridDim.x; ++block) sum += out[1 + block];
    out[0] = sum;
}

__constant__ unsigned weights[3] = {2, 3, 5};
__device__ __noinline__ unsigned weigh(unsigned x, int which) { return x * weights[which]; }

__global__ void __launch_bounds__(128, 2) bounded(const unsigned* in, unsigned* out) {
    unsigned sum = 0;
#pragma unroll
    for (int which = 0; which < 3; ++which) sum += weigh(in[threadIdx.x], which);
    out[threadIdx.x] = sum;
}

template <int threads>
__launch_bounds__(threads * 32) __global__ void bounded_instance(const unsigned*, unsigned* out) {
    *out = threads;
}
template __global__ void bounded_instance<3>(const unsigned*, unsigned*);

struct Padded {
    char tag;
    double scale;
    short offset;
};

__global__ void by_value(bool first, Padded padded, bool second, float4 vector, double* out) {
    const double values[] = {double(first),         double(padded.tag), padded.scale,
                             double(padded.offset), double(second),     vector.w};
    for (int i = 0; i < 6; ++i) out[i] = values[i];
}

namespace outer {
namespace inner {
__global__ void nested(const unsigned* in, unsigned* out) { *out = *in + 1; }
extern "C" __global__ void nested_plain(const unsigned* in, unsigned* out) { *out = *in + 2; }
}  // namespace inner
}  // namespace outer
