// Ways of writing that are common in the wild. This only has to compile and link.
#include <algorithm>
#include <cmath>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <cuda_bf16.h>
#include <limits>
#include <type_traits>

namespace cg = cooperative_groups;
using namespace std;

template <class T> struct alignas(16) Pack {
    T items[16 / sizeof(T)];
    Pack() = default;
    __device__ explicit Pack(int4 bits) { memcpy(items, &bits, sizeof bits); }
};

template <class T> struct DynamicShared {
    __device__ operator T*() {
        extern __shared__ int words[];
        return (T*)words;
    }
};

struct Scales {
    union {
        half step;
        half2 both;
    };
};
static_assert(is_trivially_copyable_v<Scales> && is_trivial_v<nv_bfloat162>);

struct Moments {
    float mean, spread, count;
};

// A source's own versions of what is built in.
__device__ double atomicAdd(double* address, double value) { return *address += value; }
static __device__ __forceinline__ int __dp4a(int a, int b, int sum) { return a * b + sum; }
inline __device__ float4 make_float4(float x) { return make_float4(x, x, x, x); }
inline __device__ float4 operator-(float4& a) { return make_float4(-a.x); }
inline __device__ float2 fminf(float2 a, float2 b) { return {fminf(a.x, b.x), fminf(a.y, b.y)}; }
inline __device__ int2 max(int2 a, int2 b) { return {max(a.x, b.x), max(a.y, b.y)}; }
template <class T> __device__ T clamp_between(T x, T low, T high) { return min(max(x, low), high); }

template <class T> __global__ static void generic(T* out, const T* __restrict__ in) {
    __shared__ T staged[32];
    volatile T* view = staged;
    T* area = DynamicShared<T>();
    const Pack<T> pack(__ldcs(reinterpret_cast<const int4*>(in)));
    T total = 0;
    total += pack.items[0] * T(0.5) + static_cast<T>(threadIdx.x);
    view[0] = total;
    total = view[1];
    area[0] = total > T(0) ? total : T(0.0f);
    total = clamp_between(__shfl_down_sync(~0u, total, 1), T(-1), T(1));
    __stcs(out, (T)(exp((float)total) + int(total) + (double)total));
    atomicAdd(out, total);
}
template __global__ void generic(float*, const float*);
template __global__ void generic(half*, const half*);
template __global__ void generic(nv_bfloat16*, const nv_bfloat16*);

__global__ void sixteen_bits(Scales* scales, float* out) {
    half2 pair = {0.0f, 0.0f};
    pair += scales->both * make_half2(1.0f, 2.0f);
    pair.x = out[0];
    pair.y -= 8;
    const half sum = pair.x + pair.y;
    out[0] = sum + out[1] * __half2float(scales->step) + fmaxf(sum, 0) + min(sum, sum);
    out[1] = __half2int_rn(__hmul(sum, 2.0f)) + __int2half_rn(3) + __hlt(sum, 0) + __hadd(1, 2);
    out[2] = nv_bfloat16(sum) + __float2bfloat16_rz(out[2]) + !sum + sqrtf(sum) + (sum == 0);
    atomicAdd(&scales->both, h2exp(__hmax2(pair, __float2half2_rn(0))));
    atomicCAS((unsigned short*)scales, __half_raw(sum).x, 0);
}

__global__ void mathematics(float* out, float4* vectors, uint count) {
    __device__ __shared__ float first[4];
    alignas(16) __shared__ float second[4];
    __shared__ float __align__(16) third[4];
    float4 vector = vectors[0];
    vectors[1] = -vector + make_float4(first[0] + second[0] + third[0]) * 2;
    vectors[2] = {0};
    const float x = out[0];
    out[0] = pow(x, 2) + std::abs(x) + abs(x) + rsqrt(x) + isnan(x) + std::isinf(x) + erf(x) +
             min(count, 1) + max(x, 0.0) + std::max(x, 0.f) + __expf(x) + __fdividef(x, 2) +
             numeric_limits<float>::lowest() + sqrt(count) + fmax(x, 0.0) + M_PI + clock() +
             __dp4a(1, 2, 3) + __vsubss4(count, 1) + __fadd_rd(x, 1) + normcdfinvf(x);
    atomicAdd(vectors, vector);
    atomicAdd((float2*)vectors, make_float2(1, 2));
    atomicAdd((double*)out, 1.0);
    free(malloc(count));
    if (x < 0) abort();
}

template <unsigned size> __device__ int first_of(cg::thread_block_tile<size> tile, int x) {
    return tile.shfl(x, 0);
}

__global__ void groups(int* out, Moments* moments) {
    auto block = cg::this_thread_block();
    auto warp = cg::tiled_partition<32>(block);
    auto quad = cg::tiled_partition<4>(warp);
    cg::coalesced_group active = cg::coalesced_threads();
    static_assert(quad.size() == 4);
    out[cg::this_grid().thread_rank()] =
        first_of(warp, 1) + cg::exclusive_scan(active, 1) + block.group_index().x +
        cg::binary_partition(warp, *out).size() + cg::reduce(quad, out[1], cg::less<int>{});
    *moments = cg::reduce(warp, *moments, [](Moments a, Moments b) { return a.mean ? a : b; });
}
