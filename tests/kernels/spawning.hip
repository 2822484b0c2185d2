#include <async_hip/tasks.h>

using async_hip::Spawner;

// The shapes. Each takes a tally and a number, and `count` adds one to the tally for each subtask.
#define SHAPE Spawner spawner, unsigned* tally, size_t len, unsigned n

ASYNC_HIP_TASK(count, 64, unsigned* tally, size_t len) {
    if (len > 0 && blockIdx.x == 0 && threadIdx.x == 0) atomicAdd(tally, 1);
}

ASYNC_HIP_TASK(nothing, 32) {}

__global__ void flat(SHAPE) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i % 64 == 0 && i / 64 < n) spawner.spawn(count, 64, tally, len);
}

extern "C" __global__ void loop(SHAPE) {
    for (unsigned i = 0; i < n; ++i) spawner.spawn(count, 1, tally, len);
    spawner.spawn(count, 0, tally, len);
}

ASYNC_HIP_TASK(recursive, 64, SHAPE) {
    spawner.spawn(count, 1, tally, len);
    if (n <= 1) return;
    if (blockDim.x >= n) {
        spawner.spawn(recursive, n, tally, len, 1);
    } else {
        spawner.spawn(recursive, blockDim.x, tally, len, n / blockDim.x);
    }
}

namespace trees {

template <unsigned ways, class Task> __device__ void split(Task task, SHAPE) {
    if (n == 1) return spawner.spawn(count, 1, tally, len);
    for (unsigned i = 0; i < ways && i < n; ++i) {
        spawner.spawn(task, 1, tally, len, n / ways + (i < n % ways));
    }
}

ASYNC_HIP_TASK(binary, 1, SHAPE) { split<2>(binary, spawner, tally, len, n); }
ASYNC_HIP_TASK(quaternary, 1, SHAPE) { split<4>(quaternary, spawner, tally, len, n); }

}  // namespace trees

// Each counts its own run, and n more follow.
ASYNC_HIP_DECLARE_TASK(pong, 1, SHAPE);

ASYNC_HIP_TASK(ping, 1, SHAPE) {
    if (len > 0) atomicAdd(tally, 1);
    if (n > 0) spawner.spawn(pong, 1, tally, len, n - 1);
}

ASYNC_HIP_TASK(pong, 1, SHAPE) {
    if (len > 0) atomicAdd(tally, 1);
    if (n > 0) spawner.spawn(ping, 1, tally, len, n - 1);
}

__global__ void spawn_huge(SHAPE) {
    spawner.spawn(nothing, 1);
    spawner.spawn(count, 1ull << n, tally, len);
}

ASYNC_HIP_TASK(trap, 1) { __trap(); }

__global__ void spawn_trap(SHAPE) { spawner.spawn(trap, 1); }

// Adds to `sum` each thread's index in its task, through shared memory, and the number of threads.
__device__ unsigned global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned grid_threads() { return gridDim.x * blockDim.x; }

ASYNC_HIP_TASK(sum_indices, 128, unsigned* sum) {
    __shared__ unsigned indices[128];
    indices[threadIdx.x] = global_index();
    __syncthreads();
    if (threadIdx.x != 0) return;
    unsigned total = blockIdx.x == 0 ? grid_threads() : 0;
    for (unsigned i = 0; i < blockDim.x; ++i) total += indices[i];
    atomicAdd(sum, total);
}

__global__ void spawn_sizes(Spawner spawner, const unsigned* sizes, size_t len, unsigned* sums,
                            size_t sums_len) {
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len && i < sums_len) spawner.spawn(sum_indices, sizes[i], sums + i);
}

// Doubles an element with plain accesses, `n` generations in a row.
ASYNC_HIP_TASK(double_one, 1, Spawner spawner, unsigned* element, unsigned n) {
    *element *= 2;
    if (n > 1) spawner.spawn(double_one, 1, element, n - 1);
}

__global__ void write_then_spawn(SHAPE) {
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= len) return;
    tally[i] = i;
    spawner.spawn(double_one, 1, tally + i, n);
}

// More than a launch's own arguments hold.
struct Large {
    unsigned words[100];
};

ASYNC_HIP_TASK(unpack, 2, char small, double real, short half_word, float4 vector, Large large,
               unsigned* sum) {
    if (threadIdx.x == 1) *sum = small + unsigned(real + vector.w) + half_word + large.words[99];
}

__global__ void spawn_odd_layout(SHAPE) {
    Large large = {};
    large.words[99] = n;
    if (len > 0) spawner.spawn(unpack, 2, 1, 20, 300, make_float4(0, 0, 0, 4000), large, tally);
}

ASYNC_HIP_CPU_TASK(report, unsigned index, double half_of_it, bool is_odd);
ASYNC_HIP_CPU_TASK(visit, unsigned generation);
ASYNC_HIP_CPU_TASK(knock);

__global__ void spawn_reports(SHAPE) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) spawner.spawn(report, i, i / 2.0, i % 2);
}

// Appends the digit 1 to the first element and has the host visit, `n` generations in a row.
ASYNC_HIP_TASK(alternate, 1, SHAPE) {
    if (len > 0) tally[0] = tally[0] * 10 + 1;
    spawner.spawn(visit, n);
    if (n > 1) spawner.spawn(alternate, 1, tally, len, n - 1);
}

__global__ void read_and_knock(Spawner spawner, const unsigned*, size_t) { spawner.spawn(knock); }

__global__ void append(unsigned* data, size_t len, unsigned digit) {
    if (len > 0 && blockIdx.x == 0 && threadIdx.x == 0) data[0] = data[0] * 10 + digit;
}
