// Atomics on the types that only one vendor covers: every 64-bit integer, `float` and `double`.
#pragma once

namespace __dialect {

template <class _T> using word_of = either<sizeof(_T) == 4, unsigned, unsigned long long>;
template <class _T>
using wide_integer = one_of<_T, long, unsigned long, long long, unsigned long long>;
template <class _T> using if_wide = only_if<wide_integer<_T>::value, _T>;
template <class _T>
using if_wide_or_real = only_if<wide_integer<_T>::value || one_of<_T, float, double>::value, _T>;

// Replaces a value with `change` of it. `swap` compares bits, so a NaN cannot loop for ever.
template <class _T, class _Swap, class _Change>
__DIALECT_INLINE _T update(_T *address, _Swap swap, _Change change) {
    using _Word = word_of<_T>;
    _Word seen = *(volatile _Word *)address, expected;
    do {
        expected = seen;
        seen = swap((_Word *)address, expected, bits_as<_Word>(_T(change(bits_as<_T>(expected)))));
    } while (seen != expected);
    return bits_as<_T>(seen);
}

// The same for 16 bits, by way of the aligned word that holds them.
template <class _T, class _Change> __DIALECT_INLINE _T update_short(_T *address, _Change change) {
    unsigned offset = (size_t)address & 2, shift = offset * 8;
    auto part = [=](unsigned word) { return bits_as<_T>((unsigned short)(word >> shift)); };
    auto swap = [](unsigned *word, unsigned from, unsigned to) { return atomicCAS(word, from, to); };
    return part(update((unsigned *)((char *)address - offset), swap, [=](unsigned word) {
        return (word & ~(0xffffu << shift)) | unsigned(bits_as<unsigned short>(_T(change(part(word))))) << shift;
    }));
}

} // namespace __dialect

#define __DIALECT_ON_BITS(name, result)                                                          \
    template <class _T>                                                                          \
    __DIALECT_INLINE __dialect::result<_T> name(_T *address, __dialect::given<_T> value) {       \
        using _Word = __dialect::word_of<_T>;                                                    \
        return __dialect::bits_as<_T>(name((_Word *)address, __dialect::bits_as<_Word>(value))); \
    }

#define __DIALECT_EXTREME(name, scope, beats)                                                               \
    template <class _T>                                                                                     \
    __DIALECT_INLINE __dialect::if_wide_or_real<_T> name##scope(_T *address, __dialect::given<_T> value) {  \
        if constexpr (__dialect::same<_T, unsigned long>::value) {                                          \
            return name##scope((unsigned long long *)address, (unsigned long long)value);                   \
        } else if constexpr (__dialect::same<_T, long>::value) {                                            \
            return name##scope((long long *)address, (long long)value);                                     \
        } else {                                                                                            \
            using _Word = __dialect::word_of<_T>;                                                           \
            auto swap = [](_Word *word, _Word from, _Word to) { return atomicCAS##scope(word, from, to); }; \
            return __dialect::update(address, swap, [=](_T old) { return value beats old ? value : old; }); \
        }                                                                                                   \
    }

#define __DIALECT_ATOMICS(scope)                                                                   \
    __DIALECT_ON_BITS(atomicAdd##scope, if_wide)                                                   \
    __DIALECT_ON_BITS(atomicAnd##scope, if_wide)                                                   \
    __DIALECT_ON_BITS(atomicOr##scope, if_wide)                                                    \
    __DIALECT_ON_BITS(atomicXor##scope, if_wide)                                                   \
    __DIALECT_ON_BITS(atomicExch##scope, if_wide_or_real)                                          \
    __DIALECT_EXTREME(atomicMin, scope, <)                                                         \
    __DIALECT_EXTREME(atomicMax, scope, >)                                                         \
    template <class _T>                                                                            \
    __DIALECT_INLINE __dialect::if_wide_or_real<_T> atomicSub##scope(_T *address,                  \
                                                                     __dialect::given<_T> value) { \
        return atomicAdd##scope(address, _T(-value));                                              \
    }                                                                                              \
    template <class _T>                                                                            \
    __DIALECT_INLINE __dialect::if_wide_or_real<_T> atomicCAS##scope(                              \
        _T *address, __dialect::given<_T> from, __dialect::given<_T> to) {                         \
        using _Word = __dialect::word_of<_T>;                                                      \
        return __dialect::bits_as<_T>(atomicCAS##scope(                                            \
            (_Word *)address, __dialect::bits_as<_Word>(from), __dialect::bits_as<_Word>(to)));    \
    }

__DIALECT_ATOMICS()
__DIALECT_ATOMICS(_system)
#ifndef __HIPCC_RTC__
__DIALECT_ATOMICS(_block)
#endif

#undef __DIALECT_ATOMICS
#undef __DIALECT_EXTREME
#undef __DIALECT_ON_BITS
