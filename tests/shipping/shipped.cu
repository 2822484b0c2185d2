// What the vendors' tools build for the tests. Each kernel stays within its slice.

__constant__ int steps[4] = {1, 2, 3, 4};
__device__ unsigned launches = 40;

extern "C" __global__ void climb(int* data, size_t len, short factor) {
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) data[i] += steps[i % 4] * factor;
    if (i == 0) launches += 1;
}

namespace shapes {
template <class T>
__global__ void fill(T* data, size_t len, T value) {
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) data[i] = value;
}

template __global__ void fill<double>(double*, size_t, double);
}
