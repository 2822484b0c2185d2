// Each kernel stays within its slices for any launch shape, unless it says otherwise.

#define INDEX ((size_t)blockIdx.x * blockDim.x + threadIdx.x)

__global__ void add(const unsigned* a, size_t a_len, const unsigned* b, size_t b_len,
                    unsigned* sum, size_t sum_len) {
    const size_t i = INDEX;
    if (i < a_len && i < b_len && i < sum_len) sum[i] = a[i] + b[i];
}

// Appends a decimal digit, so the result spells out the order of the launches.
extern "C" __global__ void append(unsigned* data, size_t len, unsigned digit) {
    if (INDEX < len) data[INDEX] = data[INDEX] * 10 + digit;
}

__global__ void count(unsigned* counter, size_t len) {
    if (len > 0) atomicAdd(counter, 1u);
}

__global__ void nothing() {}

// Needs `len` elements behind both pointers.
__global__ void scale(short factor, const int* from, int* into, int len) {
    if (INDEX < (size_t)len) into[INDEX] = from[INDEX] * factor;
}

struct Sample {
    double weight;
    int id;
    unsigned char tag[4];
};

struct alignas(16) Quad {
    float lanes[4];
};

// The small parameters force padding before each large one.
__global__ void echo(bool flag, Quad quad, signed char tiny, Sample sample, short half,
                     double* out, size_t len) {
    if (INDEX > 0 || len < 8) return;
    out[0] = flag;
    out[1] = quad.lanes[0];
    out[2] = quad.lanes[3];
    out[3] = tiny;
    out[4] = sample.weight;
    out[5] = sample.id;
    out[6] = sample.tag[3];
    out[7] = half;
}

struct Table {
    unsigned entries[500];
};

__global__ void unpack(Table table, unsigned* out, size_t len) {
    if (INDEX < len && INDEX < 500) out[INDEX] = table.entries[INDEX];
}

// Each thread adds its coordinates, as 0x1zzyyxx, to its own element.
__global__ void locate(unsigned* out, size_t len) {
    const size_t x = INDEX;
    const size_t y = (size_t)blockIdx.y * blockDim.y + threadIdx.y;
    const size_t z = (size_t)blockIdx.z * blockDim.z + threadIdx.z;
    const size_t width = (size_t)gridDim.x * blockDim.x;
    const size_t height = (size_t)gridDim.y * blockDim.y;
    const size_t i = (z * height + y) * width + x;
    if (i < len) out[i] += (unsigned)(1 << 24 | z << 16 | y << 8 | x);
}

// Needs blocks of 64, and an element for each thread.
__global__ void reverse_tiles(unsigned* data, size_t len) {
    __shared__ unsigned tile[64];
    tile[threadIdx.x] = data[INDEX];
    __syncthreads();
    data[INDEX] = tile[63 - threadIdx.x];
}

// Needs one block along x, with as much dynamic shared memory as `data` has.
__global__ void reverse_all(unsigned* data, size_t len) {
    extern __shared__ unsigned everything[];
    for (size_t i = threadIdx.x; i < len; i += blockDim.x) everything[i] = data[i];
    __syncthreads();
    for (size_t i = threadIdx.x; i < len; i += blockDim.x) data[i] = everything[len - 1 - i];
}

// Only their kinds tell these parameters apart.
__global__ void three_words(size_t first, const int* second, size_t third) {}

namespace left {
__global__ void mark(unsigned* out, size_t len) {
    if (INDEX < len) out[INDEX] = 1;
}
__global__ void lonely() {}
}

namespace right {
__global__ void mark(unsigned* out, size_t len) {
    if (INDEX < len) out[INDEX] = 2;
}
}
