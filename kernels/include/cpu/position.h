// Where a lane is in its kernel: the calls that it is in, and the turn of each loop around them.
//
// Lanes at the same position are converged, and of two positions the lesser comes first. That holds
// in a traced build (src/compile/cpu/tracing.rs), whose code is in the order of the source
// and calls the hooks below. No other build runs code that asks for a position.
#pragma once

namespace __async_hip {

// Begins each loop's body, so that two nested loops never start at the same instruction.
constexpr void start_iteration() {}

#ifdef __ASYNC_HIP_TRACED__

struct Frame {
    const Frame* caller;
    size_t return_address;
};

struct Loop {
    // The return address of its hook, and the address after its last jump back.
    size_t start, end;
};

// Ends with an empty one.
extern "C" __attribute__((visibility("hidden"))) const Loop __async_hip_loops[];

// One lane's loops, from the outermost. Some may have ended.
struct Trace {
    static constexpr unsigned capacity = 256;

    struct Counter {
        const Frame* frame;
        const Loop* loop;
        size_t turns;
    };

    // The frame that called the kernel.
    const Frame* base;
    unsigned length;
    Counter counters[capacity];
};

static thread_local Trace* trace;

static inline const Loop* loop_starting_at(size_t start) {
    static thread_local const Loop* recent[256];
    const Loop*& loop = recent[start / 4 % 256];
    if (!loop || loop->start != start) {
        for (loop = __async_hip_loops; loop->start != start;) ++loop;
    }
    return loop;
}

// Calls `use` with this lane's position, which is a pair of words for each call and each loop.
template <class Use> inline auto at_position(Use use) {
    const Trace* const own = trace;
    if (own->length == Trace::capacity) {
        trap("at most 255 loops surround a warp function or a volatile access", __FILE__, __LINE__);
    }
    // Foreign code may have broken the chain, so this follows it only up the stack.
    const Frame* const innermost = static_cast<const Frame*>(__builtin_frame_address(0));
    size_t pairs = own->length;
    const Frame* outermost = innermost;
    for (; outermost < outermost->caller && outermost->caller <= own->base; ++pairs) {
        outermost = outermost->caller;
    }

    size_t* const end = static_cast<size_t*>(__builtin_alloca(2 * pairs * sizeof(size_t))) + 2 * pairs;
    size_t* first = end;
    const Trace::Counter* counter = own->counters + own->length;
    for (const Frame* frame = innermost; frame != outermost; frame = frame->caller) {
        const size_t address = frame->return_address;
        *--first = 0;
        *--first = address;
        for (; counter != own->counters && counter[-1].frame <= frame->caller; --counter) {
            const Loop* const loop = counter[-1].loop;
            if (counter[-1].frame == frame->caller && loop->start < address && address < loop->end) {
                *--first = counter[-1].turns;
                *--first = loop->end;
            }
        }
    }
    const Position position{first, size_t(end - first)};
    return use(&position);
}

// Called on entry to a function with loops. Forgets those of earlier calls.
__ASYNC_HIP_HOOK void __async_hip_enter_function() {
    const Frame* const frame = static_cast<const Frame*>(__builtin_frame_address(0))->caller;
    Trace* const own = trace;
    while (own && own->length > 0 && own->counters[own->length - 1].frame <= frame) --own->length;
}

// Called at the top of a loop. Counts a turn, and forgets the loops within.
__ASYNC_HIP_HOOK void __async_hip_count_turn() {
    const Frame* const hook = static_cast<const Frame*>(__builtin_frame_address(0));
    Trace* const own = trace;
    if (!own) return;
    const Loop* const loop = loop_starting_at(hook->return_address);
    for (; own->length > 0; --own->length) {
        Trace::Counter& last = own->counters[own->length - 1];
        if (last.frame == hook->caller && last.loop == loop) return void(++last.turns);
        if (last.frame > hook->caller) break;
        if (last.frame == hook->caller && last.loop->end > loop->end) break;
    }
    if (own->length < Trace::capacity) own->counters[own->length++] = {hook->caller, loop, 1};
}

template <auto kernel, class... Types> inline void run_lane(Types&... arguments) {
    Trace own;
    own.base = static_cast<const Frame*>(__builtin_frame_address(0));
    own.length = 0;
    trace = &own;
    // A frame of its own, which the kernel is inlined into.
    [&] { kernel(arguments...); }();
    trace = nullptr;
}

#else

template <class Use> inline auto at_position(Use use) { return use(nullptr); }

template <auto kernel, class... Types>
__attribute__((always_inline)) inline void run_lane(Types&... arguments) {
    kernel(arguments...);
}

#endif

}  // namespace __async_hip
