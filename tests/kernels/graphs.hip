__device__ inline size_t thread_index() { return (size_t)blockIdx.x * blockDim.x + threadIdx.x; }

// The result shows the order in which the launches ran.
__global__ void mix(const unsigned* in, size_t in_len, unsigned* out, size_t len, unsigned salt) {
    const size_t i = thread_index();
    if (i < in_len && i < len) out[i] = out[i] * 31u + in[i] + salt;
}

__global__ void append(unsigned* data, size_t len, unsigned digit) {
    const size_t i = thread_index();
    if (i < len) data[i] = data[i] * 10u + digit;
}

__global__ void count(unsigned* data, size_t len, unsigned amount) {
    const size_t i = thread_index();
    if (i < len) atomicAdd(data + i, amount);
}
