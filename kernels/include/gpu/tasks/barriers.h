// Barriers for tasks that run in turn in one block.
//
// A kernel's thread that has returned counts as having reached every barrier. A chained task's
// thread must stay for the next task, so it joins each barrier of the others until all have returned.
#pragma once

namespace __async_hip {

#if defined(__HIPCC_RTC__) || __CUDA_ARCH__ < 700

// Before Volta, NVIDIA's tasks only compile this: the host sees the barriers and chains none.
__device__ __forceinline__ void plain_barrier() { __syncthreads(); }
__device__ __forceinline__ int plain_count(int vote) { return __syncthreads_count(vote); }
__device__ __forceinline__ int plain_or(int vote) { return __syncthreads_or(vote); }
__device__ __forceinline__ int plain_and(int vote) { return __syncthreads_and(vote); }
// AMD counts waves, wherever they are, and a wave's returned lanes wait for its others.
__device__ __forceinline__ void meet() { __syncthreads(); }

#else

// src/compile/gpu/chains.rs lets a task with barriers be chained if all have this comment.
#define __ASYNC_HIP_OWN " // async_hip barrier"

__device__ __forceinline__ void plain_barrier() {
    asm volatile("bar.sync 0;" __ASYNC_HIP_OWN ::: "memory");
}

#define __ASYNC_HIP_VOTE(name, instructions)                                                    \
    __device__ __forceinline__ int name(int vote) {                                             \
        int result;                                                                             \
        asm volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; " instructions " }" __ASYNC_HIP_OWN \
                     : "=r"(result) : "r"(vote) : "memory");                                    \
        return result;                                                                          \
    }
__ASYNC_HIP_VOTE(plain_count, "bar.red.popc.u32 %0, 0, p;")
__ASYNC_HIP_VOTE(plain_or, "bar.red.or.pred p, 0, p; selp.s32 %0, 1, 0, p;")
__ASYNC_HIP_VOTE(plain_and, "bar.red.and.pred p, 0, p; selp.s32 %0, 1, 0, p;")
#undef __ASYNC_HIP_VOTE

// Unlike `bar`, `barrier` lets the lanes of a warp come to it at different instructions. A single
// `barrier.red` would seem to do the work of `Returns`, but gave wrong results on an H200.
__device__ __forceinline__ void meet() {
    asm volatile("barrier.sync 0;" __ASYNC_HIP_OWN ::: "memory");
}
#undef __ASYNC_HIP_OWN

#endif

// No thread returns between the two halves, so all that have returned read the same count there.
__device__ __forceinline__ void chain_barrier() {
    meet();
    meet();
}

// Counts the threads that have returned from a chain's tasks.
class Returns {
public:
    // A barrier must come between this and the first task.
    __device__ __forceinline__ Returns() { count() = 0; }

    __device__ __forceinline__ void await_all(unsigned threads) {
        expected += threads;
        atomicAdd(&count(), 1u);
        for (bool have_all = false; !have_all;) {
            meet();
            have_all = count() == expected;
            meet();
        }
    }

private:
    static __device__ __forceinline__ unsigned& count() {
        __shared__ unsigned returns;
        return returns;
    }

    unsigned expected = 0;
};

// How many of the threads that have not returned vote yes.
__device__ __forceinline__ int chain_count(bool vote) {
    unsigned& votes = task_place().votes;
    chain_barrier();
    votes = 0;
    chain_barrier();
    if (vote) atomicAdd(&votes, 1u);
    chain_barrier();
    return votes;
}

}  // namespace __async_hip

// The vendor's names become plain identifiers, so `::__syncthreads()` works too.
__device__ __forceinline__ void __async_hip_syncthreads() {
    __async_hip::is_chained() ? __async_hip::chain_barrier() : __async_hip::plain_barrier();
}
__device__ __forceinline__ int __async_hip_syncthreads_count(int vote) {
    if (__async_hip::is_chained()) return __async_hip::chain_count(vote);
    return __async_hip::plain_count(vote);
}
__device__ __forceinline__ int __async_hip_syncthreads_or(int vote) {
    if (__async_hip::is_chained()) return __async_hip::chain_count(vote) != 0;
    return __async_hip::plain_or(vote);
}
__device__ __forceinline__ int __async_hip_syncthreads_and(int vote) {
    if (__async_hip::is_chained()) return __async_hip::chain_count(!vote) == 0;
    return __async_hip::plain_and(vote);
}

#define __syncthreads __async_hip_syncthreads
#define __syncthreads_count __async_hip_syncthreads_count
#define __syncthreads_or __async_hip_syncthreads_or
#define __syncthreads_and __async_hip_syncthreads_and

#ifdef __HIPCC_RTC__
__device__ __forceinline__ void __async_hip_s_barrier() {
    __async_hip::is_chained() ? __async_hip::chain_barrier() : __builtin_amdgcn_s_barrier();
}
#define __builtin_amdgcn_s_barrier __async_hip_s_barrier
#endif
