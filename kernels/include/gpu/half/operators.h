// The operators of a 16-bit format. Included once for each format, like types.h.

#define __DIALECT_ARITHMETIC(op, name)                                                          \
    __DIALECT_FALLBACK _One operator op(const _One &a, const _One &b) { return name(a, b); }    \
    __DIALECT_FALLBACK _Two operator op(const _Two &a, const _Two &b) { return name##2(a, b); } \
    __DIALECT_FALLBACK _One &operator op##=(_One &a, const _One &b) { return a = name(a, b); }  \
    __DIALECT_FALLBACK _Two &operator op##=(_Two &a, const _Two &b) { return a = name##2(a, b); }
__DIALECT_ARITHMETIC(+, __hadd)
__DIALECT_ARITHMETIC(-, __hsub)
__DIALECT_ARITHMETIC(*, __hmul)
__DIALECT_ARITHMETIC(/, __hdiv)
#undef __DIALECT_ARITHMETIC

// Pairs compare true when both halves do. `!=` holds for a NaN.
#define __DIALECT_COMPARISON(op, name)                                                            \
    __DIALECT_FALLBACK bool operator op(const _One &a, const _One &b) { return __h##name(a, b); } \
    __DIALECT_FALLBACK bool operator op(const _Two &a, const _Two &b) { return __hb##name##2(a, b); }
__DIALECT_COMPARISON(==, eq)
__DIALECT_COMPARISON(!=, neu)
__DIALECT_COMPARISON(<, lt)
__DIALECT_COMPARISON(<=, le)
__DIALECT_COMPARISON(>, gt)
__DIALECT_COMPARISON(>=, ge)
#undef __DIALECT_COMPARISON

#define __DIALECT_UNARY(type, negate, ...)                                              \
    __DIALECT_FALLBACK type operator+(const type &a) { return a; }                      \
    __DIALECT_FALLBACK type operator-(const type &a) { return negate(a); }              \
    __DIALECT_FALLBACK type &operator++(type &a) { return a += type(__VA_ARGS__); }     \
    __DIALECT_FALLBACK type &operator--(type &a) { return a -= type(__VA_ARGS__); }     \
    __DIALECT_FALLBACK type operator++(type &a, int) { type old = a; return ++a, old; } \
    __DIALECT_FALLBACK type operator--(type &a, int) { type old = a; return --a, old; }
__DIALECT_UNARY(_One, __hneg, 1.0f)
__DIALECT_UNARY(_Two, __hneg2, 1.0f, 1.0f)
#undef __DIALECT_UNARY
