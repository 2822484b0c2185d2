// Atomic updates. Each returns the value that was there before.
#pragma once

namespace __async_hip {

template <class T, class Change> inline T update(T* address, Change change) {
    T old, changed;
    __atomic_load(address, &old, __ATOMIC_RELAXED);
    do {
        changed = change(old);
    } while (!__atomic_compare_exchange(address, &old, &changed, true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED));
    return old;
}

template <class T> inline T fetch_add(T* address, T value) {
    if constexpr (is_integer<T>) {
        return __atomic_fetch_add(address, value, __ATOMIC_SEQ_CST);
    } else {
        return update(address, [=](T old) -> T { return old + value; });
    }
}
// As on a GPU, each element is atomic but the whole is not.
inline float4 fetch_add(float4* address, float4 value) {
    return {fetch_add(&address->x, value.x), fetch_add(&address->y, value.y),
            fetch_add(&address->z, value.z), fetch_add(&address->w, value.w)};
}

// A lane that keeps failing may be waiting for a lock that another lane of its block holds.
static thread_local unsigned failed_swaps;
static inline void give_way_now_and_then() {
    if (++failed_swaps % 256 == 0) __nanosleep(0);
}

}  // namespace __async_hip

// Defines an operation in all three scopes, which are the same thing here.
#define __ASYNC_HIP_ATOMIC(name, ...)                                                      \
    template <class T> inline T name(T* address, __async_hip::Operand<T> value) {          \
        return __VA_ARGS__;                                                                \
    }                                                                                      \
    template <class T> inline T name##_block(T* address, __async_hip::Operand<T> value) {  \
        return name(address, value);                                                       \
    }                                                                                      \
    template <class T> inline T name##_system(T* address, __async_hip::Operand<T> value) { \
        return name(address, value);                                                       \
    }
#define __ASYNC_HIP_UPDATE(name, changed) \
    __ASYNC_HIP_ATOMIC(name, __async_hip::update(address, [=](T old) -> T { return changed; }))

__ASYNC_HIP_ATOMIC(atomicAdd, __async_hip::fetch_add(address, value))
__ASYNC_HIP_ATOMIC(atomicAnd, __atomic_fetch_and(address, value, __ATOMIC_SEQ_CST))
__ASYNC_HIP_ATOMIC(atomicOr, __atomic_fetch_or(address, value, __ATOMIC_SEQ_CST))
__ASYNC_HIP_ATOMIC(atomicXor, __atomic_fetch_xor(address, value, __ATOMIC_SEQ_CST))
__ASYNC_HIP_UPDATE(atomicSub, old - value)
__ASYNC_HIP_UPDATE(atomicExch, value)
__ASYNC_HIP_UPDATE(atomicMin, value < old ? value : old)
__ASYNC_HIP_UPDATE(atomicMax, value > old ? value : old)
__ASYNC_HIP_UPDATE(atomicInc, old >= value ? 0 : old + 1)
__ASYNC_HIP_UPDATE(atomicDec, old == 0 || old > value ? value : old - 1)

// HIP's ways to choose an instruction.
__ASYNC_HIP_ATOMIC(safeAtomicAdd, atomicAdd(address, value))
__ASYNC_HIP_ATOMIC(unsafeAtomicAdd, atomicAdd(address, value))
__ASYNC_HIP_ATOMIC(atomicAddNoRet, atomicAdd(address, value))

#define __ASYNC_HIP_COMPARE_AND_SWAP(name)                                                  \
    template <class T>                                                                      \
    inline T name(T* address, __async_hip::Operand<T> old, __async_hip::Operand<T> value) { \
        if (!__atomic_compare_exchange(address, &old, &value, false, __ATOMIC_SEQ_CST,      \
                                       __ATOMIC_SEQ_CST)) {                                 \
            __async_hip::give_way_now_and_then();                                           \
        }                                                                                   \
        return old;                                                                         \
    }

__ASYNC_HIP_COMPARE_AND_SWAP(atomicCAS)
__ASYNC_HIP_COMPARE_AND_SWAP(atomicCAS_block)
__ASYNC_HIP_COMPARE_AND_SWAP(atomicCAS_system)

#undef __ASYNC_HIP_ATOMIC
#undef __ASYNC_HIP_UPDATE
#undef __ASYNC_HIP_COMPARE_AND_SWAP
