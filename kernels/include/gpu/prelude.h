// Precedes every source that hiprtc or NVRTC compiles, and supplies the basics that only one of
// them has built in. It defines no variable or kernel, since those would appear in every module.

#ifndef NULL
#define NULL nullptr
#endif

#ifdef __HIPCC_RTC__

#define __trap() __builtin_trap()

#ifndef assert
#define assert(condition) \
    ((condition) ? (void)0 : __assert_fail(#condition, __FILE__, __LINE__, __PRETTY_FUNCTION__))
#endif

#endif
