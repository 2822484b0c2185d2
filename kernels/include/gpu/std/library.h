// What kernels can use of <stdio.h>, <stdlib.h>, <string.h>, <time.h>, <inttypes.h> and <new>.
#pragma once

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1

#define PRId32 "d"
#define PRIi32 "i"
#define PRIu32 "u"
#define PRIx32 "x"
#define PRId64 "lld"
#define PRIi64 "lli"
#define PRIu64 "llu"
#define PRIx64 "llx"

#ifdef __HIPCC_RTC__
typedef long clock_t;

// A template, in case a release of hiprtc has the plain form.
template <class _T> __DIALECT_INLINE void *operator new(size_t, _T *place) noexcept { return place; }
#endif

namespace std {
using ::clock, ::clock_t, ::free, ::malloc, ::memcpy, ::memset, ::printf;
}
