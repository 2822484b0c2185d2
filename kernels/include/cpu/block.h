// A lane's place in its launch, and what it can ask of the host.
#pragma once

struct uint3 {
    unsigned x, y, z;
};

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

namespace __async_hip {

static thread_local const Host* host;
static thread_local const Fiber* fiber;
// Whether the running lane has been through a barrier, by when all later lanes have started.
static thread_local bool has_waited;

[[noreturn]] static inline void trap(const char* assertion, const char* file, unsigned line) {
    host->trap(fiber, assertion, file, line);
    __builtin_unreachable();
}

}  // namespace __async_hip

static inline void __syncthreads() {
    const uint3 lane = threadIdx;
    const __async_hip::Fiber* const own_fiber = __async_hip::fiber;
    const unsigned position = lane.x + blockDim.x * (lane.y + blockDim.y * lane.z);
    __async_hip::host->wait_at_barrier(own_fiber, position);
    threadIdx = lane;
    __async_hip::fiber = own_fiber;
    __async_hip::has_waited = true;
}

static inline void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
static inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
static inline void __threadfence_system() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

[[noreturn]] static inline void __trap() { __async_hip::trap(nullptr, nullptr, 0); }

static inline void __nanosleep(unsigned nanoseconds) {
    __async_hip::host->sleep(__async_hip::fiber, nanoseconds);
}

static inline long long clock64() { return __async_hip::host->nanoseconds(); }
static inline long long wall_clock64() { return clock64(); }
