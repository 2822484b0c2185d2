#ifndef __ASYNC_HIP_CPU__
#error "the backend's macro is missing"
#endif

__device__ __forceinline__ unsigned flatten(uint3 index, dim3 size) {
    return index.x + size.x * (index.y + size.y * index.z);
}

extern "C" {

// Lanes from the twelfth on wait, so that fibers start in the middle of rows and planes.
__global__ void positions(unsigned* out) {
    if (flatten(threadIdx, blockDim) >= 11) __syncthreads();
    unsigned lanes = blockDim.x * blockDim.y * blockDim.z;
    unsigned position = flatten(blockIdx, gridDim) * lanes + flatten(threadIdx, blockDim);
    out[position] += position + 1;
}

__global__ void reduce(unsigned* out) {
    __shared__ unsigned sums[1024];
    sums[threadIdx.x] = blockIdx.x * blockDim.x + threadIdx.x;
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x >= half) return;
        sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    out[blockIdx.x] = sums[0];
}

}  // extern "C"

namespace elsewhere {
extern __shared__ unsigned char same_area[];
}

extern "C" {

__global__ void reverse(unsigned* out) {
    extern __shared__ unsigned area[];
    unsigned* last = area + 16384 - blockDim.x;
    last[threadIdx.x] = 1000 * blockIdx.x + threadIdx.x;
    __syncthreads();
    unsigned* alias = (unsigned*)elsewhere::same_area;
    out[blockIdx.x * blockDim.x + threadIdx.x] = alias[16383 - threadIdx.x];
}

__global__ void large_frame(unsigned* out) {
    volatile unsigned words[100000];
    for (unsigned i = 0; i < 100000; ++i) words[i] = i + threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = words[0] + words[99999];
}

__global__ void atomics(unsigned long long* out) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(out, 1ull << 32);
    atomicAdd((float*)(out + 1), 0.5f);
    atomicAdd((double*)(out + 2), 0.25);
    atomicSub((int*)(out + 3), 1);
    atomicMin((int*)(out + 4), -(int)i);
    atomicMax((unsigned*)(out + 5), i);
    atomicInc((unsigned*)(out + 6), 6);
    atomicDec((unsigned*)(out + 7), 6);
    atomicOr(out + 8, 1ull << i % 40);
    atomicAnd(out + 8, ~0ull);
    atomicXor((unsigned*)(out + 9), i + 1);
    while (atomicCAS((int*)(out + 10), 0, 1) != 0) __nanosleep(100);
    ++out[11];
    __threadfence();
    atomicExch((int*)(out + 10), 0);
}

__global__ void numbers(double* out) {
    volatile float nearly_one = 1 + 0x1p-13f, zero = 0;
    static_assert(sizeof(sqrt(1.0f)) == 4 && sizeof(sqrt(1)) == 8 && sizeof(min(1, 2ull)) == 8);
    double values[] = {
        sqrtf(16), rsqrtf(4), pow(2.0, 10), floor(-1.5f), abs(-2.5), (double)abs(-3),
        min(2, 1.5), max(zero / zero, 1.0f), (double)max(-1, 2), (double)isinf(1 / zero), warpSize,
        nearly_one * nearly_one - (1 + 0x1p-12f), fmaf(nearly_one, nearly_one, -(1 + 0x1p-12f)),
    };
    memcpy(out, values, sizeof values);
}

__global__ void nap(long long* out) {
    long long start = clock64();
    __nanosleep(3000000);
    *out = wall_clock64() - start;
}

// The odd lanes vote alone, and all meet again in a function that is earlier in the source.
__device__ int from_next_lane(int x) { return __shfl_down(x, 1); }

__global__ void reconverge(unsigned* out) {
    unsigned votes = 0;
    if (threadIdx.x % 2) votes = __ballot(1);
    out[threadIdx.x] = from_next_lane(votes);
    for (unsigned turn = 0; turn < threadIdx.x % 4; ++turn) out[32 + threadIdx.x] = __activemask();
    out[64 + threadIdx.x] = __activemask();
}

// Each warp's first lane holds a lock across a warp operation.
__global__ void lock_in_block(unsigned* out) {
    if (threadIdx.x % 32 == 0) {
        while (atomicCAS(out, 0, 1) != 0) {}
    }
    __syncwarp();
    if (threadIdx.x % 32 == 0) {
        ++out[1];
        atomicExch(out, 0);
    }
}

__global__ void stranded(unsigned*) {
    if (threadIdx.x < 40) __syncwarp();
    __syncthreads();
}

__global__ void directed(double* out) {
    const float one = 1, tiny = 0x1p-40f;
    double values[] = {
        __fadd_ru(one, tiny), __fadd_rd(one, -tiny), __fadd_rz(-one, tiny), __fadd_rn(one, tiny),
        __int2float_ru(0x1000001), __double2float_rz(1e300), (double)__float2int_rz(1e20f),
        (double)__float2uint_rn(-1), (double)__float2int_rn(NAN), (double)__vsubss4(0x807f, 0x01ff),
        erfinv(erf(0.3)), erfcinv(erfc(20.0)), normcdfinv(normcdf(-1.5)), normcdfinv(normcdf(1.5)),
    };
    memcpy(out, values, sizeof values);
}

__global__ void count_lanes(unsigned* out, int block) {
    if (blockIdx.x == block) atomicAdd(out, threadIdx.x);
}

__global__ void greet() { printf("lane %u says %.2f %s\n", threadIdx.x, 1.5, "hello"); }

}  // extern "C"
