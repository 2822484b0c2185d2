// Operations among the 32 lanes of a warp.
//
// One with a mask waits for the lanes in it that have not returned. One without meets the lanes
// that come to the same position (position.h), once none is left behind it.
#pragma once

#include <async_hip/shuffle_width.h>

namespace __async_hip {

// HIP's masks have 64 bits, of which a warp here uses the low half.
using Mask = unsigned long long;

// Whom an operation meets. `mask` counts only in a masked one.
struct Company {
    WarpOperation operation;
    unsigned mask;
};
inline Company among(Mask mask) { return {WarpOperation::masked, unsigned(mask)}; }

// A kernel that can reach this function is traced (src/compile/cpu/tracing.rs).
extern "C" inline Company __async_hip_converged(WarpOperation operation = WarpOperation::exchange) {
    return {operation, 0};
}

static inline unsigned lane() { return rank_in_block() % warpSize; }

static inline SyncResult meet_at(const Position* position, Company company, uint64_t offer) {
    const Absence absence;
    return host->meet_in_warp(fiber, rank_in_block(), company.operation, company.mask, offer,
                              position);
}

static inline SyncResult meet(Company company, uint64_t offer) {
    if (company.operation == WarpOperation::masked) return meet_at(nullptr, company, offer);
    return at_position([=](const Position* position) { return meet_at(position, company, offer); });
}

template <class T> inline uint64_t to_offer(T value) {
    static_assert(sizeof(T) <= sizeof(uint64_t));
    uint64_t offer = 0;
    __builtin_memcpy(&offer, &value, sizeof(T));
    return offer;
}

template <class T> inline T shuffle(Company company, T value, unsigned source) {
    for (size_t done = 0; done < sizeof(T); done += sizeof(uint64_t)) {
        const size_t bytes = ::min(sizeof(T) - done, sizeof(uint64_t));
        char* const part = reinterpret_cast<char*>(&value) + done;
        uint64_t offer = 0;
        __builtin_memcpy(&offer, part, bytes);
        __builtin_memcpy(part, &meet(company, offer).offers[source], bytes);
    }
    return value;
}

// The highest position within a shuffle's segment.
static inline unsigned last_position(int width) {
    return (checked_width(width) - 1) & (warpSize - 1);
}

// The lane that each kind of shuffle reads.
static inline unsigned indexed_source(unsigned index, unsigned last) {
    return (lane() & ~last) | (index & last);
}
static inline unsigned lower_source(unsigned distance, unsigned last) {
    return distance <= (lane() & last) ? lane() - distance : lane();
}
static inline unsigned higher_source(unsigned distance, unsigned last) {
    return distance <= last - (lane() & last) ? lane() + distance : lane();
}
static inline unsigned flipped_source(unsigned bits, unsigned last) {
    return (lane() ^ bits) <= (lane() | last) ? lane() ^ bits : lane();
}

static inline unsigned ballot(Company company, bool vote) { return meet(company, vote).agreeing; }

// Narrows `agreeing` to the lanes whose value has the same bits as this one's.
template <class T> inline SyncResult match(Company company, T value) {
    const uint64_t offer = to_offer(value);
    SyncResult synced = meet(company, offer);
    synced.agreeing = synced.present;
    for (int other = 0; other < warpSize; ++other) {
        if (synced.offers[other] != offer) synced.agreeing &= ~(1u << other);
    }
    return synced;
}

template <class T> inline unsigned match_all(Company company, T value, int* is_uniform) {
    const SyncResult synced = match(company, value);
    *is_uniform = synced.agreeing == synced.present;
    return *is_uniform ? synced.present : 0;
}

template <class T, class Combine> inline T reduce(Company company, T value, Combine combine) {
    const SyncResult synced = meet(company, to_offer(value));
    const auto first_of = [&](unsigned lanes) {
        __builtin_memcpy(&value, &synced.offers[__builtin_ctz(lanes)], sizeof(T));
        return value;
    };
    T total = first_of(synced.present);
    for (unsigned rest = synced.present; rest &= rest - 1;) total = combine(total, first_of(rest));
    return total;
}

}  // namespace __async_hip

#define __ASYNC_HIP_SHUFFLE(name, source)                                                         \
    template <class T>                                                                            \
    inline T name##_sync(__async_hip::Mask mask, T value, unsigned which, int width = warpSize) { \
        const unsigned from = __async_hip::source(which, __async_hip::last_position(width));      \
        return __async_hip::shuffle(__async_hip::among(mask), value, from);                       \
    }                                                                                             \
    template <class T>                                                                            \
    inline T name(T value, unsigned which, int width = warpSize) {                                \
        const unsigned from = __async_hip::source(which, __async_hip::last_position(width));      \
        return __async_hip::shuffle(__async_hip::__async_hip_converged(), value, from);           \
    }

// `result` speaks of `company` and `value`.
#define __ASYNC_HIP_VOTE(Result, name, Value, result, ...)                                  \
    template <__VA_ARGS__> inline Result name##_sync(__async_hip::Mask mask, Value value) { \
        const auto company = __async_hip::among(mask);                                      \
        return result;                                                                      \
    }                                                                                       \
    template <__VA_ARGS__> inline Result name(Value value) {                                \
        const auto company = __async_hip::__async_hip_converged();                          \
        return result;                                                                      \
    }

#define __ASYNC_HIP_REDUCE(name, combined)                                     \
    template <class T> inline auto name(__async_hip::Mask mask, T value) {     \
        const auto combine = [](auto a, auto b) { return combined; };          \
        return __async_hip::reduce(__async_hip::among(mask), +value, combine); \
    }

__ASYNC_HIP_SHUFFLE(__shfl, indexed_source)
__ASYNC_HIP_SHUFFLE(__shfl_up, lower_source)
__ASYNC_HIP_SHUFFLE(__shfl_down, higher_source)
__ASYNC_HIP_SHUFFLE(__shfl_xor, flipped_source)

__ASYNC_HIP_VOTE(unsigned, __ballot, int, __async_hip::ballot(company, value), int = 0)
__ASYNC_HIP_VOTE(int, __any, int, __async_hip::ballot(company, value) != 0, int = 0)
__ASYNC_HIP_VOTE(int, __all, int, __async_hip::ballot(company, !value) == 0, int = 0)
__ASYNC_HIP_VOTE(unsigned, __match_any, T, __async_hip::match(company, value).agreeing, class T)

__ASYNC_HIP_REDUCE(__reduce_add_sync, a + b)
__ASYNC_HIP_REDUCE(__reduce_min_sync, min(a, b))
__ASYNC_HIP_REDUCE(__reduce_max_sync, max(a, b))
__ASYNC_HIP_REDUCE(__reduce_and_sync, a & b)
__ASYNC_HIP_REDUCE(__reduce_or_sync, a | b)
__ASYNC_HIP_REDUCE(__reduce_xor_sync, a ^ b)

template <class T>
inline unsigned __match_all_sync(__async_hip::Mask mask, T value, int* is_uniform) {
    return __async_hip::match_all(__async_hip::among(mask), value, is_uniform);
}
template <class T> inline unsigned __match_all(T value, int* is_uniform) {
    return __async_hip::match_all(__async_hip::__async_hip_converged(), value, is_uniform);
}

__ASYNC_HIP_BUILTIN int __uni_sync(__async_hip::Mask mask, int vote) {
    int is_uniform;
    __match_all_sync(mask, vote != 0, &is_uniform);
    return is_uniform;
}

__ASYNC_HIP_BUILTIN unsigned __activemask() {
    using namespace __async_hip;
    return meet(__async_hip_converged(WarpOperation::active_mask), 0).present;
}
__ASYNC_HIP_BUILTIN unsigned __lane_id() { return __async_hip::lane(); }
__ASYNC_HIP_BUILTIN __async_hip::Mask __lanemask_eq() { return 1u << __async_hip::lane(); }
__ASYNC_HIP_BUILTIN __async_hip::Mask __lanemask_lt() { return (1u << __async_hip::lane()) - 1; }
__ASYNC_HIP_BUILTIN __async_hip::Mask __lanemask_gt() { return ~1u << __async_hip::lane(); }
__ASYNC_HIP_BUILTIN __async_hip::Mask __ballot64(int vote) { return __ballot(vote); }

__ASYNC_HIP_BUILTIN void __syncwarp(__async_hip::Mask mask = ~0u) {
    __async_hip::meet(__async_hip::among(mask), 0);
}

#undef __ASYNC_HIP_SHUFFLE
#undef __ASYNC_HIP_VOTE
#undef __ASYNC_HIP_REDUCE
