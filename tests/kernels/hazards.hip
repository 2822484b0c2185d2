#include "clock.h"

__device__ inline size_t thread_index() { return (size_t)blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void paint(unsigned* into, size_t len, unsigned value) {
    if (thread_index() < len) into[thread_index()] = value;
}

__global__ void mirror(const unsigned* from, size_t from_len, unsigned* into, size_t into_len) {
    const size_t i = thread_index();
    if (i < from_len && i < into_len) into[i] = from[i];
}

// Counts only in turn, so one launch that is lost or out of order stops the count for good.
__global__ void count(unsigned* counter, size_t len, unsigned turn) {
    if (thread_index() == 0 && len > 0 && counter[0] == turn) counter[0] = turn + 1;
}

struct Bulky {
    unsigned words[1000];
};

__global__ void count_bulky(unsigned* counter, size_t len, Bulky turn) {
    if (thread_index() == 0 && len > 0 && counter[0] == turn.words[0]) {
        counter[0] = turn.words[999] + 1;
    }
}

// Needs more stack than a driver sets aside at first.
__global__ void sum_on_stack(unsigned* sum, size_t len) {
    volatile unsigned terms[2048];
    for (unsigned i = 0; i < 2048; i++) terms[i] = i;
    unsigned total = 0;
    for (unsigned i = 0; i < 2048; i++) total += terms[i];
    if (thread_index() < len) sum[thread_index()] = total;
}

__global__ void spin(long long nanoseconds) { spin_for(nanoseconds); }
