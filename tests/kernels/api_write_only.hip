// Each of these stays within its slices, and writes all of `out`, for any shape that has a block.

#include <async_hip/tasks.h>

#define SHIFT const unsigned *in, size_t in_len, unsigned *out, size_t len, unsigned term

// Adds `term` to each element of `in`. Those that it lacks count as 0, or as 1000 if it is null.
__device__ void add_term(SHIFT) {
    const size_t first = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    for (size_t i = first; i < len; i += (size_t)gridDim.x * blockDim.x) {
        out[i] = (i < in_len ? in[i] : in ? 0 : 1000) + term;
    }
}

__global__ void shift(SHIFT) { add_term(in, in_len, out, len, term); }

ASYNC_HIP_TASK(shift_task, 32, SHIFT) { add_term(in, in_len, out, len, term); }

ASYNC_HIP_CPU_TASK(peek);

// Only the second wave writes, so a CPU task runs while `out` is unwritten.
__global__ void shift_parent(async_hip::Spawner spawner, SHIFT) {
    if (blockIdx.x > 0 || threadIdx.x > 0) return;
    spawner.spawn(peek);
    spawner.spawn(shift_task, 1, in, in_len, out, len, term);
}
