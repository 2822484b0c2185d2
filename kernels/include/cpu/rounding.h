// Intrinsics that name their rounding, and those that reinterpret bits.
#pragma once

namespace __async_hip {

// By the intrinsics' suffixes: to nearest, toward zero, up and down.
enum class Rounding { rn, rz, ru, rd };

int set_rounding(int) noexcept __asm__("fesetround");

// The values of <fenv.h>, which would bring the C++ library's configuration with it.
#if defined(__x86_64__)
constexpr int rounding_codes[] = {0, 0xc00, 0x800, 0x400};
#else
constexpr int rounding_codes[] = {0, 0xc00000, 0x400000, 0x800000};
#endif

// Keeps the optimiser from moving arithmetic on `value` across a change of mode.
template <class T> inline void pin(T& value) {
    __asm__ __volatile__("" : "+m"(value) : : "memory");
}

template <class Result, class Compute, class... Operands>
inline Result rounded(Rounding rounding, Compute compute, Operands... operands) {
    if (rounding == Rounding::rn) return compute(operands...);
    set_rounding(rounding_codes[int(rounding)]);
    (pin(operands), ...);
    Result result = compute(operands...);
    pin(result);
    set_rounding(rounding_codes[int(Rounding::rn)]);
    return result;
}

template <class T> inline T sum(T a, T b) { return a + b; }
template <class T> inline T difference(T a, T b) { return a - b; }
template <class T> inline T product(T a, T b) { return a * b; }
template <class T> inline T quotient(T a, T b) { return a / b; }
template <class T> inline T reciprocal(T a) { return 1 / a; }
template <class T> inline T root(T a) { return ::sqrt(a); }
template <class T> inline T fused(T a, T b, T c) { return ::fma(a, b, c); }
template <class To, class From> inline To convert(From a) { return To(a); }

// As a GPU does, which also makes zero of a NaN.
template <class Integer> constexpr Integer saturate(double x) {
    constexpr bool is_signed = Integer(-1) < 0;
    constexpr Integer greatest = ~0ull >> (64 - 8 * sizeof(Integer) + is_signed);
    constexpr Integer least = is_signed ? -greatest - 1 : 0;
    if (x != x) return 0;
    if (x <= double(least)) return least;
    if (x >= double(greatest)) return greatest;
    // An unsigned conversion would slow the module (src/compile/cpu/conversions.rs).
    return x < 0x1p63 ? Integer((long long)x) : Integer((long long)(x - 0x1p63) + (1ull << 63));
}

template <class Integer> inline Integer to_integer(Rounding rounding, double x) {
    if (rounding == Rounding::rn) x = ::rint(x);
    if (rounding == Rounding::ru) x = ::ceil(x);
    if (rounding == Rounding::rd) x = ::floor(x);
    return saturate<Integer>(x);
}

}  // namespace __async_hip

// Calls `define` with each suffix and its rounding.
#define __ASYNC_HIP_EACH_ROUNDING(define, ...)          \
    define(_rn, __async_hip::Rounding::rn, __VA_ARGS__) \
    define(_rz, __async_hip::Rounding::rz, __VA_ARGS__) \
    define(_ru, __async_hip::Rounding::ru, __VA_ARGS__) \
    define(_rd, __async_hip::Rounding::rd, __VA_ARGS__)

#define __ASYNC_HIP_TO_INTEGER(suffix, rounding, name, From, To)      \
    template <class Result = To> inline Result name##suffix(From x) { \
        return __async_hip::to_integer<Result>(rounding, x);          \
    }
#define __ASYNC_HIP_TO_INTEGERS(stem, From)                                        \
    __ASYNC_HIP_EACH_ROUNDING(__ASYNC_HIP_TO_INTEGER, stem##2int, From, int)       \
    __ASYNC_HIP_EACH_ROUNDING(__ASYNC_HIP_TO_INTEGER, stem##2uint, From, unsigned) \
    __ASYNC_HIP_EACH_ROUNDING(__ASYNC_HIP_TO_INTEGER, stem##2ll, From, long long)  \
    __ASYNC_HIP_EACH_ROUNDING(__ASYNC_HIP_TO_INTEGER, stem##2ull, From, unsigned long long)

#define __ASYNC_HIP_TO_REAL(suffix, rounding, name, From, To)                       \
    template <class T = To> inline T name##suffix(From x) {                         \
        return __async_hip::rounded<T>(rounding, __async_hip::convert<T, From>, x); \
    }
#define __ASYNC_HIP_ARITHMETIC(suffix, rounding, name, Real, operation)           \
    template <class... Operands> inline Real name##suffix(Operands... operands) { \
        return __async_hip::rounded<Real>(rounding, __async_hip::operation<Real>, \
                                          Real(operands)...);                     \
    }
#define __ASYNC_HIP_BOTH_PRECISIONS(name, operation)                               \
    __ASYNC_HIP_EACH_ROUNDING(__ASYNC_HIP_ARITHMETIC, __f##name, float, operation) \
    __ASYNC_HIP_EACH_ROUNDING(__ASYNC_HIP_ARITHMETIC, __d##name, double, operation)

__ASYNC_HIP_TO_INTEGERS(__float, float)
__ASYNC_HIP_TO_INTEGERS(__double, double)

// In place of the C library's, which do not saturate.
#define __ASYNC_HIP_ROUND_TO_INTEGER(Integer, name, to_whole) \
    extern "C" inline Integer name(double x) noexcept {       \
        return __async_hip::saturate<Integer>(to_whole(x));   \
    }                                                         \
    extern "C" inline Integer name##f(float x) noexcept { return name(x); }

__ASYNC_HIP_ROUND_TO_INTEGER(long, lrint, rint)
__ASYNC_HIP_ROUND_TO_INTEGER(long, lround, round)
__ASYNC_HIP_ROUND_TO_INTEGER(long long, llrint, rint)
__ASYNC_HIP_ROUND_TO_INTEGER(long long, llround, round)

__ASYNC_HIP_EACH_ROUNDING(__ASYNC_HIP_TO_REAL, __int2float, int, float)
__ASYNC_HIP_EACH_ROUNDING(__ASYNC_HIP_TO_REAL, __uint2float, unsigned, float)
__ASYNC_HIP_EACH_ROUNDING(__ASYNC_HIP_TO_REAL, __ll2float, long long, float)
__ASYNC_HIP_EACH_ROUNDING(__ASYNC_HIP_TO_REAL, __ull2float, unsigned long long, float)
__ASYNC_HIP_EACH_ROUNDING(__ASYNC_HIP_TO_REAL, __double2float, double, float)
__ASYNC_HIP_EACH_ROUNDING(__ASYNC_HIP_TO_REAL, __ll2double, long long, double)
__ASYNC_HIP_EACH_ROUNDING(__ASYNC_HIP_TO_REAL, __ull2double, unsigned long long, double)
__ASYNC_HIP_BUILTIN double __int2double_rn(int x) { return x; }
__ASYNC_HIP_BUILTIN double __uint2double_rn(unsigned x) { return x; }

__ASYNC_HIP_BOTH_PRECISIONS(add, sum)
__ASYNC_HIP_BOTH_PRECISIONS(sub, difference)
__ASYNC_HIP_BOTH_PRECISIONS(mul, product)
__ASYNC_HIP_BOTH_PRECISIONS(div, quotient)
__ASYNC_HIP_BOTH_PRECISIONS(rcp, reciprocal)
__ASYNC_HIP_BOTH_PRECISIONS(sqrt, root)
__ASYNC_HIP_EACH_ROUNDING(__ASYNC_HIP_ARITHMETIC, __fmaf, float, fused)
__ASYNC_HIP_EACH_ROUNDING(__ASYNC_HIP_ARITHMETIC, __fma, double, fused)
__ASYNC_HIP_BUILTIN float __frsqrt_rn(float x) { return 1 / sqrt(double(x)); }

#define __ASYNC_HIP_REINTERPRET(name, From, To) \
    template <class T = To> inline T name(From x) { return __async_hip::bit_cast<T>(x); }

__ASYNC_HIP_REINTERPRET(__float_as_int, float, int)
__ASYNC_HIP_REINTERPRET(__float_as_uint, float, unsigned)
__ASYNC_HIP_REINTERPRET(__int_as_float, int, float)
__ASYNC_HIP_REINTERPRET(__uint_as_float, unsigned, float)
__ASYNC_HIP_REINTERPRET(__double_as_longlong, double, long long)
__ASYNC_HIP_REINTERPRET(__longlong_as_double, long long, double)

__ASYNC_HIP_BUILTIN int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__ASYNC_HIP_BUILTIN int __double2loint(double x) { return __double_as_longlong(x); }
__ASYNC_HIP_BUILTIN double __hiloint2double(unsigned high, unsigned low) {
    return __longlong_as_double(uint64_t(high) << 32 | low);
}

#undef __ASYNC_HIP_ROUND_TO_INTEGER
#undef __ASYNC_HIP_TO_REAL
#undef __ASYNC_HIP_ARITHMETIC
#undef __ASYNC_HIP_BOTH_PRECISIONS
