// Answers that the compilers work out for themselves. A wrong one leaves a call to a function that
// does not exist, which is an error.
#include <array>
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#define JOIN(a, b) a##b
#define WRONG(line) JOIN(wrong_at_line_, line)
#define CHECK(...)                                \
    {                                             \
        extern __device__ void WRONG(__LINE__)(); \
        if (!(__VA_ARGS__)) WRONG(__LINE__)();    \
    }

template <class T> using Limits = std::numeric_limits<T>;
struct Pair { char tag; double value; };

static_assert(offsetof(Pair, value) == 8 && sizeof(float3) == 12 && alignof(float4) == 16);
static_assert(alignof(float3) == 4 && alignof(uchar4) == 4 && std::is_trivially_copyable_v<float4>);
static_assert(sizeof(half) == 2 && alignof(half2) == 4 && std::is_trivial_v<nv_bfloat162>);
static_assert(Limits<int>::min() == INT_MIN && Limits<uint64_t>::max() == UINT64_MAX);
static_assert(Limits<int8_t>::lowest() == -128 && Limits<int64_t>::max() == INT64_MAX);
static_assert(Limits<float>::lowest() == -FLT_MAX && Limits<float>::infinity() > FLT_MAX);
static_assert(Limits<double>::epsilon() == DBL_EPSILON && Limits<const unsigned>::digits10 == 9);
static_assert(std::is_same_v<std::make_unsigned_t<int64_t>, uint64_t> && std::is_unsigned_v<size_t>);
static_assert(std::is_same_v<std::make_signed_t<uint8_t>, int8_t> && std::is_signed_v<float>);
static_assert(std::is_same_v<std::decay_t<const int (&)[2]>, const int *> && std::is_pointer_v<int *>);
static_assert(std::is_same_v<std::common_type_t<int, float, char>, float> && std::clamp(9, 1, 5) == 5);
static_assert(std::max({1, 7, 3}) == 7 && std::array<int, 2>{4, 5}.back() == 5);

// Neither is what the built-in operator would do.
__device__ float2 operator*(float2 a, float b) { return make_float2(b, a.x); }
__device__ void operator+=(float2 &a, const float2 &b) { a.x = b.y; }
template <class T> __device__ int3 operator-(int3, T) { return make_int3(7, 7, 7); }

extern "C" __global__ void folded() {
    float2 own = make_float2(1, 2);
    CHECK((own * 5).x == 5 && (own * 5.0).x == 5 && (own * 5.f).x == 5);
    own += make_float2(8, 9);
    CHECK(own == make_float2(9, 2) && own + own == make_float2(18, 4) && 1 - own == make_float2(-8, -1));
    CHECK((make_int3(1, 2, 3) - 1).x == 7);
    CHECK((make_int4(1, 2, 3, 4) * 2 << make_int4(1, 1, 1, 0)) == make_int4(4, 8, 12, 8));
    CHECK(min(size_t(1) << 40, 5) == 5 && max(1ll << 40, 5) == 1ll << 40 && max(0.5f, 0) == 0.5f);

    // NVRTC converts with instructions that it does not look into, except bfloat16 before Ampere.
#if defined(__HIPCC_RTC__) || __CUDA_ARCH__ < 800
#define BRAIN(value, bits) CHECK(__bfloat16_as_ushort(value) == bits)
    BRAIN(__float2bfloat16(1 + 0x1p-8f), 0x3f80);
    BRAIN(__float2bfloat16(1 + 0x3p-8f), 0x3f82);
    BRAIN(__float2bfloat16(FLT_MAX), 0x7f80);
    BRAIN(__float2bfloat16_ru(1 + 0x1p-20f), 0x3f81);
    BRAIN(__float2bfloat16_ru(-1 - 0x7p-10f), 0xbf80);
    BRAIN(__float2bfloat16_rd(-1 - 0x1p-20f), 0xbf81);
    BRAIN(__double2bfloat16(1 + 0x1p-8 + 0x1p-40), 0x3f81);
    BRAIN(__double2bfloat16(1 + 0x3p-8 - 0x1p-40), 0x3f81);
    BRAIN(__int2bfloat16_rn(-(1 << 30) - (1 << 22) - 1), 0xce81);
    BRAIN(__nv_bfloat16(3) * __nv_bfloat16(0.5) - __nv_bfloat16(2.f), 0xbf00);
#endif
#ifdef __HIPCC_RTC__
    BRAIN(__float2bfloat16_rz(FLT_MAX), 0x7f7f);
    BRAIN(__ull2bfloat16_rz(~0ull), 0x5f7f);
    CHECK(__bfloat162short_rz(1e9f) == 32767 && __bfloat162uint_rz(-4.f) == 0);
    CHECK(__half2int_rn(2.5f) == 2 && __half2int_rn(2.75f) == 3 && __half2int_rd(-0.5f) == -1);
    CHECK(__half_as_ushort(__double2half(1 + 0x1p-11 + 0x1p-40)) == 0x3c01);
    CHECK(__dp4a(0x01ff0280, 0x02030405, 10) == 10 + 2 - 3 + 8 - 640);
    CHECK(__dp4a(0x01ff0280u, 0x02030405u, 10u) == 10 + 2 + 765 + 8 + 640);
    CHECK(__dp2a_hi(0x0002ffff, 0x03040000, 0) == 6 - 4);
    CHECK(__vsubss4(0x807f0005, 0x01ff0106) == 0x807fffff && __vaddus2(0xfff00001, 0x00200002) == 0xffff0003);
    CHECK(__vcmpgts4(0x01800500, 0xff7f0400) == 0xff00ff00 && __vabsdiffu4(0x01ff, 0xff01) == 0xfefe);
    CHECK(warpSize == 32 && __ffs(0) - 1 < 0 && __uhadd(~0u, ~0u - 1) == ~0u - 1 && __rhadd(-3, 0) == -1);
    CHECK(__hadd(INT_MAX, INT_MAX) == INT_MAX && __hadd(-3, 0) == -2 && __saturatef(NAN) == 0);
    CHECK(__fadd_ru(1, 0x1p-60f) == 1 + FLT_EPSILON && __fadd_rz(1, 0x1p-60f) == 1);
    CHECK(__dsub_rz(1, 0x1p-90) == 1 - DBL_EPSILON / 2 && __dsub_rd(-1, 0x1p-90) == -1 - DBL_EPSILON);
    CHECK(__fadd_rz(FLT_MAX, FLT_MAX) == FLT_MAX && __fadd_rd(INFINITY, 1) == INFINITY);
    CHECK(signbit(__fsub_rd(1, 1)) && !signbit(__fadd_rd(0, 0)) && !signbit(__fsub_ru(1, 1)));
    CHECK(__fmul_ru(FLT_MIN, FLT_MIN) == FLT_TRUE_MIN && __fmul_rd(-FLT_MIN, FLT_MIN) == -FLT_TRUE_MIN);
    CHECK(__dmul_rz(DBL_MAX, -2) == -DBL_MAX && __fmul_ru(3, 5) == 15);
    CHECK(__frcp_rd(3) == 0x1.555554p-2f && __frcp_ru(3) == 0x1.555556p-2f && __fdiv_rz(1, -3) == -0x1.555554p-2f);
    CHECK(__fsqrt_rd(2) == 0x1.6a09e6p0f && __fsqrt_ru(2) == 0x1.6a09e8p0f && __dsqrt_ru(9) == 3);
    CHECK(__fmaf_ru(0x1p-60f, 0x1p-60f, 1) == 1 + FLT_EPSILON && __fmaf_rz(FLT_MAX, 2, 0) == FLT_MAX);
#else
    CHECK(__bitextract_u32(0xabcd, 4, 8) == 0xbc && __bitinsert_u32(0xabcd, 0x112, 4, 8) == 0xa12d);
#endif
}
