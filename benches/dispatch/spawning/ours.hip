// Three ways to spawn subtasks that count themselves. baseline.cu must keep the same shapes.

#include <async_hip/tasks.h>

using async_hip::Spawner;

ASYNC_HIP_TASK(subtask, 64, unsigned long long* total) {
    if (threadIdx.x == 0) atomicAdd(total, 1ULL);
}

__global__ void flat(Spawner spawner, unsigned long long* total, size_t len, unsigned every) {
    if (len == 0) return;
    if ((blockIdx.x * blockDim.x + threadIdx.x) % every == 0) spawner.spawn(subtask, 64, total);
}

__global__ void loop(Spawner spawner, unsigned long long* total, size_t len, unsigned each) {
    if (len == 0) return;
    for (unsigned i = 0; i < each; i++) spawner.spawn(subtask, 64, total);
}

ASYNC_HIP_TASK(recursive, 64, Spawner spawner, unsigned long long* total, size_t len, unsigned n) {
    if (len == 0) return;
    spawner.spawn(subtask, 64, total);
    if (n <= 1) return;
    const bool is_last = blockDim.x >= n;
    spawner.spawn(recursive, is_last ? n : blockDim.x, total, len, is_last ? 1 : n / blockDim.x);
}
