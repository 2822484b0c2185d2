// <cuda_runtime.h> and <hip/hip_runtime.h>: what they bring along of the C++ library.
#pragma once

// These take longer to compile than most kernels, so only a source that says `std` gets them.
#ifdef __ASYNC_HIP_USES_STD__
#include <algorithm>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>
#endif
