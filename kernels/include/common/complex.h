// <cuComplex.h> and <hip/hip_complex.h>: a complex number is a vector of two.
#pragma once

#define __COMPLEX_FUNCTION template <int = 0> __host__ __device__ inline

#define __COMPLEX(_V, _T, _C, make, prefix, f)                                                   \
    typedef _V _C;                                                                               \
    __COMPLEX_FUNCTION _C make(_T __re, _T __im) { return _C{__re, __im}; }                      \
    __COMPLEX_FUNCTION _T prefix##Creal##f(_C __a) { return __a.x; }                             \
    __COMPLEX_FUNCTION _T prefix##Cimag##f(_C __a) { return __a.y; }                             \
    __COMPLEX_FUNCTION _T prefix##Cabs##f(_C __a) { return hypot##f(__a.x, __a.y); }             \
    __COMPLEX_FUNCTION _C prefix##Conj##f(_C __a) { return _C{__a.x, -__a.y}; }                  \
    __COMPLEX_FUNCTION _C prefix##Cadd##f(_C __a, _C __b) {                                      \
        return _C{__a.x + __b.x, __a.y + __b.y};                                                 \
    }                                                                                            \
    __COMPLEX_FUNCTION _C prefix##Csub##f(_C __a, _C __b) {                                      \
        return _C{__a.x - __b.x, __a.y - __b.y};                                                 \
    }                                                                                            \
    __COMPLEX_FUNCTION _C prefix##Cmul##f(_C __a, _C __b) {                                      \
        return _C{__a.x * __b.x - __a.y * __b.y, __a.x * __b.y + __a.y * __b.x};                 \
    }                                                                                            \
    __COMPLEX_FUNCTION _C prefix##Cfma##f(_C __a, _C __b, _C __c) {                              \
        return prefix##Cadd##f(prefix##Cmul##f(__a, __b), __c);                                  \
    }                                                                                            \
    /* Scaled first, since the divisor's square may be out of range. */                          \
    __COMPLEX_FUNCTION _C prefix##Cdiv##f(_C __a, _C __b) {                                      \
        const _T __scale = fmax##f(fabs##f(__b.x), fabs##f(__b.y));                              \
        const _C __unit{__b.x / __scale, -__b.y / __scale};                                      \
        const _C __top = prefix##Cmul##f(_C{__a.x / __scale, __a.y / __scale}, __unit);          \
        const _T __square = __unit.x * __unit.x + __unit.y * __unit.y;                           \
        return _C{__top.x / __square, __top.y / __square};                                       \
    }

#define __COMPLEX_FAMILY(prefix)                                                                 \
    __COMPLEX(float2, float, prefix##FloatComplex, make_##prefix##FloatComplex, prefix, f)       \
    __COMPLEX(double2, double, prefix##DoubleComplex, make_##prefix##DoubleComplex, prefix, )    \
    typedef float2 prefix##Complex;                                                              \
    __COMPLEX_FUNCTION float2 make_##prefix##Complex(float __re, float __im) {                   \
        return float2{__re, __im};                                                               \
    }                                                                                            \
    __COMPLEX_FUNCTION double2 prefix##ComplexFloatToDouble(float2 __a) {                        \
        return double2{double(__a.x), double(__a.y)};                                            \
    }                                                                                            \
    __COMPLEX_FUNCTION float2 prefix##ComplexDoubleToFloat(double2 __a) {                        \
        return float2{float(__a.x), float(__a.y)};                                               \
    }

__COMPLEX_FAMILY(cu)
// A release of hiprtc that has these built in leaves its header's guard defined.
#ifndef HIP_INCLUDE_HIP_AMD_DETAIL_HIP_COMPLEX_H
__COMPLEX_FAMILY(hip)
#endif

#undef __COMPLEX_FAMILY
#undef __COMPLEX
#undef __COMPLEX_FUNCTION
