// AMD's warp functions as lane 37 of 64 sees them, with constants standing in for the hardware so
// that the compiler works out the answers. Each lane holds its own number, and odd lanes vote yes.
#define __lane_id() 37u
#define __builtin_amdgcn_ds_bpermute(address, word) ((address) / 4)
#define __builtin_amdgcn_ballot_w64(vote) ((vote) ? 0xaaaaaaa0aaaaaaaaull : 0)

namespace model { using namespace __dialect; }
WARP_FUNCTIONS

#define JOIN(a, b) a##b
#define WRONG(line) JOIN(wrong_at_line_, line)
#define CHECK(...)                                \
    {                                             \
        extern __device__ void WRONG(__LINE__)(); \
        if (!(__VA_ARGS__)) WRONG(__LINE__)();    \
    }

extern "C" __global__ void lanes() {
    CHECK(model::__shfl_sync(~0u, 37, 2) == 34 && model::__shfl_sync(~0ull, 37, 2) == 2);
    CHECK(model::__shfl_sync(~0u, 37, -1) == 63 && model::__shfl_sync(~0ull, 37, 9, 4) == 37);
    CHECK(model::__shfl_up_sync(~0u, 37, 5) == 32 && model::__shfl_up_sync(~0u, 37, 6) == 37);
    CHECK(model::__shfl_up_sync(~0ull, 37, 6) == 31 && model::__shfl_up_sync(~0u, 37, 2, 4) == 37);
    CHECK(model::__shfl_down_sync(~0u, 37, 26) == 63 && model::__shfl_down_sync(~0u, 37, 27) == 37);
    CHECK(model::__shfl_down_sync(~0u, 37, 2, 8) == 39 && model::__shfl_down_sync(~0u, 37, 3, 8) == 37);
    CHECK(model::__shfl_xor_sync(~0u, 37, 16) == 53 && model::__shfl_xor_sync(~0u, 37, 32) == 5);
    CHECK(model::__shfl_xor_sync(~0u, 37, 4, 4) == 33 && model::__shfl_xor_sync(~0u, 37, 8, 4) == 37);
    CHECK(model::__ballot_sync(~0u, 1) == 0xaaaaaaa0 && model::__ballot_sync(-1, 1) == 0xaaaaaaa0);
    CHECK(model::__ballot_sync(0xffu, 1) == 0xa0 && model::__ballot_sync(0xffull, 1) == 0xaa);
    CHECK(model::__reduce_add_sync(0xffu, 37) == 37 + 39 && model::__reduce_min_sync(~0u, 37) == 37);
    CHECK(model::__match_any_sync(~0u, 37) == 1 << 5);
}
