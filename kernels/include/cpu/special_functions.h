// The mathematics that GPUs have beyond the C library's.
#pragma once

namespace __async_hip {

// Reducing before multiplying by pi keeps the zeros exact.
inline double sin_pi(double x) {
    const double turn = ::remainder(x, 2.0);
    return ::sin(M_PI * (::fabs(turn) > 0.5 ? ::copysign(1.0, turn) - turn : turn));
}
inline double cos_pi(double x) { return ::sin(M_PI * (0.5 - ::fabs(::remainder(x, 2.0)))); }

// exp(x^2) erfc(x), by the asymptotic series where the factors would leave a double's range.
inline double scaled_erfc(double x) {
    if (x < 25) return ::exp(x * x) * ::erfc(x);
    double term = 1, total = 1;
    for (int k = 1; k < 10; ++k) total += term *= (0.5 - k) / (x * x);
    return total * M_2_SQRTPI / 2 / x;
}

// Newton's method on log erfc, which is concave, from a start above the root. `y` is in (0, 1].
inline double inverse_erfc_tail(double y) {
    double x = ::sqrt(-::log(y));
    for (int step = 0; step < 8; ++step) {
        const double scaled = scaled_erfc(x);
        x += (::log(scaled) - x * x - ::log(y)) * scaled / M_2_SQRTPI;
    }
    return x;
}

inline double inverse_erf(double y) {
    if (::fabs(y) > 0.5) {
        return ::copysign(::fabs(y) == 1 ? HUGE_VAL : inverse_erfc_tail(1 - ::fabs(y)), y);
    }
    double x = y / M_2_SQRTPI;
    for (int step = 0; step < 5; ++step) x -= (::erf(x) - y) * ::exp(x * x) / M_2_SQRTPI;
    return x;
}

inline double inverse_erfc(double y) {
    return y > 0 && y < 0.5 ? inverse_erfc_tail(y) : inverse_erf(1 - y);
}

}  // namespace __async_hip

// Defines `name` and `namef` by a formula in the double `x`.
#define __ASYNC_HIP_UNARY(name, formula)                                   \
    __ASYNC_HIP_BUILTIN double name(double x) { return formula; }          \
    __ASYNC_HIP_BUILTIN float name##f(float x) { return name(double(x)); } \
    template <class T, __async_hip::IfFloat<T> = 0> inline float name(T x) { return name##f(x); }

__ASYNC_HIP_UNARY(rsqrt, 1 / sqrt(x))
__ASYNC_HIP_UNARY(rcbrt, 1 / cbrt(x))
__ASYNC_HIP_UNARY(sinpi, __async_hip::sin_pi(x))
__ASYNC_HIP_UNARY(cospi, __async_hip::cos_pi(x))
__ASYNC_HIP_UNARY(erfcx, __async_hip::scaled_erfc(x))
__ASYNC_HIP_UNARY(erfinv, __async_hip::inverse_erf(x))
__ASYNC_HIP_UNARY(erfcinv, __async_hip::inverse_erfc(x))
__ASYNC_HIP_UNARY(normcdf, erfc(-x * M_SQRT1_2) / 2)
__ASYNC_HIP_UNARY(normcdfinv, -M_SQRT2 * __async_hip::inverse_erfc(2 * x))

#define __ASYNC_HIP_IN_PRECISION(T, f)                                                           \
    __ASYNC_HIP_BUILTIN void sincospi##f(T x, T* sine, T* cosine) {                              \
        *sine = sinpi(x);                                                                        \
        *cosine = cospi(x);                                                                      \
    }                                                                                            \
    __ASYNC_HIP_BUILTIN T rhypot##f(T a, T b) { return 1 / hypot(a, b); }                        \
    __ASYNC_HIP_BUILTIN T norm3d##f(T a, T b, T c) { return hypot(hypot(a, b), c); }             \
    __ASYNC_HIP_BUILTIN T rnorm3d##f(T a, T b, T c) { return 1 / norm3d##f(a, b, c); }           \
    __ASYNC_HIP_BUILTIN T norm4d##f(T a, T b, T c, T d) { return hypot(norm3d##f(a, b, c), d); } \
    __ASYNC_HIP_BUILTIN T rnorm4d##f(T a, T b, T c, T d) { return 1 / norm4d##f(a, b, c, d); }

__ASYNC_HIP_IN_PRECISION(float, f)
__ASYNC_HIP_IN_PRECISION(double, )

// The fast intrinsics are the accurate functions here. glibc's <math.h> declares most of these
// names without defining them, so they are given the symbols of the plain ones.
extern "C" {
float __expf(float) noexcept __asm__("expf");
float __exp10f(float) noexcept __asm__("exp10f");
float __logf(float) noexcept __asm__("logf");
float __log2f(float) noexcept __asm__("log2f");
float __log10f(float) noexcept __asm__("log10f");
float __sinf(float) noexcept __asm__("sinf");
float __cosf(float) noexcept __asm__("cosf");
float __tanf(float) noexcept __asm__("tanf");
float __tanhf(float) noexcept __asm__("tanhf");
float __powf(float, float) noexcept __asm__("powf");
void __sincosf(float, float*, float*) noexcept __asm__("sincosf");
}

__ASYNC_HIP_BUILTIN float __fdividef(float a, float b) { return a / b; }
__ASYNC_HIP_BUILTIN float fdividef(float a, float b) { return a / b; }
__ASYNC_HIP_BUILTIN float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }

#undef __ASYNC_HIP_UNARY
#undef __ASYNC_HIP_IN_PRECISION
