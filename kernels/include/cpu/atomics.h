// Atomic updates. Each returns the value that was there before.
#pragma once

namespace __async_hip {

// Lets the address alone decide the type, so that `atomicAdd(&an_unsigned, 1)` compiles.
template <class T> struct Identity { using Type = T; };
template <class T> using Operand = typename Identity<T>::Type;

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
    return __atomic_fetch_add(address, value, __ATOMIC_SEQ_CST);
}
inline float fetch_add(float* address, float value) {
    return update(address, [=](float old) { return old + value; });
}
inline double fetch_add(double* address, double value) {
    return update(address, [=](double old) { return old + value; });
}

}  // namespace __async_hip

// Defines an operation in all three scopes, which are the same thing here.
#define __ASYNC_HIP_ATOMIC(name, ...)                                                          \
    template <class T> inline T name(T* address, __async_hip::Operand<T> value) {              \
        return __VA_ARGS__;                                                                    \
    }                                                                                          \
    template <class T> inline T name##_block(T* address, __async_hip::Operand<T> value) {      \
        return name(address, value);                                                           \
    }                                                                                          \
    template <class T> inline T name##_system(T* address, __async_hip::Operand<T> value) {     \
        return name(address, value);                                                           \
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

#define __ASYNC_HIP_COMPARE_AND_SWAP(name)                                                     \
    template <class T>                                                                         \
    inline T name(T* address, __async_hip::Operand<T> old, __async_hip::Operand<T> value) {    \
        __atomic_compare_exchange(address, &old, &value, false, __ATOMIC_SEQ_CST,              \
                                  __ATOMIC_SEQ_CST);                                           \
        return old;                                                                            \
    }

__ASYNC_HIP_COMPARE_AND_SWAP(atomicCAS)
__ASYNC_HIP_COMPARE_AND_SWAP(atomicCAS_block)
__ASYNC_HIP_COMPARE_AND_SWAP(atomicCAS_system)

#undef __ASYNC_HIP_ATOMIC
#undef __ASYNC_HIP_UPDATE
#undef __ASYNC_HIP_COMPARE_AND_SWAP
