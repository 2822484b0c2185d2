// Each kernel adds to `total`, so that the benchmark can check that it ran.

extern "C" __global__ void count(unsigned long long* total, size_t len, unsigned amount) {
    if (threadIdx.x == 0 && len > 0) atomicAdd(total, (unsigned long long)amount);
}

__device__ inline unsigned long long nanoseconds() {
#if defined(__HIPCC_RTC__)
    return wall_clock64() * 10;  // 100 MHz
#else
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
#endif
}

extern "C" __global__ void busy(unsigned long long* total, size_t len, unsigned microseconds) {
    if (threadIdx.x != 0 || len == 0) return;
    const unsigned long long start = nanoseconds();
    while (nanoseconds() - start < microseconds * 1000ULL) {}
    atomicAdd(total, (unsigned long long)microseconds);
}
