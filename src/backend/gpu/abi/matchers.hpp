// The terms in which tests.rs states what it expects of a vendor's header.
#include <stdbool.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <type_traits>

#ifdef __HIP_PLATFORM_AMD__
// Read as C, the header has none of the template overloads that hide a function's own type.
#pragma push_macro("__cplusplus")
#undef __cplusplus
#include <hip/hip_runtime_api.h>
#pragma pop_macro("__cplusplus")
using HipProperties = hipDeviceProp_tR0600;
using HipKernelNode = hipKernelNodeParams;
#else
#include <cuda.h>
#include <cudaTypedefs.h>
using Location = CUmemLocation;
using PoolAccess = CUmemAccessDesc;
using PoolProperties = CUmemPoolProps;
using CudaKernelNode = CUDA_KERNEL_NODE_PARAMS_v2;
using CudaNodeAttribute = CUkernelNodeAttrValue;
using CudaCopyNode = CUDA_MEMCPY3D;
using CudaFillNode = CUDA_MEMSET_NODE_PARAMS;

// The header declares only a successor that CUDA 12.0 lacks, but keeps the old symbol's type.
#undef cuEventElapsedTime
std::remove_pointer_t<PFN_cuEventElapsedTime_v2000> cuEventElapsedTime;
#endif

template <size_t Bytes>
struct Integer {
  template <class T>
  static constexpr bool is = (std::is_integral_v<T> || std::is_enum_v<T>) && sizeof(T) == Bytes;
};

// A size, a handle or a device address.
struct Word {
  template <class T>
  static constexpr bool is = Integer<8>::is<T> || std::is_pointer_v<T>;
};

template <class Expected>
struct Exactly {
  template <class T>
  static constexpr bool is = std::is_same_v<T, Expected>;
};

template <class Pointee>
struct Pointer {
  template <class T>
  static constexpr bool is =
      std::is_pointer_v<T> && Pointee::template is<std::remove_cv_t<std::remove_pointer_t<T>>>;
};

template <class... Expected>
struct Takes {
  template <class Result, class... Actual>
  static constexpr bool is(Result (*)(Actual...)) {
    if constexpr (sizeof...(Expected) == sizeof...(Actual)) {
      return Integer<4>::is<Result> && (Expected::template is<Actual> && ...);
    }
    return false;
  }
};

#define SPELLING(name) #name

// A header renames a function whose plain symbol is kept only for old programs.
#define SAME_FUNCTION(name, ...)                                                  \
  static_assert(std::string_view(SPELLING(name)) == #name, #name " is outdated"); \
  static_assert(Takes<__VA_ARGS__>::is(&name), #name)

// Some constants are integers cast to pointers, which `static_assert` may not look at.
[[gnu::error("static assertion failed")]] void differs();
#define SAME_VALUE(name, value) if ((long long)(name) != value) differs()

#define SAME_SIZE(type, size, align) \
  static_assert(sizeof(type) == size && alignof(type) == align, #type)

#define SAME_FIELD(type, field, offset, size) \
  static_assert(offsetof(type, field) == offset && sizeof(type::field) == size, #type "::" #field)
