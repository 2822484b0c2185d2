// NVIDIA's instructions for a 16-bit format. Included once for each format, like half/types.h, with
// `__DIALECT_PTX` as the format's name in PTX and `__DIALECT_SINCE` as the first architecture that
// can add in it. These are plain functions, so they outrank the versions that go through `float`.

#define __DIALECT_BOTH(define, name, pair, instruction)                \
    define(_One, unsigned short, "h", name, instruction __DIALECT_PTX) \
    define(_Two, unsigned, "r", pair, instruction __DIALECT_PTX "x2")

#define __DIALECT_BINARY(type, bits, kind, name, instruction)                        \
    __DIALECT_INLINE type name(type a, type b) {                                     \
        bits result;                                                                 \
        asm(instruction " %0, %1, %2;" : "=" kind(result)                            \
            : kind(__dialect::bits_as<bits>(a)), kind(__dialect::bits_as<bits>(b))); \
        return __dialect::bits_as<type>(result);                                     \
    }
#define __DIALECT_TERNARY(type, bits, kind, name, instruction)                      \
    __DIALECT_INLINE type name(type a, type b, type c) {                            \
        bits result;                                                                \
        asm(instruction " %0, %1, %2, %3;" : "=" kind(result)                       \
            : kind(__dialect::bits_as<bits>(a)), kind(__dialect::bits_as<bits>(b)), \
              kind(__dialect::bits_as<bits>(c)));                                   \
        return __dialect::bits_as<type>(result);                                    \
    }
#define __DIALECT_ATOMIC(type, bits, kind, name, instruction)                           \
    __DIALECT_INLINE type name(type *address, type value) {                             \
        bits old;                                                                       \
        asm volatile(instruction " %0, [%1], %2;" : "=" kind(old)                       \
                     : "l"(address), kind(__dialect::bits_as<bits>(value)) : "memory"); \
        return __dialect::bits_as<type>(old);                                           \
    }

#if __CUDA_ARCH__ >= __DIALECT_SINCE
__DIALECT_BOTH(__DIALECT_BINARY, __hadd, __hadd2, "add.")
__DIALECT_BOTH(__DIALECT_BINARY, __hsub, __hsub2, "sub.")
__DIALECT_BOTH(__DIALECT_BINARY, __hmul, __hmul2, "mul.")
__DIALECT_BOTH(__DIALECT_ATOMIC, atomicAdd, atomicAdd, "atom.add.noftz.")
#endif
#if __CUDA_ARCH__ >= __DIALECT_SINCE || __CUDA_ARCH__ >= 800
__DIALECT_BOTH(__DIALECT_TERNARY, __hfma, __hfma2, "fma.rn.")
#endif
#if __CUDA_ARCH__ >= 800
__DIALECT_BOTH(__DIALECT_BINARY, __hmin, __hmin2, "min.")
__DIALECT_BOTH(__DIALECT_BINARY, __hmax, __hmax2, "max.")
#endif

// Shuffles, loads and stores move the bits.
#define __DIALECT_SHUFFLE(type, name)                                                                \
    template <class _T, __dialect::only_if<__dialect::same<_T, type>::value> = 0>                    \
    __DIALECT_INLINE type name(unsigned mask, _T value, int which, int width = 32) {                 \
        return __dialect::by_words(value, [=](int word) { return name(mask, word, which, width); }); \
    }
#define __DIALECT_LOAD(type, bits, name) \
    __DIALECT_FALLBACK type name(const type *address) { return __dialect::bits_as<type>(name((const bits *)address)); }
#define __DIALECT_STORE(type, bits, name) \
    __DIALECT_FALLBACK void name(type *address, type value) { name((bits *)address, __dialect::bits_as<bits>(value)); }
#define __DIALECT_MOVES(type, bits)                                                   \
    __DIALECT_SHUFFLE(type, __shfl_sync) __DIALECT_SHUFFLE(type, __shfl_xor_sync)     \
    __DIALECT_SHUFFLE(type, __shfl_up_sync) __DIALECT_SHUFFLE(type, __shfl_down_sync) \
    __DIALECT_LOAD(type, bits, __ldg) __DIALECT_LOAD(type, bits, __ldca)              \
    __DIALECT_LOAD(type, bits, __ldcg) __DIALECT_LOAD(type, bits, __ldcs)             \
    __DIALECT_LOAD(type, bits, __ldlu) __DIALECT_LOAD(type, bits, __ldcv)             \
    __DIALECT_STORE(type, bits, __stwb) __DIALECT_STORE(type, bits, __stcg)           \
    __DIALECT_STORE(type, bits, __stcs) __DIALECT_STORE(type, bits, __stwt)
__DIALECT_MOVES(_One, unsigned short)
__DIALECT_MOVES(_Two, unsigned)

#undef __DIALECT_MOVES
#undef __DIALECT_STORE
#undef __DIALECT_LOAD
#undef __DIALECT_SHUFFLE
#undef __DIALECT_ATOMIC
#undef __DIALECT_TERNARY
#undef __DIALECT_BINARY
#undef __DIALECT_BOTH
#undef __DIALECT_PTX
#undef __DIALECT_SINCE
