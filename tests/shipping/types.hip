// Only the signatures matter.

struct Pair {
    float first, second;
};
enum class Mode { Fast, Exact };
template <class T, int N>
struct Tile {
    T cells[N];
};

__global__ void takes_int(int) {}
__global__ void takes_long(long) {}
__global__ void takes_float(float) {}
__global__ void takes_bool(bool) {}
__global__ void takes_enum(Mode) {}
__global__ void takes_pair(Pair) {}
__global__ void takes_pointer(float*) {}

__global__ void reads_ints(const int* __restrict__, size_t) {}
__global__ void writes_floats(float*, long long) {}
__global__ void writes_anything(void*, size_t, unsigned char*, size_t) {}
__global__ void writes_pairs(Pair*, size_t) {}
__global__ void writes_vectors(Tile<float, 4>*, size_t, float*, size_t) {}
__global__ void writes_pointers(float**, size_t) {}
__global__ void two_words(size_t, size_t) {}
__global__ void float_length(float*, double) {}

extern "C" __global__ void unmangled(int) {}

namespace outer {
namespace inner {
template <class From, int N, class To>
__global__ void convert(Tile<From, N>, const From*, size_t, To*, size_t, To, From) {}

template __global__ void convert<short, 2, float>(Tile<short, 2>, const short*, size_t, float*,
                                                  size_t, float, short);
}
}
