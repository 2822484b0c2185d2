// <array>.
#pragma once

namespace __dialect_std {

template <class _T, size_t _N> struct array {
    using value_type = _T;

    __DIALECT_INLINE constexpr size_t size() const { return _N; }
    __DIALECT_INLINE constexpr void fill(const _T &value) {
        for (_T &item : __items) item = value;
    }

#define __DIALECT_ACCESS(qualifier)                                                                \
    __DIALECT_INLINE constexpr qualifier _T &operator[](size_t i) qualifier { return __items[i]; } \
    __DIALECT_INLINE constexpr qualifier _T &front() qualifier { return __items[0]; }              \
    __DIALECT_INLINE constexpr qualifier _T &back() qualifier { return __items[_N - 1]; }          \
    __DIALECT_INLINE constexpr qualifier _T *data() qualifier { return __items; }                  \
    __DIALECT_INLINE constexpr qualifier _T *begin() qualifier { return __items; }                 \
    __DIALECT_INLINE constexpr qualifier _T *end() qualifier { return __items + _N; }
    __DIALECT_ACCESS()
    __DIALECT_ACCESS(const)
#undef __DIALECT_ACCESS

    _T __items[_N];
};

} // namespace __dialect_std
