// Textures and surfaces, declared only so that using one gives an error that says why.
#pragma once

typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;
typedef unsigned long long hipTextureObject_t, hipSurfaceObject_t;

#define __ASYNC_HIP_REFUSE(name)                                                        \
    template <class T = float, class... Arguments> T name(Arguments...) {               \
        static_assert(__async_hip::never<T>,                                            \
                      #name ": the CPU backend does not support textures or surfaces"); \
    }
#define __ASYNC_HIP_REFUSE_ALL(shape)                                  \
    __ASYNC_HIP_REFUSE(tex##shape) __ASYNC_HIP_REFUSE(tex##shape##Lod) \
    __ASYNC_HIP_REFUSE(surf##shape##read) __ASYNC_HIP_REFUSE(surf##shape##write)

__ASYNC_HIP_REFUSE(tex1Dfetch) __ASYNC_HIP_REFUSE(tex2Dgather)
__ASYNC_HIP_REFUSE_ALL(1D) __ASYNC_HIP_REFUSE_ALL(2D) __ASYNC_HIP_REFUSE_ALL(3D)
__ASYNC_HIP_REFUSE_ALL(1DLayered) __ASYNC_HIP_REFUSE_ALL(2DLayered) __ASYNC_HIP_REFUSE_ALL(Cubemap)

#undef __ASYNC_HIP_REFUSE
#undef __ASYNC_HIP_REFUSE_ALL
