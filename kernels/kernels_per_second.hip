// Ways to start subtasks, each of which adds one to `count`.

#include <async_hip/tasks.h>

using async_hip::Spawner;
using Count = unsigned long long;

__global__ void launched(Count* count, size_t len) {
    if (threadIdx.x == 0 && len > 0) atomicAdd(count, 1ULL);
}

ASYNC_HIP_TASK(subtask, 64, Count* count, size_t len) {
    if (threadIdx.x == 0 && len > 0) atomicAdd(count, 1ULL);
}

ASYNC_HIP_CPU_TASK(cpu_subtask);

__global__ void flat(Spawner spawner, Count* count, size_t len, unsigned n) {
    if (threadIdx.x == 0 && blockIdx.x < n) spawner.spawn(subtask, 64, count, len);
}

__global__ void flat_to_cpu(Spawner spawner, Count*, size_t, unsigned n) {
    if (threadIdx.x == 0 && blockIdx.x < n) spawner.spawn(cpu_subtask);
}

__global__ void loop(Spawner spawner, Count* count, size_t len, unsigned n) {
    for (size_t i = threadIdx.x; i < n; i += blockDim.x) spawner.spawn(subtask, 64, count, len);
}

ASYNC_HIP_TASK(recursive, 64, Spawner spawner, Count* count, size_t len, unsigned n) {
    spawner.spawn(subtask, 64, count, len);
    if (n <= 1) return;
    if (blockDim.x >= n) spawner.spawn(recursive, n, count, len, 1);
    else spawner.spawn(recursive, blockDim.x, count, len, n / blockDim.x);
}

ASYNC_HIP_TASK(tree, 1, Spawner spawner, Count* count, size_t len, unsigned n, unsigned ways) {
    for (unsigned child = 0; child < ways; child++) {
        const unsigned share = n / ways + (child < n % ways);
        if (share == 1) spawner.spawn(subtask, 64, count, len);
        if (share > 1) spawner.spawn(tree, 1, count, len, share, ways);
    }
}
