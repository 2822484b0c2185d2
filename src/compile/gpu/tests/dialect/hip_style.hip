// What HIP projects write.
#include <hip/hip_bfloat16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_math_constants.h>
#include <hip/hip_runtime.h>

using namespace cooperative_groups;

template <class T> __device__ T max(T a, T b, T c) { return max(a, max(b, c)); }

template <class T, std::enable_if_t<std::is_arithmetic<T>::value, int> = 0> __device__ T total(T value) {
    for (int step = warpSize / 2; step > 0; step >>= 1) value += __shfl_down(value, step);
    return __shfl(value, 0);
}

extern "C" __global__ void vectors(float4 *a, int2 *b, uchar4 *c, double3 *d, float scale) {
    const size_t i = hipBlockIdx_x * hipBlockDim_x + hipThreadIdx_x;
    a[i] = -(a[i] + a[0]) * scale / 2 - 1.0f + 2 * __ldg(a + 1);
    a[i] += a[1];
    a[i] *= 0.5;
    b[i] = (b[i] % b[0] & b[1]) ^ (~b[2] << b[3]);
    b[i]++;
    if (c[0] == c[1] || b[0] != b[1]) c[i] = c[i] + make_uchar4(1, 2, 3, 4);
    d[i] = d[i] * d[0] / HIP_PI;
}

extern "C" __global__ void warps(uint64_t *out, float *real, double *wide, half *small) {
    HIP_DYNAMIC_SHARED(float, spare)
    uint64_t voters = __ballot(real[threadIdx.x] > 0);
    spare[__lane_id()] = total(real[0]) + total(wide[0]) + __half2float(__shfl_xor(small[0], 1));
    thread_block_tile<16> tile = tiled_partition<16>(this_thread_block());
    tile.sync();
    out[0] = __popcll(voters & __lanemask_lt()) + __ffsll(voters) + __any(1) + __all(0) +
             tile.shfl_down(voters, 1) + __bitextract_u32(voters, 4, 8) + max(1u, 2u, tile.size());
    atomicAdd(out, 1);
    atomicSub(out, voters);
    atomicMax((size_t *)out, 7);
    atomicAdd((int64_t *)out, -1);
    atomicMin(real, spare[1]);
    atomicMax_system(wide, 2.0);
    atomicExch(wide, atomicCAS(real, 1.0f, 2.0f));
    unsafeAtomicAdd(real, 1.0f);
    if (!out[1]) abort();
}

extern "C" __global__ void brain(hip_bfloat16 *values, uint32_t len) {
    hip_bfloat16 sum(0.0f);
    for (uint i = 0; i < std::min(len, 8u); i++) sum += values[i] * values[0];
    values[0] = static_cast<hip_bfloat16>(sum * 2.0f + std::exp(float(-sum)) + (sum < values[1]));
}
