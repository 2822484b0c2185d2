// Conversions for floating-point formats of 16 bits.
#pragma once

namespace __async_hip {

// Not `uint64_t`, which generated kernels define as a macro.
using Word = unsigned long long;

// Exact, or else odd in the last bit that it keeps, so that rounding it again does no harm.
template <class Number> constexpr double to_double(Number x) {
    if constexpr (is_integer<Number> && sizeof(Number) == 8) {
        if (double(x) >= 0x1p53 || double(x) <= -0x1p53) {
            return double((x & ~Number(0x7ff)) | (x & 0x7ff ? 0x800 : 0));
        }
    }
    return double(x);
}

// a * b + c, inexact in the same harmless way. The product of two short numbers is exact.
inline double multiply_add(double a, double b, double c) {
    const double product = a * b, total = product + c, kept = total - product;
    const double error = (product - (total - kept)) + (c - kept);
    if (error == 0 || error != error) return total;
    const bool is_too_large = (error < 0) != (total < 0);
    return bit_cast<double>((bit_cast<Word>(total) - is_too_large) | 1);
}

template <int fraction_bits> struct Float16Format {
    static constexpr int bias = (1 << (14 - fraction_bits)) - 1;
    static constexpr unsigned infinity = 0x7fff >> fraction_bits << fraction_bits;

    static constexpr float widen(unsigned bits) {
        if (bias == 127) return bit_cast<float>(bits << 16);
        const unsigned sign = (bits & 0x8000) << 16, magnitude = bits & 0x7fff;
        const unsigned aligned = magnitude << (23 - fraction_bits);
        if (magnitude >= infinity) return bit_cast<float>(sign | aligned | 0x7f800000);
        // One multiplication corrects the exponent's bias and normalises a subnormal number.
        return bit_cast<float>(sign | aligned) * bit_cast<float>(unsigned(254 - bias) << 23);
    }

    static constexpr unsigned short narrow(double x, Rounding rounding) {
        if (x != x) return 0x7fff;
        const Word bits = bit_cast<Word>(x), unit = Word(1) << 52;
        const unsigned sign = bits >> 48 & 0x8000;
        const int exponent = bits >> 52 & 0x7ff;
        if (exponent == 0x7ff) return sign | infinity;

        const Word significand = bits % unit | (exponent ? unit : 0);
        const int above_subnormal = exponent - 1023 + bias - 1;
        const int lost = 52 - fraction_bits - (above_subnormal < 0 ? above_subnormal : 0);
        const int shift = lost < 63 ? lost : 63;
        const Word kept = significand >> shift, rest = significand - (kept << shift);
        const Word tie = Word(1) << (shift - 1);

        const bool is_nearest = rounding == Rounding::rn;
        const bool is_outward = rounding == (sign ? Rounding::rd : Rounding::ru);
        const bool goes_up = is_nearest ? rest + kept % 2 > tie : is_outward && rest != 0;
        // The leading one, and any carry, add themselves to the exponent.
        const Word base = above_subnormal > 0 ? above_subnormal << fraction_bits : 0;
        const Word magnitude = base + kept + goes_up;
        if (magnitude < infinity) return sign | magnitude;
        return sign | (is_nearest || is_outward ? infinity : infinity - 1);
    }
};

}  // namespace __async_hip

// Joins two tokens once any macros among them have been expanded.
#define __ASYNC_HIP_PASTE(left, right) __ASYNC_HIP_PASTE_AS_IS(left, right)
#define __ASYNC_HIP_PASTE_AS_IS(left, right) left##right
