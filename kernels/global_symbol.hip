// The host looks this up by name, and changes it between launches.
__device__ int multiplier = 4;

__global__ void scale(float* data, size_t len) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) data[i] *= multiplier;
}
