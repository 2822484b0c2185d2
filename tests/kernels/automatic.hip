#include "clock.h"

// The result shows which values came, and in which order.
__device__ inline void mix_into(unsigned& word, unsigned value) { word = word * 31 + value; }

// The first row of the first block does all the work, so any shape is safe.
__device__ inline bool is_first_row() {
    return (threadIdx.y | threadIdx.z | blockIdx.x | blockIdx.y | blockIdx.z) == 0;
}

__device__ inline bool is_first_thread() { return is_first_row() && threadIdx.x == 0; }

__device__ inline void mix_all(unsigned* data, size_t len, unsigned value) {
    for (size_t i = threadIdx.x; is_first_row() && i < len; i += blockDim.x) mix_into(data[i], value);
}

// Different kernels, to make different runs of.
#define MIX(n) \
    __global__ void mix_##n(unsigned* data, size_t len, unsigned value) { mix_all(data, len, value + n); }
MIX(0) MIX(1) MIX(2) MIX(3) MIX(4) MIX(5) MIX(6) MIX(7) MIX(8) MIX(9) MIX(10)
MIX(11) MIX(12) MIX(13) MIX(14) MIX(15) MIX(16) MIX(17) MIX(18) MIX(19) MIX(20) MIX(21)

__global__ void mix_slowly(unsigned* data, size_t len, unsigned value, long long nanoseconds) {
    spin_for(nanoseconds);
    mix_all(data, len, value);
}

struct Bulky {
    unsigned words[1000];
};

__global__ void mix_bulky(unsigned* data, size_t len, Bulky values) {
    for (size_t i = threadIdx.x; is_first_row() && i < len && i < 1000; i += blockDim.x) {
        mix_into(data[i], values.words[i]);
    }
}

__global__ void mix_aloud(unsigned* data, size_t len, unsigned value) {
    if (is_first_thread()) printf("kernel %u\n", value);
    mix_all(data, len, value);
}

// In pinned memory.
struct Latch {
    unsigned is_shut, is_armed, arrivals;
};

// For one thread. It waits while the latch is shut, and opens it itself after twenty seconds.
__global__ void mix_latched(unsigned* data, size_t len, unsigned value, volatile Latch* latch) {
    if (!is_first_thread()) return;
    latch->arrivals = latch->arrivals + 1;
    __threadfence_system();
    const long long start = nanoseconds_now();
    while (latch->is_shut) {
        if (nanoseconds_now() - start > 20000000000LL) latch->is_shut = 0;
#if !defined(__HIPCC_RTC__)
        __nanosleep(500000);
#endif
    }
    __threadfence_system();
    if (latch->is_armed) __trap();
    mix_all(data, len, value);
}

// Only NVIDIA tells a kernel how much dynamic shared memory it has.
__device__ inline unsigned dynamic_shared_bytes(unsigned otherwise) {
#if defined(__CUDACC_RTC__)
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(otherwise));
#endif
    return otherwise;
}

// Each thread mixes the launch's shape into its own element. `value` goes through the last word of
// the dynamic shared memory, if there is any.
__global__ void mix_shape(unsigned* data, size_t len, unsigned value, unsigned shared_bytes) {
    extern __shared__ unsigned shared[];
    const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    const size_t block = ((size_t)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    if (shared_bytes >= 4) {
        if (thread == 0) shared[shared_bytes / 4 - 1] = value;
        __syncthreads();
        value = shared[shared_bytes / 4 - 1];
    }
    const size_t i = block * (blockDim.x * blockDim.y * blockDim.z) + thread;
    const unsigned facts[] = {value,      gridDim.x,  gridDim.y,  gridDim.z,
                              blockDim.x, blockDim.y, blockDim.z, dynamic_shared_bytes(shared_bytes)};
    for (unsigned fact = 0; i < len && fact < 8; fact++) mix_into(data[i], facts[fact]);
}

__device__ unsigned threads_seen;

__global__ void count_threads() { atomicAdd(&threads_seen, 1U); }
