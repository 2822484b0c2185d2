// The kernels of the doctor's self-test.
#include <async_hip/tasks.h>

__device__ unsigned total = 7;
__constant__ unsigned step = 1;

__device__ inline size_t thread_index() { return (size_t)blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void combine(const unsigned* a, size_t a_len, const unsigned* b, size_t b_len,
                        unsigned* out, size_t len, unsigned salt) {
    const size_t i = thread_index();
    if (i < a_len && i < b_len && i < len) out[i] = a[i] * 31u + b[i] + salt;
}

// Writes late, since each round needs the one before. It reads no clock: some are too narrow.
__global__ void churn(unsigned* out, size_t len, unsigned seed, unsigned rounds) {
    const size_t i = thread_index();
    if (i >= len) return;
    for (unsigned round = 0; round < rounds; ++round) {
        seed ^= seed << 13;
        seed ^= seed >> 17;
        seed ^= seed << 5;
    }
    out[i] = seed + (unsigned)i;
}

__global__ void tally(unsigned threads) {
    if (thread_index() < threads) atomicAdd(&total, step);
}

ASYNC_HIP_TASK(append, 64, unsigned* row, size_t len, unsigned digit) {
    const size_t i = thread_index();
    if (i < len) row[i] = row[i] * 31u + digit + (unsigned)i;
}
