#include "clock.h"

// Twenty seconds.
#define PATIENCE 20000000000LL

// On the CPU each gate is a thread. Dozens that woke every 100 µs would leave one core no time for
// the test.
#define LONGEST_REST 2000000U

__device__ inline void rest(unsigned nanoseconds) {
#if defined(__HIPCC_RTC__)
    __builtin_amdgcn_s_sleep(127);
#else
    __nanosleep(nanoseconds);
#endif
}

// `state` is pinned memory: whether the gate is open, has been reached, and has timed out.
__global__ void gate(volatile unsigned* state) {
    state[1] = 1;
    __threadfence_system();
    const long long start = nanoseconds_now();
    for (unsigned nap = 100000; !state[0]; nap = min(2 * nap, LONGEST_REST)) {
        if (nanoseconds_now() - start > PATIENCE) {
            state[2] = 1;
            break;
        }
        rest(nap);
    }
    __threadfence_system();
}
