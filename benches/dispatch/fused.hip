// Apart from kernels.hip, because this header adds code to every kernel that reads `blockIdx`.
#include <async_hip/tasks.h>

ASYNC_HIP_TASK(add, 64, unsigned long long* sum, size_t len, unsigned amount) {
    if (threadIdx.x == 0 && len > 0) *sum += amount;
}
