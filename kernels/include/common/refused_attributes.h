// Errors in place of the attributes that a compiler ignores, which would give a type another size
// than the source means. Each names its line in a template's argument.
#pragma once

namespace __async_hip {

template <int _Line> struct ext_vector_type_at_line {
    static_assert(_Line < 0, "only clang has `ext_vector_type`; use a type such as float4");
};
template <int _Line> struct vector_size_at_line {
    static_assert(_Line < 0, "NVRTC lacks `vector_size`; use a type such as float4");
};
template <int _Line> struct trailing_attribute_at_line {
    static_assert(_Line < 0, "NVRTC ignores an attribute after a closing brace; put it after `struct`");
};

}  // namespace __async_hip

#define __ASYNC_HIP_REFUSED(what) __aligned__(sizeof(::__async_hip::what##_at_line<__LINE__>))

#ifndef __clang__
#define ext_vector_type(...) __ASYNC_HIP_REFUSED(ext_vector_type)
#define __ext_vector_type__(...) __ASYNC_HIP_REFUSED(ext_vector_type)
#endif

// A source may have a function named `vector_size`, so the library respells the attribute
// (src/compile/preprocess/porting/attributes.rs).
#ifdef __ASYNC_HIP_NVIDIA__
#define __vector_size__(...) __ASYNC_HIP_REFUSED(vector_size)
#endif
