// Points the vector types' names at those of vectors.h. hiprtc's own cannot be declared again.
#pragma once

#define char1 __dialect_char1
#define char2 __dialect_char2
#define char3 __dialect_char3
#define char4 __dialect_char4
#define make_char1 make___dialect_char1
#define make_char2 make___dialect_char2
#define make_char3 make___dialect_char3
#define make_char4 make___dialect_char4

#define uchar1 __dialect_uchar1
#define uchar2 __dialect_uchar2
#define uchar3 __dialect_uchar3
#define uchar4 __dialect_uchar4
#define make_uchar1 make___dialect_uchar1
#define make_uchar2 make___dialect_uchar2
#define make_uchar3 make___dialect_uchar3
#define make_uchar4 make___dialect_uchar4

#define short1 __dialect_short1
#define short2 __dialect_short2
#define short3 __dialect_short3
#define short4 __dialect_short4
#define make_short1 make___dialect_short1
#define make_short2 make___dialect_short2
#define make_short3 make___dialect_short3
#define make_short4 make___dialect_short4

#define ushort1 __dialect_ushort1
#define ushort2 __dialect_ushort2
#define ushort3 __dialect_ushort3
#define ushort4 __dialect_ushort4
#define make_ushort1 make___dialect_ushort1
#define make_ushort2 make___dialect_ushort2
#define make_ushort3 make___dialect_ushort3
#define make_ushort4 make___dialect_ushort4

#define int1 __dialect_int1
#define int2 __dialect_int2
#define int3 __dialect_int3
#define int4 __dialect_int4
#define make_int1 make___dialect_int1
#define make_int2 make___dialect_int2
#define make_int3 make___dialect_int3
#define make_int4 make___dialect_int4

#define uint1 __dialect_uint1
#define uint2 __dialect_uint2
#define uint3 __dialect_uint3
#define uint4 __dialect_uint4
#define make_uint1 make___dialect_uint1
#define make_uint2 make___dialect_uint2
#define make_uint3 make___dialect_uint3
#define make_uint4 make___dialect_uint4

#define long1 __dialect_long1
#define long2 __dialect_long2
#define long3 __dialect_long3
#define long4 __dialect_long4
#define make_long1 make___dialect_long1
#define make_long2 make___dialect_long2
#define make_long3 make___dialect_long3
#define make_long4 make___dialect_long4

#define ulong1 __dialect_ulong1
#define ulong2 __dialect_ulong2
#define ulong3 __dialect_ulong3
#define ulong4 __dialect_ulong4
#define make_ulong1 make___dialect_ulong1
#define make_ulong2 make___dialect_ulong2
#define make_ulong3 make___dialect_ulong3
#define make_ulong4 make___dialect_ulong4

#define longlong1 __dialect_longlong1
#define longlong2 __dialect_longlong2
#define longlong3 __dialect_longlong3
#define longlong4 __dialect_longlong4
#define make_longlong1 make___dialect_longlong1
#define make_longlong2 make___dialect_longlong2
#define make_longlong3 make___dialect_longlong3
#define make_longlong4 make___dialect_longlong4

#define ulonglong1 __dialect_ulonglong1
#define ulonglong2 __dialect_ulonglong2
#define ulonglong3 __dialect_ulonglong3
#define ulonglong4 __dialect_ulonglong4
#define make_ulonglong1 make___dialect_ulonglong1
#define make_ulonglong2 make___dialect_ulonglong2
#define make_ulonglong3 make___dialect_ulonglong3
#define make_ulonglong4 make___dialect_ulonglong4

#define float1 __dialect_float1
#define float2 __dialect_float2
#define float3 __dialect_float3
#define float4 __dialect_float4
#define make_float1 make___dialect_float1
#define make_float2 make___dialect_float2
#define make_float3 make___dialect_float3
#define make_float4 make___dialect_float4

#define double1 __dialect_double1
#define double2 __dialect_double2
#define double3 __dialect_double3
#define double4 __dialect_double4
#define make_double1 make___dialect_double1
#define make_double2 make___dialect_double2
#define make_double3 make___dialect_double3
#define make_double4 make___dialect_double4
