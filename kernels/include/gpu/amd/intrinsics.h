// CUDA's intrinsics that HIP lacks.
#pragma once

__DIALECT_FALLBACK unsigned umin(unsigned a, unsigned b) { return a < b ? a : b; }
__DIALECT_FALLBACK unsigned umax(unsigned a, unsigned b) { return a > b ? a : b; }
__DIALECT_FALLBACK long long llmin(long long a, long long b) { return a < b ? a : b; }
__DIALECT_FALLBACK long long llmax(long long a, long long b) { return a > b ? a : b; }
__DIALECT_FALLBACK unsigned long long ullmin(unsigned long long a, unsigned long long b) { return a < b ? a : b; }
__DIALECT_FALLBACK unsigned long long ullmax(unsigned long long a, unsigned long long b) { return a > b ? a : b; }
__DIALECT_FALLBACK float __tanhf(float x) { return tanhf(x); }
__DIALECT_FALLBACK float __fmaf_ieee_rn(float a, float b, float c) { return fmaf(a, b, c); }

// HIP's own differ in the result's sign, which `__ffs(x) - 1 < 0` shows, or overflow on the way.
#define __ffs(...) __builtin_ffs(int(__VA_ARGS__))
#define __ffsll(...) __builtin_ffsll((long long)(__VA_ARGS__))
#define __popc(...) __builtin_popcount(__VA_ARGS__)
#define __popcll(...) __builtin_popcountll(__VA_ARGS__)
#define __umul24(...) ((unsigned)__umul24(__VA_ARGS__))
#define __uhadd __dialect_uhadd
#define __urhadd __dialect_urhadd
#define __rhadd __dialect_rhadd
__DIALECT_INLINE __half __dialect_hadd(__half a, __half b) { return __hadd(a, b); }
#define __hadd __dialect_hadd
__DIALECT_FALLBACK int __hadd(int a, int b) { return (a & b) + ((a ^ b) >> 1); }
__DIALECT_FALLBACK unsigned __uhadd(unsigned a, unsigned b) { return (a & b) + ((a ^ b) >> 1); }
__DIALECT_FALLBACK unsigned __urhadd(unsigned a, unsigned b) { return (a | b) - ((a ^ b) >> 1); }
__DIALECT_FALLBACK int __rhadd(int a, int b) { return (a | b) - ((a ^ b) >> 1); }

// HIP's lets a NaN through.
#define __saturatef(...) fminf(fmaxf(__VA_ARGS__, 0.0f), 1.0f)

// Cache hints change no result. `__ldcg` and `__ldcv` are used to see other blocks' writes, though.
namespace __dialect {
template <class _T> __DIALECT_INLINE _T load_fresh(const _T *address) {
    using _Unit = either<alignof(_T) == 1, char, either<alignof(_T) == 2, short, word_of<char[alignof(_T)]>>>;
    struct { _Unit units[sizeof(_T) / sizeof(_Unit)]; } copy;
    using _Alias __attribute__((may_alias)) = _Unit;
    for (unsigned i = 0; i < sizeof(_T) / sizeof(_Unit); i++) copy.units[i] = ((const volatile _Alias *)address)[i];
    return bits_as<_T>(copy);
}
} // namespace __dialect

template <class _T> __DIALECT_INLINE _T __ldg(const _T *address) { return *address; }
template <class _T> __DIALECT_INLINE _T __ldca(const _T *address) { return *address; }
template <class _T> __DIALECT_INLINE _T __ldcs(const _T *address) { return *address; }
template <class _T> __DIALECT_INLINE _T __ldlu(const _T *address) { return *address; }
template <class _T> __DIALECT_INLINE _T __ldcg(const _T *address) { return __dialect::load_fresh(address); }
template <class _T> __DIALECT_INLINE _T __ldcv(const _T *address) { return __dialect::load_fresh(address); }
template <class _T> __DIALECT_INLINE void __stwb(_T *address, __dialect::given<_T> value) { *address = value; }
template <class _T> __DIALECT_INLINE void __stcg(_T *address, __dialect::given<_T> value) { *address = value; }
template <class _T> __DIALECT_INLINE void __stcs(_T *address, __dialect::given<_T> value) { *address = value; }
template <class _T> __DIALECT_INLINE void __stwt(_T *address, __dialect::given<_T> value) { *address = value; }

__DIALECT_FALLBACK unsigned __isShared(const void *address) { return __builtin_amdgcn_is_shared(address); }
__DIALECT_FALLBACK unsigned __isLocal(const void *address) { return __builtin_amdgcn_is_private(address); }
__DIALECT_FALLBACK unsigned __isGlobal(const void *address) { return !__isShared(address) && !__isLocal(address); }

// Integers packed in a word.
namespace __dialect {

template <class _Part> __DIALECT_INLINE int part(unsigned word, int index) {
    return _Part(word >> 8 * sizeof(_Part) * index);
}

template <class _Part> __DIALECT_INLINE int saturated(int value) {
    constexpr int span = 1 << 8 * sizeof(_Part), low = _Part(-1) < 0 ? -span / 2 : 0;
    return value < low ? low : value >= low + span ? low + span - 1 : value;
}

template <class _Part, class _Each> __DIALECT_INLINE unsigned by_parts(unsigned a, unsigned b, _Each each) {
    constexpr int bits = 8 * sizeof(_Part);
    unsigned word = 0;
    for (int i = 0; i < 32 / bits; i++)
        word |= (each(part<_Part>(a, i), part<_Part>(b, i)) & ((1u << bits) - 1)) << bits * i;
    return word;
}

// `_A`'s parts times as many of `b`'s bytes, from byte `first` on.
template <class _A, class _B> __DIALECT_INLINE unsigned dot(unsigned a, unsigned b, int first, unsigned sum) {
    for (int i = 0; i < int(4 / sizeof(_A)); i++) sum += part<_A>(a, i) * part<_B>(b, first + i);
    return sum;
}

} // namespace __dialect

#define __DIALECT_DOT(name, wide, first)                                       \
    __DIALECT_FALLBACK int name(int a, int b, int sum) {                       \
        return __dialect::dot<signed wide, signed char>(a, b, first, sum);     \
    }                                                                          \
    __DIALECT_FALLBACK unsigned name(unsigned a, unsigned b, unsigned sum) {   \
        return __dialect::dot<unsigned wide, unsigned char>(a, b, first, sum); \
    }
__DIALECT_DOT(__dp4a, char, 0)
__DIALECT_DOT(__dp2a_lo, short, 0)
__DIALECT_DOT(__dp2a_hi, short, 2)
#undef __DIALECT_DOT

#define __DIALECT_PARTS(name, type, ...)                                                   \
    template <class _Part = type> __DIALECT_INLINE unsigned name(unsigned x, unsigned y) { \
        return __dialect::by_parts<_Part>(x, y, [](int a, int b) { return __VA_ARGS__; }); \
    }
#define __DIALECT_SIZES(name, sign, ...) \
    __DIALECT_PARTS(name##2, sign short, __VA_ARGS__) __DIALECT_PARTS(name##4, sign char, __VA_ARGS__)
#define __DIALECT_SIGNS(name, ...) \
    __DIALECT_SIZES(name##s, signed, __VA_ARGS__) __DIALECT_SIZES(name##u, unsigned, __VA_ARGS__)
__DIALECT_SIZES(__vadd, unsigned, a + b)
__DIALECT_SIZES(__vsub, unsigned, a - b)
__DIALECT_SIZES(__vaddss, signed, __dialect::saturated<_Part>(a + b))
__DIALECT_SIZES(__vaddus, unsigned, __dialect::saturated<_Part>(a + b))
__DIALECT_SIZES(__vsubss, signed, __dialect::saturated<_Part>(a - b))
__DIALECT_SIZES(__vsubus, unsigned, __dialect::saturated<_Part>(a - b))
__DIALECT_SIZES(__vavgu, unsigned, (a + b + 1) / 2)
__DIALECT_SIZES(__vcmpeq, unsigned, -(a == b))
__DIALECT_SIZES(__vcmpne, unsigned, -(a != b))
__DIALECT_SIGNS(__vcmplt, -(a < b))
__DIALECT_SIGNS(__vcmple, -(a <= b))
__DIALECT_SIGNS(__vcmpgt, -(a > b))
__DIALECT_SIGNS(__vcmpge, -(a >= b))
__DIALECT_SIGNS(__vmin, a < b ? a : b)
__DIALECT_SIGNS(__vmax, a > b ? a : b)
__DIALECT_SIGNS(__vabsdiff, a > b ? a - b : b - a)
#undef __DIALECT_SIGNS
#undef __DIALECT_SIZES
#undef __DIALECT_PARTS

__DIALECT_FALLBACK unsigned __vsadu4(unsigned a, unsigned b) { return __builtin_amdgcn_sad_u8(a, b, 0); }
__DIALECT_FALLBACK unsigned __vsadu2(unsigned a, unsigned b) { return __builtin_amdgcn_sad_u16(a, b, 0); }
