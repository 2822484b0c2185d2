// Tasks: device functions that run many to a launch, and that device code can spawn.
//
// The host finds a task's kernels by their prefixes (src/kernel/task_entries.rs). Nothing here defines a
// device variable, since that would order all of a module's launches.
#pragma once

#ifdef __ASYNC_HIP_CPU__
#include <async_hip/hide_macros.h>
#else
#include <async_hip/task_indices.h>
#endif
extern "C++" {
#include <async_hip/tasks/version.h>
#include <async_hip/tasks/record.h>
#include <async_hip/tasks/entries.h>
#include <async_hip/tasks/spawner.h>
}
#ifdef __ASYNC_HIP_CPU__
#include <async_hip/restore_macros.h>
#endif

// Lets a task be spawned above its definition: `ASYNC_HIP_DECLARE_TASK(walk, 64, int depth);`
//
// A task's name is an empty function, whose type tells `spawn` the tag and the parameters.
#define ASYNC_HIP_DECLARE_TASK(name, block, ...) \
    extern "C++" __device__ inline void name(    \
        ::__async_hip::GpuTag<::__async_hip::tag_of(#name)>, ##__VA_ARGS__)

// Begins a task whose blocks have at most `block` threads: `ASYNC_HIP_TASK(walk, 64, int depth) {}`
#define ASYNC_HIP_TASK(name, block, ...)                                                        \
    ASYNC_HIP_DECLARE_TASK(name, block, ##__VA_ARGS__) {}                                       \
    extern "C++" {                                                                              \
    __ASYNC_HIP_BODY(name, ##__VA_ARGS__);                                                      \
    __global__ void __async_hip_task_##name(__VA_ARGS__) {}                                     \
    __ASYNC_HIP_ENTRY(spread, __async_hip_spread_##name, __async_hip_body_##name, block, name)  \
    __ASYNC_HIP_ENTRY(chain, __ASYNC_HIP_CHAIN(name), __async_hip_body_##name, block, name)     \
    }                                                                                           \
    extern "C++" __ASYNC_HIP_BODY(name, ##__VA_ARGS__)

// Declares a task that Rust carries out: `ASYNC_HIP_CPU_TASK(report, int index, float value);`
#define ASYNC_HIP_CPU_TASK(name, ...)                                                  \
    extern "C++" {                                                                     \
    __device__ inline void name(::__async_hip::CpuTag<::__async_hip::tag_of(#name)>,   \
                                ##__VA_ARGS__) {}                                      \
    __global__ void __async_hip_cpu_##name(__VA_ARGS__) {}                             \
    }                                                                                  \
    static_assert(decltype(::__async_hip::fields_of(name))::spawners == 0,             \
                  "a CPU task cannot take a Spawner")

// The library asks for the other name where a chain would go wrong (src/compile/gpu/chains.rs).
#ifdef __ASYNC_HIP_NO_CHAINS
#define __ASYNC_HIP_CHAIN(name) __async_hip_alone_##name
#else
#define __ASYNC_HIP_CHAIN(name) __async_hip_chain_##name
#endif

#define __ASYNC_HIP_BODY(name, ...) \
    __device__ __forceinline__ void __async_hip_body_##name(__VA_ARGS__)

#define __ASYNC_HIP_ENTRY(how, kernel, body, block, name)                                       \
    __global__ void __launch_bounds__(block) kernel(                                            \
        const ::__async_hip::Table<(block), decltype(::__async_hip::fields_of(name))::end>      \
            __table) {                                                                          \
        ::__async_hip::how<body, decltype(::__async_hip::fields_of(name))>(__table);            \
    }
