#include <async_hip/tasks.h>

// The first block of each of these adds one, and spawns a task that adds a thousand.
ASYNC_HIP_TASK(leaf, 1, unsigned* tally) { atomicAdd(tally, 1000u); }

#define KIND(name)                                                          \
    ASYNC_HIP_TASK(name, 1, async_hip::Spawner spawner, unsigned* tally) {  \
        if (blockIdx.x > 0) return;                                         \
        atomicAdd(tally, 1u);                                               \
        spawner.spawn(leaf, 1, tally);                                      \
    }
KIND(a) KIND(b) KIND(c) KIND(d) KIND(e) KIND(f) KIND(g)

// Tasks this large that differ in size get a launch each, up to 32 of a kind.
__global__ void wide(async_hip::Spawner spawner, unsigned* tally, size_t, unsigned n) {
    for (unsigned threads = 1024; threads < 1024 + n; threads++) {
        spawner.spawn(a, threads, tally);
        spawner.spawn(b, threads, tally);
        spawner.spawn(c, threads, tally);
        spawner.spawn(d, threads, tally);
        spawner.spawn(e, threads, tally);
        spawner.spawn(f, threads, tally);
        spawner.spawn(g, threads, tally);
    }
}
