// Half and bfloat16, in both vendors' spellings.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

static_assert(sizeof(half) == 2 && alignof(half2) == 4 && sizeof(__nv_bfloat162) == 4, "");

template <int count> __device__ void write_row(float* out, const float (&row)[count]) {
    for (int i = 0; i < count; ++i) out[threadIdx.x * count + i] = row[i];
}

__global__ void narrow(const float* in, unsigned short* out) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    const __hip_bfloat16 brain = __float2bfloat16(in[i]);
    out[2 * i] = __half_as_ushort(__float2half(in[i]));
    out[2 * i + 1] = __bfloat16_as_ushort(brain);
}

__global__ void widen(const unsigned short* in, float* out) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[2 * i] = __half2float(__ushort_as_half(in[i]));
    out[2 * i + 1] = __bfloat162float(__ushort_as_bfloat16(in[i]));
}

#define ARITHMETIC(name, Number, Pair, make_pair)                                              \
    __global__ void name(const float* in, float* out) {                                        \
        const Number a = Number(in[threadIdx.x]), b = Number(in[threadIdx.x ^ 1]);             \
        const Pair pair = make_pair(a, b), swapped = __lowhigh2highlow(pair);                  \
        Number total = a;                                                                      \
        total += b;                                                                            \
        const float row[] = {                                                                  \
            float(total), float(a - b), float(a * b), float(-a), float(a < b),                 \
            float(__hfma(a, b, a)), float(__hmax(a, b)), float(__habs(a)), float(__hge(a, b)), \
            __low2float(__hadd2(pair, swapped)), __high2float(pair * pair),                    \
            __high2float(__hfma2(pair, swapped, pair)),                                        \
            float(a / b), float(hsqrt(__habs(a))), float(hexp(a)),                             \
        };                                                                                     \
        write_row(out, row);                                                                   \
    }

ARITHMETIC(half_arithmetic, __half, __half2, __halves2half2)
ARITHMETIC(bfloat16_arithmetic, __nv_bfloat16, __nv_bfloat162, __halves2bfloat162)

__global__ void half_sums(const float* in, half* out) {
    const half2 pair = __floats2half2_rn(in[threadIdx.x], 1.0f);
    const float2 other = __half22float2(__shfl_xor_sync(0xffffffff, pair, 1));
    atomicAdd(out, __float2half(other.x));
    atomicAdd(out + 1, __float2half(other.y));
}
