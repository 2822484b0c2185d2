// What a kernel can tell the host other than through memory.
#include <cassert>
#include <cstdio>

__global__ void greet(const unsigned* in, unsigned*) {
    printf("thread %u has %d, %.2f, %llx and %s\n", threadIdx.x, -(int)*in, 1.5f, 1ull << 40,
           "text");
}

__global__ void insist(const unsigned* in, unsigned* out) {
    assert(*in != threadIdx.x);
    __syncthreads();
    *out = 1;
}

__global__ void give_up(const unsigned* in, unsigned* out) {
    if (*in == threadIdx.x) __trap();
    __syncthreads();
    *out = 1;
}
