// Ten to twenty seconds, whether the clock counts cycles or nanoseconds.
#define PATIENCE 20000000000LL

__device__ inline void rest() {
#if defined(__HIPCC_RTC__)
    __builtin_amdgcn_s_sleep(127);
#else
    __nanosleep(100000);
#endif
}

// `state` is pinned memory: whether the gate is open, has been reached, and has timed out.
__global__ void gate(volatile unsigned* state) {
    state[1] = 1;
    __threadfence_system();
    const long long start = clock64();
    while (!state[0]) {
        if (clock64() - start > PATIENCE) {
            state[2] = 1;
            break;
        }
        rest();
    }
    __threadfence_system();
}
