// Shuffles, votes, matches and reductions.
#include <hip/hip_runtime.h>

#if defined(__HIPCC_RTC__)
typedef unsigned long long Mask;
#else
typedef unsigned Mask;
#endif
typedef unsigned long long Word;

#define ALL (~Mask(0))
#define THREAD (threadIdx.x + blockDim.x * threadIdx.y)
#define LANE (THREAD % warpSize)

__global__ void shuffles(const int* width, int* out) {
    const int value = 100 + THREAD;
    int* row = out + 8 * THREAD;
    row[0] = __shfl_sync(ALL, value, 35, *width);
    row[1] = __shfl_up_sync(ALL, value, 3, *width);
    row[2] = __shfl_down_sync(ALL, value, 3, *width);
    row[3] = __shfl_xor_sync(ALL, value, 3, *width);
    row[4] = __shfl(value, 35, *width);
    row[5] = __shfl_up(value, 3, *width);
    row[6] = __shfl_down(value, 3, *width);
    row[7] = __shfl_xor(value, 3, *width);
}

__global__ void shuffled_types(const int*, double* out) {
    double* row = out + 6 * THREAD;
    row[0] = __shfl_xor_sync(ALL, THREAD + 0.5f, 1);
    row[1] = __shfl_xor_sync(ALL, THREAD + 1e-9, 1);
    row[2] = __shfl_xor_sync(ALL, -((long long)THREAD << 40), 1);
    row[3] = __shfl_xor_sync(ALL, (Word)THREAD << 40, 1);
    row[4] = __shfl_xor_sync(ALL, (unsigned)THREAD, 1);
    row[5] = __shfl_xor_sync(ALL, (short)THREAD, 1);
}

__global__ void votes(const unsigned* in, Word* out) {
    const unsigned value = in[THREAD];
    Word* row = out + 11 * THREAD;
    row[0] = __ballot_sync(ALL, value & 1);
    row[1] = __any_sync(ALL, THREAD == 5) != 0;
    row[2] = __all_sync(ALL, THREAD != 5) != 0;
    row[3] = __ballot(value & 2);
    row[4] = __any(THREAD == 5) != 0;
    row[5] = __all(THREAD != 5) != 0;
    row[6] = __match_any_sync(ALL, value % 5);
    int is_uniform;
    row[7] = __match_all_sync(ALL, int(THREAD == 5), &is_uniform) != 0 && is_uniform;
    row[8] = __reduce_add_sync(ALL, value);
    row[9] = __reduce_min_sync(ALL, value);
    row[10] = __reduce_max_sync(ALL, value);
}

// Odd and even lanes take different paths, and then meet again.
__global__ void divergence(const unsigned* in, Word* out) {
    const Mask odd = __ballot_sync(ALL, LANE % 2);
    unsigned value = in[THREAD];
    if (LANE % 2) {
        value = __shfl_sync(odd, value, 1);
        value += __shfl_xor_sync(odd, in[THREAD], 2);
    } else {
        value = __shfl_sync(~odd, value, 4);
    }
    __syncwarp();
    out[THREAD] = __shfl_xor_sync(ALL, value, 1);
}

// The block ends in the middle of a warp, and some of that warp's lanes return as well.
__global__ void partial_warp(const unsigned* staying, Word* out) {
    const Mask stayers = __ballot(THREAD < *staying);
    if (THREAD >= *staying) return;
    out[3 * THREAD] = __activemask();
    out[3 * THREAD + 1] = __ballot_sync(stayers, 1);
    out[3 * THREAD + 2] = __shfl_sync(stayers, THREAD, 1);
}

__global__ void exchange_in_warp(const unsigned* in, unsigned* out) {
    __shared__ unsigned slots[128];
    slots[THREAD] = in[THREAD];
    __syncwarp();
    out[THREAD] = slots[THREAD ^ 7];
}
