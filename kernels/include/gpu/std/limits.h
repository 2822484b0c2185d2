// <limits>. Parentheses keep users' `min` and `max` macros out.
#pragma once

#include <async_hip/std/type_traits.h>

#define __DIALECT_LIMIT(name, ...) \
    static __host__ __device__ constexpr _T(name)() noexcept { return __VA_ARGS__; }

namespace __dialect {

template <class _T, bool = integer<_T>::value, bool = number<_T>::value> struct limits {
    static constexpr bool is_specialized = false, is_integer = false, is_signed = false;
    static constexpr bool has_infinity = false, has_quiet_NaN = false;
};

template <class _T> struct limits<_T, true, true> {
    static constexpr bool is_specialized = true, is_integer = true, is_exact = true;
    static constexpr bool is_signed = std::is_signed_v<_T>;
    static constexpr bool has_infinity = false, has_quiet_NaN = false, is_iec559 = false;
    static constexpr int radix = 2, digits = same<_T, bool>::value ? 1 : 8 * sizeof(_T) - is_signed;
    static constexpr int digits10 = digits * 3 / 10;
    __DIALECT_LIMIT(max, _T(~0ULL >> (64 - digits)))
    __DIALECT_LIMIT(min, is_signed ? _T(-1 - (long long)(max)()) : _T(0))
    __DIALECT_LIMIT(lowest, (min)())
    __DIALECT_LIMIT(epsilon, 0)
    __DIALECT_LIMIT(infinity, 0)
    __DIALECT_LIMIT(quiet_NaN, 0)
};

#define __DIALECT_REAL(name) (sizeof(_T) == 4 ? FLT_##name : DBL_##name)
template <class _T> struct limits<_T, false, true> {
    static constexpr bool is_specialized = true, is_integer = false, is_exact = false;
    static constexpr bool is_signed = true, has_infinity = true, has_quiet_NaN = true, is_iec559 = true;
    static constexpr int radix = 2, digits = __DIALECT_REAL(MANT_DIG), digits10 = __DIALECT_REAL(DIG);
    static constexpr int min_exponent = __DIALECT_REAL(MIN_EXP), max_exponent = __DIALECT_REAL(MAX_EXP);
    __DIALECT_LIMIT(max, __DIALECT_REAL(MAX))
    __DIALECT_LIMIT(min, __DIALECT_REAL(MIN))
    __DIALECT_LIMIT(lowest, -(max)())
    __DIALECT_LIMIT(epsilon, __DIALECT_REAL(EPSILON))
    __DIALECT_LIMIT(denorm_min, __DIALECT_REAL(TRUE_MIN))
    __DIALECT_LIMIT(infinity, INFINITY)
    __DIALECT_LIMIT(quiet_NaN, NAN)
};
#undef __DIALECT_REAL
#undef __DIALECT_LIMIT

} // namespace __dialect

// Directly in `std`, where users specialise it.
namespace std {
template <class _T> struct numeric_limits : __dialect::limits<remove_cv_t<_T>> {};
}
