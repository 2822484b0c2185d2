#include <async_hip/tasks.h>

__device__ unsigned total[1];

ASYNC_HIP_TASK(stir_total, 4, unsigned salt) {
    if (blockIdx.x == 0 && threadIdx.x == 0) total[0] = total[0] * 31 + salt;
}

ASYNC_HIP_TASK(double_total, 4) {
    if (blockIdx.x == 0 && threadIdx.x == 0) total[0] *= 2;
}
