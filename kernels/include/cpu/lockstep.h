// Keeps a warp's lanes in step at each access to volatile memory.
//
// Older reductions and scans pass values through volatile shared memory with no barrier, trusting
// the lanes to move together. In a traced build, the thread sanitizer's calls before each volatile
// access lead here. So do g++'s for each atomic one, which it expects its runtime to carry out.
#pragma once

__ASYNC_HIP_HOOK void __async_hip_volatile_read() {
    __async_hip::meet(__async_hip::Company{__async_hip::WarpOperation::volatile_read}, 0);
}
__ASYNC_HIP_HOOK void __async_hip_volatile_write() {
    __async_hip::meet(__async_hip::Company{__async_hip::WarpOperation::volatile_write}, 0);
}

#ifndef __clang__

__ASYNC_HIP_HOOK void __tsan_atomic_signal_fence(int) {}
__ASYNC_HIP_HOOK void __tsan_atomic_thread_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

#define __ASYNC_HIP_FETCH(bits, T, name)                                                    \
    __ASYNC_HIP_HOOK T __tsan_atomic##bits##_##name(volatile void* address, T value, int) { \
        return __atomic_##name((volatile T*)address, value, __ATOMIC_SEQ_CST);              \
    }
#define __ASYNC_HIP_SWAP(bits, T, strength)                                             \
    __ASYNC_HIP_HOOK bool __tsan_atomic##bits##_compare_exchange_##strength(            \
        volatile void* address, void* old, T value, int, int) {                         \
        return __atomic_compare_exchange_n((volatile T*)address, (T*)old, value, false, \
                                           __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);         \
    }
#define __ASYNC_HIP_ATOMICS(bits, T)                                                   \
    __ASYNC_HIP_HOOK T __tsan_atomic##bits##_load(const volatile void* address, int) { \
        return __atomic_load_n((const volatile T*)address, __ATOMIC_SEQ_CST);          \
    }                                                                                  \
    __ASYNC_HIP_HOOK T __tsan_atomic##bits##_exchange(volatile void* at, T value, int) { \
        return __atomic_exchange_n((volatile T*)at, value, __ATOMIC_SEQ_CST);          \
    }                                                                                  \
    __ASYNC_HIP_HOOK void __tsan_atomic##bits##_store(volatile void* at, T value, int) { \
        __atomic_store_n((volatile T*)at, value, __ATOMIC_SEQ_CST);                    \
    }                                                                                  \
    __ASYNC_HIP_FETCH(bits, T, fetch_sub) __ASYNC_HIP_FETCH(bits, T, fetch_nand)       \
    __ASYNC_HIP_FETCH(bits, T, fetch_add) __ASYNC_HIP_FETCH(bits, T, fetch_and)        \
    __ASYNC_HIP_FETCH(bits, T, fetch_or) __ASYNC_HIP_FETCH(bits, T, fetch_xor)         \
    __ASYNC_HIP_SWAP(bits, T, weak) __ASYNC_HIP_SWAP(bits, T, strong)

__ASYNC_HIP_ATOMICS(8, uint8_t) __ASYNC_HIP_ATOMICS(16, uint16_t)
__ASYNC_HIP_ATOMICS(32, uint32_t) __ASYNC_HIP_ATOMICS(64, uint64_t)

#undef __ASYNC_HIP_FETCH
#undef __ASYNC_HIP_SWAP
#undef __ASYNC_HIP_ATOMICS

#endif
