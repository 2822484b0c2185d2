// <assert.h>. As in C, each inclusion looks at NDEBUG afresh.

#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#elif defined(__HIPCC_RTC__)
#define assert(...) \
    ((__VA_ARGS__) ? (void)0 : __assert_fail(#__VA_ARGS__, __FILE__, __LINE__, __PRETTY_FUNCTION__))
#else
#define assert(...) \
    ((__VA_ARGS__) ? (void)0 : __assertfail(#__VA_ARGS__, __FILE__, __LINE__, __PRETTY_FUNCTION__, 1))
#endif
