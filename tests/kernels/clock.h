#pragma once

// A clock with a steady rate and 64 bits. `clock64()` counts cycles, in only 20 bits on gfx11.
__device__ inline long long nanoseconds_now() {
#if defined(__gfx900__) || defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__)
    return wall_clock64() * 40;  // 25 MHz
#elif defined(__AMDGCN__)
    return wall_clock64() * 10;  // 100 MHz
#else
    return wall_clock64();
#endif
}

__device__ inline void spin_for(long long nanoseconds) {
    const long long start = nanoseconds_now();
    while (nanoseconds_now() - start < nanoseconds) {
    }
}
