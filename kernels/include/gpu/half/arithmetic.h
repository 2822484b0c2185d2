// The arithmetic of a 16-bit format. Included once for each format, like types.h, after any faster
// versions. A `float` is wide enough that rounding twice changes no sum, product or quotient.

#define __DIALECT_PAIR_1(pair, name) \
    __DIALECT_FALLBACK _Two pair(_Two a) { return _Two(name(a.x), name(a.y)); }
#define __DIALECT_PAIR_2(pair, name) \
    __DIALECT_FALLBACK _Two pair(_Two a, _Two b) { return _Two(name(a.x, b.x), name(a.y, b.y)); }
#define __DIALECT_UNARY(name, pair, ...)                                            \
    __DIALECT_FALLBACK _One name(_One a) { float x = a; return _One(__VA_ARGS__); } \
    __DIALECT_PAIR_1(pair, name)
#define __DIALECT_BINARY(name, pair, ...)                                                          \
    __DIALECT_FALLBACK _One name(_One a, _One b) { float x = a, y = b; return _One(__VA_ARGS__); } \
    __DIALECT_PAIR_2(pair, name)
#define __DIALECT_TERNARY(name, pair, ...)                                             \
    __DIALECT_FALLBACK _One name(_One a, _One b, _One c) { return _One(__VA_ARGS__); } \
    __DIALECT_FALLBACK _Two pair(_Two a, _Two b, _Two c) { return _Two(name(a.x, b.x, c.x), name(a.y, b.y, c.y)); }

#define __DIALECT_BASIC(name, op)                   \
    __DIALECT_BINARY(name, name##2, x op y)         \
    __DIALECT_BINARY(name##_rn, name##2_rn, x op y) \
    __DIALECT_BINARY(name##_sat, name##2_sat, __saturatef(x op y))
__DIALECT_BASIC(__hadd, +)
__DIALECT_BASIC(__hsub, -)
__DIALECT_BASIC(__hmul, *)
__DIALECT_BINARY(__hdiv, __h2div, x / y)
__DIALECT_PAIR_2(__hdiv2, __hdiv)
__DIALECT_BINARY(__hmin, __hmin2, fminf(x, y))
__DIALECT_BINARY(__hmax, __hmax2, fmaxf(x, y))
__DIALECT_BINARY(__hmin_nan, __hmin2_nan, x != x || y != y ? x + y : fminf(x, y))
__DIALECT_BINARY(__hmax_nan, __hmax2_nan, x != x || y != y ? x + y : fmaxf(x, y))
__DIALECT_TERNARY(__hfma, __hfma2, fmaf(a, b, c))
__DIALECT_TERNARY(__hfma_sat, __hfma2_sat, __saturatef(__hfma(a, b, c)))
__DIALECT_TERNARY(__hfma_relu, __hfma2_relu, __hmax_nan(__hfma(a, b, c), _One(0.0f)))

__DIALECT_UNARY(__hneg, __hneg2, -x)
__DIALECT_UNARY(__habs, __habs2, fabsf(x))
__DIALECT_UNARY(hrcp, h2rcp, 1 / x)
#define __DIALECT_MATH(name) __DIALECT_UNARY(h##name, h2##name, name##f(x))
__DIALECT_MATH(ceil) __DIALECT_MATH(floor) __DIALECT_MATH(rint) __DIALECT_MATH(trunc)
__DIALECT_MATH(sqrt) __DIALECT_MATH(rsqrt) __DIALECT_MATH(sin) __DIALECT_MATH(cos)
__DIALECT_MATH(exp) __DIALECT_MATH(exp2) __DIALECT_MATH(exp10) __DIALECT_MATH(tanh)
__DIALECT_MATH(log) __DIALECT_MATH(log2) __DIALECT_MATH(log10)

__DIALECT_FALLBACK bool __hisnan(_One a) { return isnan(float(a)); }
__DIALECT_FALLBACK int __hisinf(_One a) { return isinf(float(a)) ? (float(a) < 0 ? -1 : 1) : 0; }
__DIALECT_FALLBACK _Two __hisnan2(_Two a) { return _Two(_One(float(__hisnan(a.x))), _One(float(__hisnan(a.y)))); }

#define __DIALECT_COMPARE(name, ...)                                                              \
    __DIALECT_FALLBACK bool __h##name(_One a, _One b) { float x = a, y = b; return __VA_ARGS__; } \
    __DIALECT_FALLBACK bool __hb##name##2(_Two a, _Two b) {                                       \
        return __h##name(a.x, b.x) && __h##name(a.y, b.y);                                        \
    }                                                                                             \
    __DIALECT_FALLBACK _Two __h##name##2(_Two a, _Two b) {                                        \
        return _Two(_One(float(__h##name(a.x, b.x))), _One(float(__h##name(a.y, b.y))));          \
    }                                                                                             \
    __DIALECT_FALLBACK unsigned __h##name##2_mask(_Two a, _Two b) {                               \
        return __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u;                 \
    }
// The forms that end in `u` also hold when either side is NaN.
#define __DIALECT_RELATION(name, ...) \
    __DIALECT_COMPARE(name, __VA_ARGS__) __DIALECT_COMPARE(name##u, x != x || y != y || __VA_ARGS__)
__DIALECT_RELATION(eq, x == y)
__DIALECT_RELATION(ne, x < y || x > y)
__DIALECT_RELATION(lt, x < y)
__DIALECT_RELATION(le, x <= y)
__DIALECT_RELATION(gt, x > y)
__DIALECT_RELATION(ge, x >= y)

__DIALECT_FALLBACK _One atomicAdd(_One *address, _One value) {
    return __dialect::update_short(address, [=](_One old) { return __hadd(old, value); });
}
__DIALECT_FALLBACK _Two atomicAdd(_Two *address, _Two value) {
    auto swap = [](unsigned *word, unsigned from, unsigned to) { return atomicCAS(word, from, to); };
    return __dialect::update(address, swap, [=](_Two old) { return __hadd2(old, value); });
}
#ifdef __HIPCC_RTC__
__DIALECT_FALLBACK _One unsafeAtomicAdd(_One *address, _One value) { return atomicAdd(address, value); }
__DIALECT_FALLBACK _Two unsafeAtomicAdd(_Two *address, _Two value) { return atomicAdd(address, value); }
#endif

#undef __DIALECT_RELATION
#undef __DIALECT_COMPARE
#undef __DIALECT_MATH
#undef __DIALECT_BASIC
#undef __DIALECT_TERNARY
#undef __DIALECT_BINARY
#undef __DIALECT_UNARY
#undef __DIALECT_PAIR_2
#undef __DIALECT_PAIR_1
