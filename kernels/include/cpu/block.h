// A lane's place in its launch, and what it can ask of the host.
#pragma once

struct dim3 {
    unsigned x, y, z;

    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 other) : x(other.x), y(other.y), z(other.z) {}
    constexpr operator uint3() const { return {x, y, z}; }
};

// Static, so that the optimiser knows that no store through a kernel's pointers changes them.
static thread_local uint3 threadIdx, blockIdx;
static thread_local dim3 blockDim, gridDim;
constexpr int warpSize = 32;

#include <async_hip/hip_indices.h>

namespace __async_hip {

static thread_local const Host* host;
static thread_local const Fiber* fiber;
// Whether the running lane has waited for others, by when all later lanes have started.
static thread_local bool has_waited;

[[noreturn]] static inline void trap(const char* assertion, const char* file, unsigned line) {
    host->trap(fiber, assertion, file, line);
    __builtin_unreachable();
}

}  // namespace __async_hip

#include "position.h"

namespace __async_hip {

static inline unsigned rank_in_block() {
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

// What a fused task sees differently from its launch.
struct Row {
    unsigned block = blockIdx.x, threads = blockDim.x, blocks = gridDim.x;

    void enter() const {
        blockIdx.x = block;
        blockDim.x = threads;
        gridDim.x = blocks;
    }
};

// Spans a call to the host during which other lanes run, and restores what they overwrite.
struct Absence {
    const uint3 index = threadIdx;
    const Row row{};
    const Fiber* const own_fiber = fiber;
#ifdef __ASYNC_HIP_TRACED__
    Trace* const own_trace = trace;

    // A new fiber passes through hooks before its lane has a trace.
    Absence() { trace = nullptr; }
#endif

    ~Absence() {
        threadIdx = index;
        row.enter();
        fiber = own_fiber;
        has_waited = true;
#ifdef __ASYNC_HIP_TRACED__
        trace = own_trace;
#endif
    }
};

static inline SyncResult wait_at_barrier(bool offer) {
    const Absence absence;
    return host->wait_at_barrier(fiber, rank_in_block(), offer);
}

}  // namespace __async_hip

static inline void __syncthreads() { __async_hip::wait_at_barrier(false); }
static inline int __syncthreads_count(int vote) {
    return __async_hip::wait_at_barrier(vote).agreeing;
}
static inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
static inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }

[[noreturn]] static inline void __trap() { __async_hip::trap(nullptr, nullptr, 0); }
// How HIP kernels trap. The compiler's own would end the process.
#define __builtin_trap() ::__trap()
