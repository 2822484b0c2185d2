#include <cuda_runtime.h>
#include <hip/hip_runtime.h>

struct Padded {
    char tag;
    double weight;
    short count;
};

__global__ void mixed(bool flag, double* __restrict__ out, char small, Padded padded, float last) {
    *out = flag + small + padded.tag + padded.weight + padded.count + last;
}

__global__ void nothing() {}
__global__ void overloaded(int* out) { *out = 1; }
__global__ void overloaded(unsigned* out) { *out = 2; }
__device__ void overloaded(char) {}
static __global__ void internal(int* out) { *out = 3; }

namespace outer::inner {
__device__ const char* brace() { return "}\"" R"x(}")x"; }
__global__ void __launch_bounds__(64, 2) nested(int* out) { *out = 4; }
extern "C" __global__ void plain(int* out) { *out = 5; }
extern "C" {
__device__ int plain_variable = 6;
__global__ void f(int* out) { *out = plain_variable; }
}
__device__ long counters[3];
}  // namespace outer::inner

namespace {
__global__ void anonymous(int* out) { *out = 7; }
}

template <class T, unsigned N> __global__ void tile(T* out) { *out = N; }
template __global__ void tile<int, 8>(int*);

__constant__ int table[2] = {1, 2};
static __device__ int hidden = 10;
__device__ const int fixed[2] = {100, 200};
__constant__ const int fixed_too = 1000;
__device__ const int* const fixed_pointer = fixed;
__shared__ int outside[4];

extern "C" __global__ void sum_globals(int* out) {
    *out = table[0] + table[1] + hidden + fixed_pointer[threadIdx.x] + fixed_too;
}

__device__ __noinline__ int* scratch() {
    __shared__ int words[100];
    return words;
}

extern "C" __global__ void uses_shared(int* out) {
    __shared__ __align__(16) char bytes[1000];
    *out = bytes[0] + *scratch() + outside[0];
}

// Macros must not disturb what is generated after the source.
#define size 1
#define kernel 2
#define used 3
