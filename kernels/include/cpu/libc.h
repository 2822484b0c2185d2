// The parts of the C library, other than mathematics, that kernels may use without a header.
#pragma once

namespace __async_hip {
int print_to_descriptor(int, const char*, __builtin_va_list) __asm__("vdprintf");
}

extern "C" {

void* memcpy(void*, const void*, size_t) noexcept;
void* memset(void*, int, size_t) noexcept;
void* malloc(size_t) noexcept;
void free(void*) noexcept;

typedef long clock_t;
inline clock_t clock() noexcept { return clock64(); }

// Fails the device and not the process.
__attribute__((__noreturn__)) void abort() noexcept { __trap(); }

// Unbuffered, so that the text is out by the time that the launch has finished.
int printf(const char* format, ...) {
    __builtin_va_list arguments;
    __builtin_va_start(arguments, format);
    const int written = __async_hip::print_to_descriptor(1, format, arguments);
    __builtin_va_end(arguments);
    return written;
}

}  // extern "C"
