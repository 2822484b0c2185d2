// bfloat16 is the upper half of a `float`.
#pragma once

namespace __dialect {

struct bfloat16_bits {
    static __DIALECT_INLINE float widen(unsigned short bits) { return __uint_as_float(unsigned(bits) << 16); }

    static __DIALECT_INLINE unsigned short narrow(float value) {
#if !defined(__HIPCC_RTC__) && __CUDA_ARCH__ >= 800
        unsigned short bits;
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
        return bits;
#else
        // Just under half, and a little more if the last bit kept is odd: ties go to even.
        unsigned bits = __float_as_uint(value);
        return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
    }
};

} // namespace __dialect
