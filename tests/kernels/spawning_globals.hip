#include <async_hip/tasks.h>

__device__ unsigned digits;

ASYNC_HIP_CPU_TASK(knock);

__global__ void append(unsigned digit) { digits = digits * 10 + digit; }

ASYNC_HIP_TASK(last, 1) { digits = digits * 10 + 3; }

__global__ void first(async_hip::Spawner spawner) {
    digits = 1;
    spawner.spawn(knock);
    spawner.spawn(last, 1);
}
