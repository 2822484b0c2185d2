// The parts of <utility> and <algorithm> that kernels use.
#pragma once

#include <async_hip/std/type_traits.h>

// NVRTC has it built in. The compiler looks for it in `std` itself.
#ifdef __HIPCC_RTC__
namespace std {
template <class _T> class initializer_list {
    const _T *__first = nullptr;
    size_t __count = 0;

  public:
    __DIALECT_INLINE constexpr size_t size() const { return __count; }
    __DIALECT_INLINE constexpr const _T *begin() const { return __first; }
    __DIALECT_INLINE constexpr const _T *end() const { return __first + __count; }
};
} // namespace std
#endif

namespace __dialect_std {

// NVRTC has these two built in.
#ifdef __HIPCC_RTC__
template <class _T> __DIALECT_INLINE constexpr remove_reference_t<_T> &&move(_T &&value) {
    return static_cast<remove_reference_t<_T> &&>(value);
}
template <class _T> __DIALECT_INLINE constexpr _T &&forward(remove_reference_t<_T> &value) {
    return static_cast<_T &&>(value);
}
#endif

template <class _T> __DIALECT_INLINE constexpr void swap(_T &a, _T &b) {
    _T held = std::move(a);
    a = std::move(b);
    b = std::move(held);
}

template <class _A, class _B> struct pair {
    _A first;
    _B second;
};
template <class _A, class _B> __DIALECT_INLINE constexpr pair<_A, _B> make_pair(_A a, _B b) {
    return {a, b};
}

// By value, so that a constant argument needs no copy in device memory. The parentheses keep
// users' macros out.
template <class _T> __DIALECT_INLINE constexpr _T(min)(_T a, _T b) { return b < a ? b : a; }
template <class _T> __DIALECT_INLINE constexpr _T(max)(_T a, _T b) { return a < b ? b : a; }
template <class _T> __DIALECT_INLINE constexpr _T(min)(std::initializer_list<_T> values) {
    _T least = *values.begin();
    for (_T value : values) least = value < least ? value : least;
    return least;
}
template <class _T> __DIALECT_INLINE constexpr _T(max)(std::initializer_list<_T> values) {
    _T most = *values.begin();
    for (_T value : values) most = most < value ? value : most;
    return most;
}
template <class _T> __DIALECT_INLINE constexpr _T clamp(_T value, _T low, _T high) {
    return value < low ? low : high < value ? high : value;
}

// `int64_t` is `long` where the source comes from, and so may be compared with one.
template <class _A, class _B>
using __both_wide = enable_if_t<is_integral_v<_A> && is_integral_v<_B> && !is_same_v<_A, _B> &&
                                    sizeof(_A) == 8 && sizeof(_B) == 8 && is_signed_v<_A> == is_signed_v<_B>,
                                _A>;
template <class _A, class _B> __DIALECT_INLINE constexpr __both_wide<_A, _B>(min)(_A a, _B b) {
    return b < a ? b : a;
}
template <class _A, class _B> __DIALECT_INLINE constexpr __both_wide<_A, _B>(max)(_A a, _B b) {
    return a < b ? b : a;
}

} // namespace __dialect_std
