// Threads that wait for each other by polling memory. Reading the clock would itself give way on
// the CPU, so each spin counts its turns instead, and gives up after some seconds.
#include <hip/hip_runtime.h>

#ifdef __ASYNC_HIP_CPU__
#define MAX_TURNS 200000000
#else
#define MAX_TURNS 10000000
#endif

#define SPIN_WHILE(condition) for (unsigned turns = 0; (condition) && turns < MAX_TURNS; ++turns)

// The first warp waits for the last one's store, and reports what it then reads.
#define WAITER(name, read)                                                \
    __global__ void name(const unsigned*, unsigned* out) {                \
        unsigned* flag = out + 1;                                         \
        if (threadIdx.x == 0) {                                           \
            unsigned seen = 0;                                            \
            SPIN_WHILE(seen == 0) seen = read;                            \
            out[0] = seen;                                                \
        }                                                                 \
        if (threadIdx.x == blockDim.x - 1) atomicExch(flag, 7);           \
    }

__device__ unsigned after_a_fence(const unsigned* flag) {
    __threadfence();
    return *flag;
}

__device__ unsigned after_a_barrier(const unsigned* flag) {
    asm volatile("" ::: "memory");
    return *flag;
}

__device__ unsigned while_counting(unsigned* flag) {
    atomicAdd(flag + 1, 1);
    return atomicAdd(flag, 0);
}

WAITER(by_add, atomicAdd(flag, 0))
WAITER(by_or, atomicOr(flag, 0))
WAITER(by_max, atomicMax(flag, 0))
WAITER(by_swap, atomicCAS(flag, 0, 0))
WAITER(by_exchange, atomicExch(flag, 0))
WAITER(by_volatile, *(volatile unsigned*)flag)
WAITER(by_uncached_load, __ldcv(flag))
WAITER(by_fence, after_a_fence(flag))
WAITER(by_barrier, after_a_barrier(flag))
WAITER(by_counting, while_counting(flag))

// The other lanes of the first warp must wait for its first, however long that spins.
__global__ void shuffle_after_a_spin(const unsigned*, unsigned* out) {
    __shared__ unsigned flag;
    if (threadIdx.x == 0) flag = 0;
    __syncthreads();
    if (threadIdx.x == blockDim.x - 1) {
        for (int i = 0; i < 300; ++i) __nanosleep(1000);
        atomicExch(&flag, 7);
    }
    unsigned seen = 0;
    if (threadIdx.x == 0) SPIN_WHILE(seen == 0) seen = atomicAdd(&flag, 0);
#ifdef __ASYNC_HIP_NVIDIA__
    __syncwarp();  // Its lanes need not meet again by themselves after a spin.
#endif
    out[threadIdx.x] = __shfl(seen, 0);
}

// A barrier of the whole grid, as kernels make one by hand.
#define GRID_BARRIER(name, prepare, read)                      \
    __global__ void name(const unsigned*, unsigned* out) {     \
        unsigned* arrived = out + gridDim.x;                   \
        if (threadIdx.x == 0) {                                \
            prepare;                                           \
            unsigned seen = atomicAdd(arrived, 1) + 1;         \
            SPIN_WHILE(seen < gridDim.x) seen = read;          \
            out[blockIdx.x] = seen;                            \
        }                                                      \
        __syncthreads();                                       \
    }

#ifdef __ASYNC_HIP_CPU__
extern "C" int usleep(unsigned);
#endif

// On the CPU, it keeps the blocks that its thread has claimed until all others have stalled.
__device__ void delay_the_first_block() {
#ifdef __ASYNC_HIP_CPU__
    if (blockIdx.x == 0) usleep(3000000);
#endif
}

GRID_BARRIER(blocks_by_add, , atomicAdd(arrived, 0))
GRID_BARRIER(blocks_by_volatile, , *(volatile unsigned*)arrived)
GRID_BARRIER(blocks_with_one_late, delay_the_first_block(), atomicAdd(arrived, 0))

// Each lane waits for the next one of its own warp.
__global__ void lanes_in_reverse(const unsigned*, unsigned* out) {
    volatile unsigned* slots = out;
    unsigned seen = 0;
    if (threadIdx.x + 1 < blockDim.x) SPIN_WHILE(seen == 0) seen = slots[threadIdx.x + 1];
    slots[threadIdx.x] = seen + 1;
}
