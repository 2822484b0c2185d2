// HIP's intrinsics and keywords that CUDA lacks.
#pragma once

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define __builtin_trap() __trap()

__DIALECT_FALLBACK void abort() { __trap(); }

// Nanoseconds: like AMD's, it runs at a constant rate.
__DIALECT_FALLBACK long long wall_clock64() {
    long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// The names choose between two ways of adding on AMD. NVIDIA has one.
#define __DIALECT_FORWARD(name, to)                                                         \
    template <class _T> __DIALECT_INLINE _T name(_T *address, __dialect::given<_T> value) { \
        return to(address, value);                                                          \
    }
__DIALECT_FORWARD(atomicAddNoRet, atomicAdd)
__DIALECT_FORWARD(safeAtomicAdd, atomicAdd)
__DIALECT_FORWARD(safeAtomicMin, atomicMin)
__DIALECT_FORWARD(safeAtomicMax, atomicMax)
__DIALECT_FORWARD(unsafeAtomicAdd, atomicAdd)
__DIALECT_FORWARD(unsafeAtomicMin, atomicMin)
__DIALECT_FORWARD(unsafeAtomicMax, atomicMax)
#undef __DIALECT_FORWARD

// For the types that have no load through the read-only cache.
template <class _T, class... _None> __DIALECT_INLINE _T __ldg(const _T *address, _None...) { return *address; }

#define __DIALECT_BIT_FIELDS(suffix, type)                                                                 \
    __DIALECT_FALLBACK type __bitextract_##suffix(type from, unsigned offset, unsigned width) {            \
        constexpr unsigned last = 8 * sizeof(type) - 1;                                                    \
        return from >> (offset & last) & ((type(1) << (width & last)) - 1);                                \
    }                                                                                                      \
    __DIALECT_FALLBACK type __bitinsert_##suffix(type into, type field, unsigned offset, unsigned width) { \
        constexpr unsigned last = 8 * sizeof(type) - 1;                                                    \
        type place = ((type(1) << (width & last)) - 1) << (offset & last);                                 \
        return (into & ~place) | (field << (offset & last) & place);                                       \
    }
__DIALECT_BIT_FIELDS(u32, unsigned)
__DIALECT_BIT_FIELDS(u64, unsigned long long)
#undef __DIALECT_BIT_FIELDS

// Clang's and GCC's spellings, which HIP sources use freely.
#define __builtin_clz(x) __clz(x)
#define __builtin_clzll(x) __clzll(x)
#define __builtin_ctz(x) (__ffs(x) - 1)
#define __builtin_ctzll(x) (__ffsll(x) - 1)
#define __builtin_popcount(x) __popc(x)
#define __builtin_popcountll(x) __popcll(x)
#define __builtin_memcpy(...) memcpy(__VA_ARGS__)
#define __builtin_inff() INFINITY
#define __builtin_huge_valf() INFINITY
