#include "clock.h"

// Runs while `is_held` is set, which it clears itself after some seconds.
__global__ void hold(volatile unsigned* is_held) {
    const long long start = nanoseconds_now();
    while (threadIdx.x == 0 && *is_held) {
        if (nanoseconds_now() - start > 20000000000LL) *is_held = 0;
#if !defined(__HIPCC_RTC__)
        __nanosleep(1000000);
#endif
    }
    __syncthreads();
}

template <unsigned WORDS> __device__ void sum_on_stack(unsigned* sum, size_t len) {
    volatile unsigned terms[WORDS];
    for (unsigned i = 0; i < WORDS; i++) terms[i] = i;
    unsigned total = 0;
    for (unsigned i = 0; i < WORDS; i++) total += terms[i];
    if (len > 0) *sum = total;
}

__global__ void sum_512(unsigned* sum, size_t len) { sum_on_stack<512>(sum, len); }
__global__ void sum_1024(unsigned* sum, size_t len) { sum_on_stack<1024>(sum, len); }
__global__ void sum_1792(unsigned* sum, size_t len) { sum_on_stack<1792>(sum, len); }

__global__ void print_turn(unsigned turn) { printf("kernel %u\n", turn); }
__global__ void skip_turn(unsigned) {}
