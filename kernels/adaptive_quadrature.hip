// Bounds the integral of exp(-x) / x, cutting an interval finer wherever that is needed.

#include <async_hip/tasks.h>

using Sum = unsigned long long;

constexpr unsigned PIECES = 64;
// Sums are in fixed point, so that the order of their terms makes no difference.
constexpr double SCALE = 1ULL << 56;

struct Interval {
    double from, to;
};

__device__ inline double f(double x) { return exp(-x) / x; }

// Neighbours must agree on their border, so no compiler may choose how to round it.
__device__ inline double border(Interval whole, unsigned i) {
    return i == PIECES ? whole.to : fma((whole.to - whole.from) / PIECES, double(i), whole.from);
}

// Adds this thread's piece to the sums, or gives it to `refine`. Since f is convex, the midpoint
// rule is a lower bound, and the trapezoid rule an upper one.
template <class Refine>
__device__ void integrate(Interval whole, double ratio, Sum* sums, size_t len, Refine refine) {
    if (threadIdx.x >= PIECES || len < 3 * PIECES) return;
    const double from = border(whole, threadIdx.x), to = border(whole, threadIdx.x + 1);
    const double lower = (to - from) * f((from + to) / 2);
    const double upper = (to - from) * (f(from) + f(to)) / 2;
    if (upper > lower * ratio) return refine(Interval{from, to});
    // A column for each thread, so that those of a block do not contend.
    atomicAdd(&sums[threadIdx.x], Sum(lower * SCALE));
    atomicAdd(&sums[PIECES + threadIdx.x], Sum(upper * SCALE) + 1);
    atomicAdd(&sums[2 * PIECES + threadIdx.x], Sum(1));
}

// The device decides: a piece that is too coarse becomes a task.
ASYNC_HIP_TASK(spawning, PIECES, async_hip::Spawner spawner, Sum* sums, size_t len, double ratio,
               Interval whole) {
    integrate(whole, ratio, sums, len, [&](Interval piece) {
        spawner.spawn(spawning, PIECES, sums, len, ratio, piece);
    });
}

// The host decides: each block takes an interval of the list from `first` on, and appends to it.
__global__ void one_level(Sum* sums, size_t len, double ratio, Interval* list, size_t capacity,
                          unsigned* listed, size_t listed_len, unsigned first) {
    const size_t mine = size_t(first) + blockIdx.x;
    if (mine >= capacity || listed_len == 0) return;
    integrate(list[mine], ratio, sums, len, [&](Interval piece) {
        const unsigned at = atomicAdd(listed, 1U);
        if (at < capacity) list[at] = piece;
    });
}
