__device__ int multiplier = 4;

extern "C" __global__ void gate(volatile unsigned* open, unsigned* entered) {
    atomicAdd(entered, 1);
    while (!*open) __nanosleep(200000);
}

extern "C" __global__ void count(unsigned* total) { atomicAdd(total, 1); }

// The result depends on the order of the launches.
extern "C" __global__ void append(size_t* hash, size_t digit) { *hash = *hash * 31 + digit; }

extern "C" __global__ void get_multiplier(int* out) { *out = multiplier; }

extern "C" __global__ void trap() { __trap(); }

extern "C" __global__ void assert_after_barrier(size_t limit) {
    __syncthreads();
    assert(threadIdx.x < limit);
    __syncthreads();
}

inline __device__ int next_ticket() {
    static int tickets;
    return ++tickets;
}

extern "C" __global__ void take_ticket(int* out) { *out = next_ticket(); }

// Waits where the backend cannot see it, so that it starts no thread for the grid's other blocks.
extern "C" int usleep(unsigned);
extern "C" __global__ void occupy(unsigned* open, unsigned* entered) {
    atomicAdd(entered, 1);
    while (!*open) usleep(200);
}
