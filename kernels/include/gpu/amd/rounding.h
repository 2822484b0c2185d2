// CUDA's arithmetic that rounds up, down or toward zero. Each works out which side of the nearest
// result the exact one is on, and steps that way if it should.
#pragma once

namespace __dialect {

// `error` has the sign of the exact result less `near`. `toward` is 1, -1, or 0 for zero.
template <class _T, class _E> __DIALECT_INLINE _T stepped(_T near, _E error, int toward) {
    int side = (error > 0) - (error < 0);
    bool inward = side == (__builtin_signbit(near) ? 1 : -1);
    if (!side || (toward ? side != toward : !inward)) return near;
    return bits_as<_T>(word_of<_T>(bits_as<word_of<_T>>(near) + (inward ? -1 : 1)));
}

template <class _T> __DIALECT_INLINE _T sum(_T a, _T b, int toward) {
#pragma clang fp contract(off)
    _T near = a + b;
    // Terms that cancel give -0 when rounding down.
    if (near == 0 && toward < 0) return bits_as<word_of<_T>>(a) | bits_as<word_of<_T>>(b) ? -_T(0) : 0;
    return stepped(near, fabs(a) > fabs(b) ? b - (near - a) : a - (near - b), toward);
}

// These three find the error among scaled values, where it cannot underflow.
template <class _T> __DIALECT_INLINE _T product(_T a, _T b, int toward) {
    int left, right;
    _T near = a * b, x = frexp(a, &left), y = frexp(b, &right);
    return stepped(near, fma(x, y, -ldexp(near, -left - right)), toward);
}

template <class _T> __DIALECT_INLINE _T quotient(_T a, _T b, int toward) {
    int left, right;
    _T near = a / b, x = frexp(a, &left), y = frexp(b, &right);
    return stepped(near, fma(-ldexp(near, right - left), y, x) * y, toward);
}

template <class _T> __DIALECT_INLINE _T root(_T a, int toward) {
    int exponent;
    _T near = sqrt(a), x = frexp(near, &exponent);
    return stepped(near, fma(-x, x, ldexp(a, -2 * exponent)), toward);
}

// The product is exact as a `double`, and two roundings in one direction make one.
__DIALECT_FALLBACK float fused(float a, float b, float c, int toward) {
    double wide = sum(double(a) * b, double(c), toward);
    return stepped(float(wide), wide - float(wide), toward);
}

} // namespace __dialect

#define __DIALECT_ROUNDED(prefix, type, mode, toward)                                                       \
    __DIALECT_FALLBACK type prefix##add##mode(type a, type b) { return __dialect::sum(a, b, toward); }      \
    __DIALECT_FALLBACK type prefix##sub##mode(type a, type b) { return __dialect::sum(a, -b, toward); }     \
    __DIALECT_FALLBACK type prefix##mul##mode(type a, type b) { return __dialect::product(a, b, toward); }  \
    __DIALECT_FALLBACK type prefix##div##mode(type a, type b) { return __dialect::quotient(a, b, toward); } \
    __DIALECT_FALLBACK type prefix##rcp##mode(type a) { return __dialect::quotient(type(1), a, toward); }   \
    __DIALECT_FALLBACK type prefix##sqrt##mode(type a) { return __dialect::root(a, toward); }
#define __DIALECT_MODE(mode, toward)             \
    __DIALECT_ROUNDED(__f, float, mode, toward)  \
    __DIALECT_ROUNDED(__d, double, mode, toward) \
    __DIALECT_FALLBACK float __fmaf##mode(float a, float b, float c) { return __dialect::fused(a, b, c, toward); }
__DIALECT_MODE(_ru, 1)
__DIALECT_MODE(_rd, -1)
__DIALECT_MODE(_rz, 0)
#undef __DIALECT_MODE
#undef __DIALECT_ROUNDED

// CUDA never fuses these into a multiply-add, and compensated sums depend on that. HIP's are the
// plain operators, and its square root is approximate.
#define __DIALECT_UNFUSED(name, type, op)                      \
    __DIALECT_FALLBACK type __dialect_##name(type a, type b) { \
        _Pragma("clang fp contract(off)") return a op b;       \
    }
__DIALECT_UNFUSED(fadd, float, +) __DIALECT_UNFUSED(dadd, double, +)
__DIALECT_UNFUSED(fsub, float, -) __DIALECT_UNFUSED(dsub, double, -)
__DIALECT_UNFUSED(fmul, float, *) __DIALECT_UNFUSED(dmul, double, *)
#undef __DIALECT_UNFUSED
#define __fadd_rn __dialect_fadd
#define __fsub_rn __dialect_fsub
#define __fmul_rn __dialect_fmul
#define __dadd_rn __dialect_dadd
#define __dsub_rn __dialect_dsub
#define __dmul_rn __dialect_dmul
#define __fsqrt_rn sqrtf
