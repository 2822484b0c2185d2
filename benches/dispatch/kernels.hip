// Four families of twelve kernels. The members of a family differ in a factor, so the results show
// that the right kernel ran, with the right arguments. sequence.rs has the host's side of this.

#define TWELVE(M) M(0) M(1) M(2) M(3) M(4) M(5) M(6) M(7) M(8) M(9) M(10) M(11)

__device__ inline unsigned long long nanoseconds() {
#if defined(__gfx900__) || defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__)
    return wall_clock64() * 40;  // 25 MHz
#elif defined(__HIPCC_RTC__)
    return wall_clock64() * 10;  // 100 MHz
#else
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
#endif
}

__device__ inline void spin(unsigned microseconds) {
    const unsigned long long start = nanoseconds();
    while (nanoseconds() - start < microseconds * 1000ULL) {}
}

#define COUNT(K)                                                                                \
    extern "C" __global__ void count_##K(unsigned long long* sum, size_t len, unsigned amount) { \
        if (threadIdx.x == 0 && len > 0) atomicAdd(sum, amount * (K + 1ULL) + len);             \
    }
TWELVE(COUNT)

// The same, after a wait of `amount` microseconds.
#define BUSY(K)                                                                                \
    extern "C" __global__ void busy_##K(unsigned long long* sum, size_t len, unsigned amount) { \
        if (threadIdx.x != 0 || len == 0) return;                                              \
        spin(amount);                                                                          \
        atomicAdd(sum, amount * (K + 1ULL) + len);                                             \
    }
TWELVE(BUSY)

// The factor is odd, so a wrong value stays wrong through all later stages.
#define STAGE(K)                                                                               \
    extern "C" __global__ void stage_##K(const unsigned* input, size_t input_len,              \
                                         unsigned* output, size_t output_len, unsigned amount) { \
        const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;                        \
        if (i >= input_len || i >= output_len) return;                                         \
        output[i] = input[i] * (2U * K + 3U) + amount + gridDim.x;                             \
    }
TWELVE(STAGE)

// It adds to the least of its inputs, so a cell that ran too early stays behind for good.
#define CELL(K)                                                                                \
    extern "C" __global__ void cell_##K(const unsigned* inputs, size_t input_len,              \
                                        unsigned* output, size_t output_len, unsigned amount,  \
                                        unsigned microseconds) {                               \
        if (threadIdx.x != 0 || output_len == 0) return;                                       \
        unsigned least = ~0U;                                                                  \
        for (size_t i = 0; i < input_len; i++) least = min(least, inputs[i]);                  \
        spin(microseconds);                                                                    \
        *output = least + amount + (K + 1U);                                                   \
    }
TWELVE(CELL)
