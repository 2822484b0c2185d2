__constant__ unsigned weights[2] = {3, 4};

__global__ void weigh(unsigned* out, size_t len) {
    if (threadIdx.x < len) out[threadIdx.x] = weights[threadIdx.x % 2];
}
