// CUDA's warp functions. The mask's type says which warp is meant: 32 bits stand for the caller's
// own 32 lanes, so that a wavefront of 64 acts as two warps, and 64 bits for the whole wavefront.
//
// ROCm 7 has these names built in and refuses 32-bit masks, so macros lead here on every release.
#pragma once

namespace __dialect {

// From ROCm 7 on, `warpSize` is not a constant.
#if defined(HIP_VERSION_MAJOR) && HIP_VERSION_MAJOR < 7
enum : int { wavefront = warpSize };
#elif defined(__GFX8__) || defined(__GFX9__)
enum : int { wavefront = 64 };
#else
enum : int { wavefront = 32 };
#endif

template <class _Mask> using lanes = either<sizeof(_Mask) == 8, unsigned long long, unsigned>;

template <class _Mask> __DIALECT_INLINE int lanes_in() {
    return sizeof(_Mask) == 8 ? wavefront : 32;
}

// The wavefront's lane that bit 0 of a mask stands for.
template <class _Mask> __DIALECT_INLINE int first_lane() {
    return __lane_id() & -lanes_in<_Mask>();
}

template <class _T> __DIALECT_INLINE _T from_lane(_T value, int lane) {
    return by_words(value, [=](int word) { return __builtin_amdgcn_ds_bpermute(lane * 4, word); });
}

// No warp of 32 has a use for a distance of 32. It comes from a loop that starts at `warpSize / 2`,
// which means the whole wavefront.
template <class _Mask> __DIALECT_INLINE int width_for(int width, unsigned distance) {
    return width ? width : distance == 32 ? wavefront : lanes_in<_Mask>();
}

template <class _Mask, class _T>
__DIALECT_INLINE _T __dialect_shuffle(_Mask, _T value, int source, int width = 0) {
    width = width_for<_Mask>(width, 0);
    return from_lane(value, (__lane_id() & -width) | (source & (width - 1)));
}

template <class _Mask, class _T>
__DIALECT_INLINE _T __dialect_shuffle_up(_Mask, _T value, unsigned distance, int width = 0) {
    unsigned lane = __lane_id(), place = lane & (width_for<_Mask>(width, distance) - 1);
    return from_lane(value, distance <= place ? lane - distance : lane);
}

template <class _Mask, class _T>
__DIALECT_INLINE _T __dialect_shuffle_down(_Mask, _T value, unsigned distance, int width = 0) {
    unsigned lane = __lane_id(), above = ~lane & (width_for<_Mask>(width, distance) - 1);
    return from_lane(value, distance <= above ? lane + distance : lane);
}

// A lane may read from an earlier group of `width`, but not from a later one.
template <class _Mask, class _T>
__DIALECT_INLINE _T __dialect_shuffle_xor(_Mask, _T value, int flip, int width = 0) {
    unsigned lane = __lane_id(), last = lane | (width_for<_Mask>(width, flip) - 1);
    return from_lane(value, (lane ^ flip) <= last ? lane ^ flip : lane);
}

template <class _Mask> __DIALECT_INLINE lanes<_Mask> __dialect_ballot(_Mask mask, int vote) {
    return (__builtin_amdgcn_ballot_w64(vote != 0) >> first_lane<_Mask>()) & mask;
}
template <class _Mask> __DIALECT_INLINE int __dialect_any(_Mask mask, int vote) { return __dialect_ballot(mask, vote) != 0; }
// Lanes that have returned do not vote.
template <class _Mask> __DIALECT_INLINE int __dialect_all(_Mask mask, int vote) { return !__dialect_any(mask, !vote); }
template <class _Mask> __DIALECT_INLINE int __dialect_uniform(_Mask mask, int vote) {
    return __dialect_all(mask, vote) | !__dialect_any(mask, vote);
}

// Shows `visit` each running lane of the mask and its value. Every lane takes every turn, because a
// lane that had left the loop could not be read.
template <class _Mask, class _T, class _Visit>
__DIALECT_INLINE void each_lane(_Mask mask, _T value, _Visit visit) {
    lanes<_Mask> members = __dialect_ballot(mask, 1);
    for (int lane = 0; lane < lanes_in<_Mask>(); lane++) {
        _T theirs = __dialect_shuffle(mask, value, lane);
        if (members >> lane & 1) visit(lane, theirs);
    }
}

template <class _Mask, class _T> __DIALECT_INLINE lanes<_Mask> __dialect_match_any(_Mask mask, _T value) {
    auto bits = bits_as<word_of<decltype(+value)>>(+value);
    lanes<_Mask> alike = 0;
    each_lane(mask, bits, [&](int lane, auto theirs) { alike |= lanes<_Mask>(theirs == bits) << lane; });
    return alike;
}

template <class _Mask, class _T>
__DIALECT_INLINE lanes<_Mask> __dialect_match_all(_Mask mask, _T value, int *agree) {
    lanes<_Mask> members = __dialect_ballot(mask, 1);
    *agree = __dialect_match_any(mask, value) == members;
    return *agree ? mask : 0;
}

#define __DIALECT_REDUCE(name, ...)                                                     \
    template <class _Mask, class _T> __DIALECT_INLINE auto name(_Mask mask, _T value) { \
        decltype(+value) total = 0;                                                     \
        bool started = false;                                                           \
        each_lane(mask, +value, [&](int, auto next) {                                   \
            total = started ? (__VA_ARGS__) : next;                                     \
            started = true;                                                             \
        });                                                                             \
        return total;                                                                   \
    }
__DIALECT_REDUCE(__dialect_reduce_add, total + next)
__DIALECT_REDUCE(__dialect_reduce_min, next < total ? next : total)
__DIALECT_REDUCE(__dialect_reduce_max, next > total ? next : total)
__DIALECT_REDUCE(__dialect_reduce_and, total & next)
__DIALECT_REDUCE(__dialect_reduce_or, total | next)
__DIALECT_REDUCE(__dialect_reduce_xor, total ^ next)
#undef __DIALECT_REDUCE

// Lanes run in step, so only the compiler has to be kept from moving accesses across.
__DIALECT_INLINE void __dialect_sync_warp(unsigned long long = 0) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

} // namespace __dialect

// Plain names, so that a source may add overloads of its own.
using __dialect::__dialect_shuffle, __dialect::__dialect_shuffle_up,
    __dialect::__dialect_shuffle_down, __dialect::__dialect_shuffle_xor,
    __dialect::__dialect_ballot, __dialect::__dialect_any, __dialect::__dialect_all,
    __dialect::__dialect_uniform, __dialect::__dialect_match_any, __dialect::__dialect_match_all,
    __dialect::__dialect_sync_warp, __dialect::__dialect_reduce_add,
    __dialect::__dialect_reduce_min, __dialect::__dialect_reduce_max,
    __dialect::__dialect_reduce_and, __dialect::__dialect_reduce_or,
    __dialect::__dialect_reduce_xor;

#define __shfl_sync __dialect_shuffle
#define __shfl_up_sync __dialect_shuffle_up
#define __shfl_down_sync __dialect_shuffle_down
#define __shfl_xor_sync __dialect_shuffle_xor
#define __ballot_sync __dialect_ballot
#define __any_sync __dialect_any
#define __all_sync __dialect_all
#define __uni_sync __dialect_uniform
#define __match_any_sync __dialect_match_any
#define __match_all_sync __dialect_match_all
#define __syncwarp __dialect_sync_warp
#define __reduce_add_sync __dialect_reduce_add
#define __reduce_min_sync __dialect_reduce_min
#define __reduce_max_sync __dialect_reduce_max
#define __reduce_and_sync __dialect_reduce_and
#define __reduce_or_sync __dialect_reduce_or
#define __reduce_xor_sync __dialect_reduce_xor
#define __activemask() __dialect_ballot(~0u, 1)
