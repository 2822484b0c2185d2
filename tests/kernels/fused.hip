#include <cooperative_groups.h>

// Above the include, which must make no difference.
__device__ size_t global_index() { return (size_t)blockIdx.x * blockDim.x + threadIdx.x; }

#include <async_hip/tasks.h>

#define INDEX global_index()

__device__ __noinline__ unsigned block_number() {
    return hipBlockIdx_x + gridDim.x * (blockIdx.y + hipGridDim_y * blockIdx.z);
}

template <class T> __device__ T block_count() { return gridDim.x * gridDim.y * gridDim.z; }

// Adds what each thread sees to its four words, so a thread that runs twice shows.
ASYNC_HIP_TASK(look, 48, unsigned* seen, size_t len) {
    if (4 * INDEX + 3 >= len) return;
    unsigned* own = seen + 4 * INDEX;
    own[0] += 1 + threadIdx.x;
    own[1] += block_number();
    own[2] += [] { return cooperative_groups::this_thread_block().size(); }();
    own[3] += block_count<unsigned>();
}

// An ordinary kernel with the same helpers.
__global__ void look_kernel(unsigned* seen, size_t len) {
    if (threadIdx.x + threadIdx.y + threadIdx.z > 0 || block_number() >= len) return;
    const unsigned threads = cooperative_groups::this_thread_block().size();
    seen[block_number()] += 1000 * block_count<unsigned>() + threads;
}

// Each block reverses its part through shared memory, and stirs it.
ASYNC_HIP_TASK(mirror, 96, unsigned* data, size_t len, unsigned salt) {
    __shared__ unsigned tile[96];
    tile[threadIdx.x] = INDEX < len ? data[INDEX] : 0;
    __syncthreads();
    if (INDEX < len) data[INDEX] = tile[blockDim.x - 1 - threadIdx.x] * 31 + salt;
}

// No two of these, or of the next, commute.
ASYNC_HIP_TASK(stir, 8, unsigned* data, size_t len, unsigned salt) {
    if (INDEX < len) data[INDEX] = data[INDEX] * 31 + salt;
}

ASYNC_HIP_TASK(blend, 8, const unsigned* from, size_t from_len, unsigned* into, size_t len) {
    if (INDEX < from_len && INDEX < len) into[INDEX] = into[INDEX] * 7 + from[INDEX] + 1;
}

ASYNC_HIP_TASK(add, 8, unsigned* sums, size_t len, unsigned amount) {
    if (INDEX < len) atomicAdd(&sums[INDEX], amount);
}

// Counts only in turn. To the library it is an atomic update, so no buffer orders it.
ASYNC_HIP_TASK(count, 8, unsigned* counter, size_t len, unsigned turn) {
    if (INDEX == 0 && len > 0) atomicCAS(counter, turn, turn + 1);
}

// Adds the sum of what it reads.
ASYNC_HIP_TASK(gather, 8, const unsigned* from, size_t from_len, unsigned* sums, size_t len) {
    if (INDEX < from_len && len > 0) atomicAdd(sums, from[INDEX]);
}

// `blend` with pointers that invite a compiler to read through a cache that misses writes.
ASYNC_HIP_TASK(blend_restricted, 64, const unsigned* __restrict__ from, size_t from_len,
               unsigned* __restrict__ into, size_t len) {
    if (INDEX < from_len && INDEX < len) into[INDEX] = into[INDEX] * 7 + from[INDEX] + 1;
}

// Waits until the host sets the word at `address`, which only a simulated device can read.
ASYNC_HIP_TASK(await_host, 8, unsigned long long address) {
    while (*(volatile unsigned*)address == 0) {}
}

ASYNC_HIP_TASK(nothing, 1) {}

ASYNC_HIP_TASK(scalars, 1, unsigned char a, double b, short c, long long* out, size_t len, float d,
               signed char e) {
    if (INDEX > 0 || len < 5) return;
    out[0] = a;
    out[1] = (long long)b;
    out[2] = c;
    out[3] = (long long)d;
    out[4] = e;
}

template <unsigned N> struct Words {
    unsigned words[N];
};

// A record of just the size that travels with the launch, one word more, and more than a chain
// stages at once.
#define FOLD(name, n)                                                                   \
    ASYNC_HIP_TASK(name, 2, unsigned* out, size_t len, Words<n> given) {                \
        if (INDEX > 0 || len == 0) return;                                              \
        for (unsigned i = 0; i < n; i++) out[0] = out[0] * 31 + given.words[i];         \
    }
FOLD(fold_54, 54)
FOLD(fold_55, 55)
FOLD(fold_600, 600)

__global__ void stir_kernel(unsigned* data, size_t len, unsigned salt) {
    if (INDEX < len) data[INDEX] = data[INDEX] * 31 + salt;
}

extern "C" __global__ void peek(const unsigned* from, unsigned* into) { *into = *from; }
