// CUDA's atomics that HIP lacks, and room for those that CUDA's users write themselves.
#pragma once

__DIALECT_FALLBACK unsigned short atomicCAS(unsigned short *address, unsigned short from, unsigned short to) {
    return __dialect::update_short(address, [=](unsigned short old) { return old == from ? to : old; });
}

namespace __dialect {
template <class _Change> __DIALECT_INLINE unsigned update_system(unsigned *address, _Change change) {
    auto swap = [](unsigned *word, unsigned from, unsigned to) { return atomicCAS_system(word, from, to); };
    return update(address, swap, change);
}
} // namespace __dialect

__DIALECT_FALLBACK unsigned atomicInc_system(unsigned *address, unsigned last) {
    return __dialect::update_system(address, [=](unsigned old) { return old >= last ? 0 : old + 1; });
}
__DIALECT_FALLBACK unsigned atomicDec_system(unsigned *address, unsigned last) {
    return __dialect::update_system(address, [=](unsigned old) { return old - 1 >= last ? last : old - 1; });
}

#define __DIALECT_FORWARD(name, to)                                                                       \
    template <class _T>                                                                                   \
    __DIALECT_INLINE auto name(_T *address, __dialect::given<_T> value) -> decltype(to(address, value)) { \
        return to(address, value);                                                                        \
    }

// What is atomic across the device is atomic across a block.
__DIALECT_FORWARD(atomicAdd_block, atomicAdd)
__DIALECT_FORWARD(atomicSub_block, atomicSub)
__DIALECT_FORWARD(atomicMin_block, atomicMin)
__DIALECT_FORWARD(atomicMax_block, atomicMax)
__DIALECT_FORWARD(atomicAnd_block, atomicAnd)
__DIALECT_FORWARD(atomicOr_block, atomicOr)
__DIALECT_FORWARD(atomicXor_block, atomicXor)
__DIALECT_FORWARD(atomicInc_block, atomicInc)
__DIALECT_FORWARD(atomicDec_block, atomicDec)
__DIALECT_FORWARD(atomicExch_block, atomicExch)
template <class _T>
__DIALECT_INLINE _T atomicCAS_block(_T *address, __dialect::given<_T> from, __dialect::given<_T> to) {
    return atomicCAS(address, from, to);
}

// CUDA sources define their own `atomicMax(float *, float)` and the like, which would collide with
// HIP's. Under a new name, only what CUDA always had is a plain function.
#define __DIALECT_PLAIN(name, type) \
    __DIALECT_INLINE type __dialect_##name(type *address, type value) { return name(address, value); }
#define __DIALECT_RENAME(name) \
    __DIALECT_FORWARD(__dialect_##name, name) __DIALECT_PLAIN(name, int) __DIALECT_PLAIN(name, unsigned)
__DIALECT_RENAME(atomicAdd)
__DIALECT_RENAME(atomicSub)
__DIALECT_RENAME(atomicMin)
__DIALECT_RENAME(atomicMax)
__DIALECT_RENAME(atomicExch)
#define atomicAdd __dialect_atomicAdd
#define atomicSub __dialect_atomicSub
#define atomicMin __dialect_atomicMin
#define atomicMax __dialect_atomicMax
#define atomicExch __dialect_atomicExch

#undef __DIALECT_RENAME
#undef __DIALECT_PLAIN
#undef __DIALECT_FORWARD
