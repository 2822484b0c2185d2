// Every thread applies each operation to a cell of its own kind.
#include <hip/hip_runtime.h>

#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

#define INTEGER_KERNEL(name, scope)                                        \
    __global__ void name(const int* in, unsigned long long* cells) {       \
        const int value = in[THREAD];                                      \
        const unsigned bits = value;                                       \
        const unsigned long long wide = (unsigned long long)bits << 8;     \
        atomicAdd##scope((int*)(cells + 0), value);                        \
        atomicSub##scope((unsigned*)(cells + 1), bits);                    \
        atomicMin##scope((int*)(cells + 2), value);                        \
        atomicMax##scope((unsigned*)(cells + 3), bits);                    \
        atomicOr##scope((unsigned*)(cells + 4), bits & 0xf0f0u);           \
        atomicAnd##scope((unsigned*)(cells + 4), ~0u);                     \
        atomicXor##scope((int*)(cells + 5), value);                        \
        atomicInc##scope((unsigned*)(cells + 6), 6u);                      \
        atomicDec##scope((unsigned*)(cells + 7), 6u);                      \
        atomicAdd##scope(cells + 8, wide);                                 \
        atomicMax##scope(cells + 9, wide);                                 \
        atomicAdd##scope(cells + 10, atomicExch##scope(cells + 11, wide)); \
        unsigned long long seen = 0, assumed;                              \
        do {                                                               \
            assumed = seen;                                                \
            seen = atomicCAS##scope(cells + 12, assumed, assumed + 3);     \
        } while (seen != assumed);                                         \
    }

INTEGER_KERNEL(integers, )
INTEGER_KERNEL(integers_in_block, _block)
INTEGER_KERNEL(integers_in_system, _system)

__global__ void reals(const float* in, double* cells) {
    atomicAdd((float*)cells, in[THREAD]);
    atomicAdd(cells + 1, (double)in[THREAD]);
    atomicExch((float*)(cells + 2), 1.5f);
}

__global__ void histogram(const unsigned* in, unsigned* out) {
    __shared__ unsigned bins[16];
    if (threadIdx.x < 16) bins[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&bins[in[THREAD] % 16], 1);
    __syncthreads();
    if (threadIdx.x < 16) atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}
