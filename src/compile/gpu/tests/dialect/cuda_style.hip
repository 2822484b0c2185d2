// What CUDA projects write, with the helpers that they define for themselves.
#define T float
#define N 128
#define FULL_MASK 0xffffffff
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <math_constants.h>
#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstdio>
#include <limits>
#include <type_traits>

namespace cg = cooperative_groups;
using namespace std;

typedef unsigned int uint;
typedef unsigned char uint8_t;
typedef unsigned long long uint64_t;

inline __host__ __device__ float3 make_float3(float s) { return make_float3(s, s, s); }
inline __host__ __device__ float3 make_float3(float4 a) { return make_float3(a.x, a.y, a.z); }
inline __host__ __device__ float3 operator-(float3 &a) { return make_float3(-a.x, -a.y, -a.z); }
inline __host__ __device__ float3 operator*(float3 a, float b) { return {a.x * b, a.y * b, a.z * b}; }
inline __host__ __device__ float3 operator*(float b, float3 a) { return a * b; }
inline __host__ __device__ void operator+=(float3 &a, float3 b) { a.x += b.x, a.y += b.y, a.z += b.z; }
inline __host__ __device__ void operator*=(float3 &a, float b) { a = a * b; }
inline __host__ __device__ float3 fminf(float3 a, float3 b) { return a.x < b.x ? a : b; }
inline __host__ __device__ int2 min(int2 a, int2 b) { return make_int2(min(a.x, b.x), min(a.y, b.y)); }
inline __device__ int max(int a, int b) { return a > b ? a : b; }
inline __host__ __device__ float clamp(float f, float a, float b) { return fmaxf(a, fminf(f, b)); }
inline __host__ __device__ float lerp(float a, float b, float t) { return a + t * (b - a); }

__device__ float atomicMax(float *address, float value) {
    return __int_as_float(atomicMax((int *)address, __float_as_int(value)));
}
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ < 600
__device__ double atomicAdd(double *address, double value) {
    return atomicCAS((unsigned long long *)address, 0, __double_as_longlong(value));
}
#endif
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ < 800
__device__ void atomicAdd(__nv_bfloat16 *address, __nv_bfloat16 value) { *address += value; }
#endif

struct __align__(16) Body { float3 place; float mass; };

extern "C" __global__ void bodies(const float4 *in, Body *out, float *peak, double *sum, float3 pull) {
    __shared__ float4 tile[N];
    uint3 thread = threadIdx;
    dim3 block = blockIdx, again = thread;
    float4 zero = {0}, none = {}, also = {0.0f}, listed = {1, 2.f, 3.0};
    float2 pairs[2] = {{1, 2}, {3, 4}};
    tile[thread.x] = block.x < again.y ? in[thread.x] : make_float4(0, 0, 0, 0);
    __syncthreads();
    float3 force = make_float3(0.0f), place = make_float3(tile[1]);
    force += 2 * place * 0.5;
    force *= 3;
    force = fminf(-force, pull);
    auto [x, y] = Body{force, zero.x + none.y + also.z + listed.w + pairs[1].y};
    out[thread.x] = {x, clamp(lerp(y, 1, CUDART_PI_F), 0.f, CUDART_INF_F)};
    atomicMax(peak, force.x);
    atomicAdd(sum, force.y);
    atomicAdd(peak, min(make_int2(1, 2), make_int2(3, 4)).x);
}

template <class Element> struct alignas(16) Packed {
    static constexpr size_t size = sizeof(int4) / sizeof(Element);
    Packed() = default;
    __device__ explicit Packed(int4 bits) { memcpy(&payload, &bits, sizeof bits); }
    __device__ Element &operator[](int index) { return payload[index]; }
    Element payload[size];
};

template <class Element> __device__ void normalize(Element *__restrict__ out, const Element *in, int len) {
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
    Packed<Element> packed{__ldcs(reinterpret_cast<const int4 *>(in) + warp.thread_rank())};
    float sum = 0, most = -std::numeric_limits<float>::infinity();
    for (int k = 0; k < packed.size; k++) sum += (float)packed[k], most = std::max(most, (float)packed[k]);
    sum = cg::reduce(warp, sum, cg::plus<float>{}) + cg::reduce(warp, most, cg::greater<float>{});
    for (int offset = warpSize / 2; offset; offset /= 2) sum += __shfl_down_sync(FULL_MASK, sum, offset);
    Element scaled = (Element)(rsqrtf(sum / len + 1e-5f) * (float)__ldcs(in + warp.meta_group_rank()));
    if constexpr (std::is_same_v<Element, half>) scaled = __hfma(scaled, scaled, 1.0f);
    __stcs(out + threadIdx.x, __shfl_xor_sync(FULL_MASK, scaled, 1));
    __stcg(reinterpret_cast<int4 *>(out), make_int4(1, 2, 3, 4));
}

extern "C" __global__ void __launch_bounds__(N, 2) norms(float *a, half *b, nv_bfloat16 *c, int len) {
    normalize(a, a + len, len);
    normalize(b, b + len, len);
    normalize(c, c + len, len);
    atomicAdd((nv_bfloat162 *)c, __floats2bfloat162_rn(1, 2));
    atomicAdd((half2 *)b, make_half2(1.0f, 2.0f));
    atomicAdd(b, 1.0f);
    atomicAdd((float2 *)a, __half22float2(*(half2 *)b));
    a[0] += b[0];
}

struct Block {
    union {
        struct { half scale, least; } parts;
        half2 both;
    };
    uint8_t values[16];
};

extern "C" __global__ void quantized(const Block *blocks, const int *in, half *out, int64_t len) {
    __shared__ half2 cache[32];
    __shared__ half plain[32];
    const int64_t i = min(len - 1, blockIdx.x * blockDim.x + threadIdx.x);
    int dot = __dp4a(__vsubss4(in[i] & 0x0f0f0f0f, 0x08080808) + 0, __vcmpne4(in[0], 0), 0u);
    dot = __dp4a(in[i], in[1], dot);
    const float2 scales = __half22float2(blocks[i].both);
    half2 pair = {0.0f, 0.0f};
    pair += __half2half2(blocks[i].parts.scale) * make_half2(dot, scales.y);
    pair.x = pair.y > pair.x ? pair.y : __int2half_rn(dot);
    cache[threadIdx.x] = __hmax2(h2exp(pair), __shfl_xor_sync(FULL_MASK, pair, 16, 32));
    plain[threadIdx.x] = 0;
    __syncwarp();
    volatile half *shared = plain;
    shared[1] = __low2half(cache[1]);
    out[i] = scales.x * __high2float(cache[0]) + (float)plain[2] + (__hgt2_mask(pair, cache[2]) & 1);
    out[0] = std::min(len, 4L) + std::sqrt(2) + std::pow(scales.x, 2) + std::abs(scales.y) + pow(2, dot);
    assert(i >= 0 && "in range");
}

extern "C" __global__ void groups(int *out, unsigned short *flag, const __grid_constant__ Body body) {
    cg::coalesced_group active = cg::coalesced_threads();
    int first = active.thread_rank() == 0 ? atomicAdd_block(out, active.size()) : 0;
    auto tile = cg::tiled_partition<4>(cg::tiled_partition<16>(cg::this_thread_block()));
    auto odd = cg::binary_partition(tile, first & 1);
    out[cg::this_grid().thread_rank()] =
        active.shfl(first, 0) + cg::exclusive_scan(tile, first) + cg::reduce(odd, first, cg::less<int>()) +
        cg::labeled_partition(active, first).ballot(1) + tile.match_any(first) + cg::this_thread().size() +
        __popc(__ballot_sync(__activemask(), first)) + __reduce_add_sync(FULL_MASK, first) + __shfl(first, 0);
    while (atomicCAS(flag, (unsigned short)0, (unsigned short)1)) __nanosleep(100);
    out[0] = __ldcg(out + 1) + body.mass;
    printf("%d\n", std::isnan(body.mass));
}
