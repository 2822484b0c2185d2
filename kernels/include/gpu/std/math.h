// The functions of <math.h> and <cmath>, with the mixed arguments that C++ allows.
#pragma once

#ifndef __HIPCC_RTC__
// NVRTC has only the forms whose arguments are all `float` or all `double`.
#define __DIALECT_UNARY(name)                                                  \
    template <class _T, __dialect::only_if<__dialect::integer<_T>::value> = 0> \
    __DIALECT_INLINE auto name(_T x) { return name(double(x)); }
#define __DIALECT_BINARY(name)                                                                          \
    template <class _A, class _B,                                                                       \
              __dialect::only_if<__dialect::number<_A>::value && __dialect::number<_B>::value> = 0>     \
    __DIALECT_INLINE auto name(_A a, _B b) {                                                            \
        using _Real = __dialect::either<__dialect::same<decltype(a + b), float>::value, float, double>; \
        return name(_Real(a), _Real(b));                                                                \
    }
__DIALECT_UNARY(acos) __DIALECT_UNARY(acosh) __DIALECT_UNARY(asin)
__DIALECT_UNARY(asinh) __DIALECT_UNARY(atan) __DIALECT_UNARY(atanh)
__DIALECT_UNARY(cbrt) __DIALECT_UNARY(ceil) __DIALECT_UNARY(cos)
__DIALECT_UNARY(cosh) __DIALECT_UNARY(erf) __DIALECT_UNARY(erfc)
__DIALECT_UNARY(exp) __DIALECT_UNARY(exp2) __DIALECT_UNARY(expm1)
__DIALECT_UNARY(fabs) __DIALECT_UNARY(floor) __DIALECT_UNARY(lgamma)
__DIALECT_UNARY(log) __DIALECT_UNARY(log10) __DIALECT_UNARY(log1p)
__DIALECT_UNARY(log2) __DIALECT_UNARY(logb) __DIALECT_UNARY(nearbyint)
__DIALECT_UNARY(rint) __DIALECT_UNARY(round) __DIALECT_UNARY(sin)
__DIALECT_UNARY(sinh) __DIALECT_UNARY(sqrt) __DIALECT_UNARY(tan)
__DIALECT_UNARY(tanh) __DIALECT_UNARY(tgamma) __DIALECT_UNARY(trunc)
__DIALECT_UNARY(rsqrt)
__DIALECT_BINARY(atan2) __DIALECT_BINARY(copysign) __DIALECT_BINARY(fdim)
__DIALECT_BINARY(fmax) __DIALECT_BINARY(fmin) __DIALECT_BINARY(fmod)
__DIALECT_BINARY(hypot) __DIALECT_BINARY(nextafter) __DIALECT_BINARY(pow)
__DIALECT_BINARY(remainder)
__DIALECT_UNARY(isnan) __DIALECT_UNARY(isinf) __DIALECT_UNARY(isfinite)
#undef __DIALECT_UNARY
#undef __DIALECT_BINARY

template <class _T, __dialect::only_if<__dialect::integer<_T>::value> = 0>
__DIALECT_INLINE double ldexp(_T x, int exponent) { return ldexp(double(x), exponent); }

template <class _T> __DIALECT_INLINE bool isnormal(_T x) {
    return isfinite(x) && fabs(x) >= (sizeof x == 4 ? FLT_MIN : DBL_MIN);
}
template <class _A, class _B> __DIALECT_INLINE bool isunordered(_A a, _B b) { return a != a || b != b; }
template <class _A, class _B> __DIALECT_INLINE bool isgreater(_A a, _B b) { return a > b; }
template <class _A, class _B> __DIALECT_INLINE bool isgreaterequal(_A a, _B b) { return a >= b; }
template <class _A, class _B> __DIALECT_INLINE bool isless(_A a, _B b) { return a < b; }
template <class _A, class _B> __DIALECT_INLINE bool islessequal(_A a, _B b) { return a <= b; }
#endif

template <class _T> __DIALECT_INLINE int fpclassify(_T x) {
    if (!isfinite(x)) return isnan(x) ? FP_NAN : FP_INFINITE;
    return isnormal(x) ? FP_NORMAL : x == 0 ? FP_ZERO : FP_SUBNORMAL;
}

// Mixed types meet in their common type. The empty pack ranks these below a user's template.
#ifdef __HIPCC_RTC__
// CUDA lets a source define `min(int, int)` for itself, and HIP's would be in the way.
#define min __dialect_min
#define max __dialect_max
#define __DIALECT_EXTREME(name, real, beats)                                                 \
    template <class _A, class _B, class... _None, __dialect::only_if<!sizeof...(_None)> = 0> \
    __host__ __DIALECT_INLINE constexpr auto name(_A a, _B b, _None...) -> decltype(a + b) { \
        decltype(a + b) x = a, y = b;                                                        \
        if constexpr (__dialect::same<decltype(x), float>::value) return real##f(x, y);      \
        else if constexpr (__dialect::same<decltype(x), double>::value) return real(x, y);   \
        else return y beats x ? y : x;                                                       \
    }
#else
#define __DIALECT_EXTREME(name, real, beats)                                                     \
    template <class _A, class _B, class... _None,                                                \
              __dialect::only_if<__dialect::number<_A>::value && __dialect::number<_B>::value && \
                                 !__dialect::same<_A, _B>::value && !sizeof...(_None)> = 0>      \
    __DIALECT_INLINE auto name(_A a, _B b, _None...) {                                           \
        return name(decltype(a + b)(a), decltype(a + b)(b));                                     \
    }
#endif
__DIALECT_EXTREME(min, __builtin_fmin, <)
__DIALECT_EXTREME(max, __builtin_fmax, >)
#undef __DIALECT_EXTREME

namespace std {
using ::acos, ::acosf, ::acosh, ::acoshf, ::asin, ::asinf, ::asinh, ::asinhf, ::atan, ::atanf,
    ::atan2, ::atan2f, ::atanh, ::atanhf, ::cbrt, ::cbrtf, ::ceil, ::ceilf, ::copysign, ::copysignf,
    ::cos, ::cosf, ::cosh, ::coshf, ::erf, ::erff, ::erfc, ::erfcf, ::exp, ::expf, ::exp2, ::exp2f,
    ::expm1, ::expm1f, ::fabs, ::fabsf, ::fdim, ::fdimf, ::floor, ::floorf, ::fma, ::fmaf, ::fmax,
    ::fmaxf, ::fmin, ::fminf, ::fmod, ::fmodf, ::frexp, ::frexpf, ::hypot, ::hypotf, ::ilogb,
    ::ilogbf, ::ldexp, ::ldexpf, ::lgamma, ::lgammaf, ::llrint, ::llrintf, ::llround, ::llroundf,
    ::log, ::logf, ::log10, ::log10f, ::log1p, ::log1pf, ::log2, ::log2f, ::logb, ::logbf, ::lrint,
    ::lrintf, ::lround, ::lroundf, ::modf, ::modff, ::nan, ::nanf, ::nearbyint, ::nearbyintf,
    ::nextafter, ::nextafterf, ::pow, ::powf, ::remainder, ::remainderf, ::remquo, ::remquof,
    ::rint, ::rintf, ::round, ::roundf, ::scalbln, ::scalblnf, ::scalbn, ::scalbnf, ::sin, ::sinf,
    ::sinh, ::sinhf, ::sqrt, ::sqrtf, ::tan, ::tanf, ::tanh, ::tanhf, ::tgamma, ::tgammaf, ::trunc,
    ::truncf;
using ::abs, ::labs, ::llabs, ::fpclassify, ::isfinite, ::isinf, ::isnan, ::isnormal, ::signbit,
    ::isunordered, ::isgreater, ::isgreaterequal, ::isless, ::islessequal;
} // namespace std
