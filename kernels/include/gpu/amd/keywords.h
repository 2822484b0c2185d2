// CUDA's keywords and statements, for hiprtc.
#pragma once

#define __builtin_align__(bytes) __attribute__((aligned(bytes)))

// Hints that AMD's hardware has no use for.
#ifndef __grid_constant__
#define __grid_constant__
#endif
#define __maxnreg__(count)

#define __trap() __builtin_trap()
#define __brkpt() __builtin_debugtrap()

// `s_sleep` takes only a constant. Eight stands for about 512 cycles, or 256 ns.
__DIALECT_FALLBACK void __nanosleep(unsigned nanoseconds) {
    // CUDA sleeps for a millisecond at most.
    unsigned steps = (nanoseconds < 1000000 ? nanoseconds : 1000000) / 256;
    __builtin_amdgcn_s_sleep(1);
    while (steps--) __builtin_amdgcn_s_sleep(8);
}
