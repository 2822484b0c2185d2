#include "clock.h"

// Every kernel stays within its slices for any shape. Unsigned sums wrap, so results are exact.

#define FOR_EACH(i, len)                                                \
    for (size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x; i < len; \
         i += (size_t)gridDim.x * blockDim.x)

__global__ void mix(const unsigned* from, size_t from_len, unsigned* into, size_t into_len) {
    FOR_EACH(i, into_len) into[i] = into[i] * 31u + (i < from_len ? from[i] : 1u);
}

__global__ void add(const unsigned* from, size_t from_len, unsigned* into, size_t into_len) {
    FOR_EACH(i, into_len) atomicAdd(&into[i], i < from_len ? from[i] : 1u);
}

__global__ void accumulate(const unsigned* a, size_t a_len, const unsigned* b, size_t b_len,
                           unsigned* sum, size_t sum_len) {
    FOR_EACH(i, sum_len) if (i < a_len && i < b_len) sum[i] += a[i] * b[i];
}

__global__ void linger(unsigned nanoseconds) { spin_for(nanoseconds); }
