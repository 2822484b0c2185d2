// Fails the device at a cast to an unsigned integer that is out of range, in a build that cannot
// make it saturate (src/compile/cpu/conversions.rs).
#pragma once

namespace __async_hip {

// The layouts are those of the undefined-behaviour sanitizer.
struct CastType {
    unsigned short kind;
    // Twice the logarithm of the bits, and one more if it is signed.
    unsigned short shape;
};

struct Cast {
    const char* file;
    unsigned line, column;
    const CastType *from, *to;
};

}  // namespace __async_hip

__ASYNC_HIP_HOOK void __ubsan_handle_float_cast_overflow(void* site, void*) {
    const auto* const cast = static_cast<const __async_hip::Cast*>(site);
    if (cast->to->shape % 2 == 0 && cast->to->shape / 2 >= 5) {
        __async_hip::trap("the value fits the unsigned type (to saturate, set CXX to clang++)",
                          cast->file, cast->line);
    }
}
