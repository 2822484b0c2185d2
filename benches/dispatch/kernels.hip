// Each kernel leaves a count, so that the benchmark can check that it ran.

#include <async_hip/tasks.h>

extern "C" __global__ void count(unsigned long long* total, size_t len, unsigned amount) {
    if (threadIdx.x == 0 && len > 0) atomicAdd(total, (unsigned long long)amount);
}

ASYNC_HIP_TASK(count_task, 64, unsigned long long* total, size_t len, unsigned amount) {
    if (threadIdx.x == 0 && len > 0) atomicAdd(total, (unsigned long long)amount);
}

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

extern "C" __global__ void busy(unsigned long long* total, size_t len, unsigned microseconds) {
    if (threadIdx.x != 0 || len == 0) return;
    spin(microseconds);
    atomicAdd(total, (unsigned long long)microseconds);
}

// One more than the least of its inputs, so a cell that ran too early stays behind for good.
extern "C" __global__ void cell(const unsigned* inputs, size_t input_len, unsigned* output,
                                size_t output_len, unsigned microseconds) {
    if (threadIdx.x != 0 || output_len == 0) return;
    unsigned least = ~0U;
    for (size_t i = 0; i < input_len; i++) least = min(least, inputs[i]);
    spin(microseconds);
    *output = least + 1;
}
