// Kernels in the manner of CUDA projects: 32-lane masks, and vector operators of their own.
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

inline __host__ __device__ float3 operator+(float3 a, float3 b) {
    return make_float3(a.x + b.x, a.y + b.y, a.z + b.z);
}
// Not what a built-in operator would do, so that the result shows which of them ran.
inline __device__ float3 operator*(const float3& a, const float3& b) {
    return make_float3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}
inline __device__ void operator+=(float3& a, float b) { a.x += b; }

__global__ void own_operators(const float3* in, float3* out) {
    float3 result = in[0] * in[1] + in[0];
    result += 100.0f;
    *out = result;
}

template <class Combine> __device__ __forceinline__ float across_block(float x, Combine combine) {
    static __shared__ float partial[32];
    for (int step = 16; step > 0; step >>= 1) {
        x = combine(x, __shfl_xor_sync(0xffffffff, x, step, 32));
    }
    __syncthreads();
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = x;
    __syncthreads();
    x = partial[0];
    for (unsigned i = 1; i < blockDim.x / 32; ++i) x = combine(x, partial[i]);
    return x;
}

constexpr int COLUMNS = 300;

__global__ void softmax(const float* __restrict__ in, float* __restrict__ out) {
    in += blockIdx.x * COLUMNS;
    out += blockIdx.x * COLUMNS;
    float peak = -INFINITY, sum = 0;
    for (int i = threadIdx.x; i < COLUMNS; i += blockDim.x) peak = fmaxf(peak, in[i]);
    peak = across_block(peak, [](float a, float b) { return max(a, b); });
    for (int i = threadIdx.x; i < COLUMNS; i += blockDim.x) sum += out[i] = __expf(in[i] - peak);
    sum = across_block(sum, [](float a, float b) { return a + b; });
    for (int i = threadIdx.x; i < COLUMNS; i += blockDim.x) out[i] /= sum + FLT_MIN;
}

struct Quantized {
    half scale;
    int8_t values[6];
};

__global__ void dequantize(const Quantized* in, float* out) {
    const Quantized& block = in[blockIdx.x];
    const float scale = block.scale;
    out[blockIdx.x * 6 + threadIdx.x] = scale * block.values[threadIdx.x];
}
