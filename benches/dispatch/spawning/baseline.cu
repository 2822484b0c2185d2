// ours.hip with CUDA's dynamic parallelism. A launch that fails leaves the total short, which the
// host checks, so no time goes into asking for errors here.

__global__ void subtask(unsigned long long* total) {
    if (threadIdx.x == 0) atomicAdd(total, 1ULL);
}

// In any other stream, a block's launches would wait for each other.
#define SPAWN(kernel, threads) kernel<<<1, threads, 0, cudaStreamFireAndForget>>>

extern "C" __global__ void flat(unsigned long long* total, unsigned every) {
    if ((blockIdx.x * blockDim.x + threadIdx.x) % every == 0) SPAWN(subtask, 64)(total);
}

extern "C" __global__ void loop(unsigned long long* total, unsigned each) {
    for (unsigned i = 0; i < each; i++) SPAWN(subtask, 64)(total);
}

extern "C" __global__ void recursive(unsigned long long* total, unsigned n) {
    SPAWN(subtask, 64)(total);
    if (n <= 1) return;
    const bool is_last = blockDim.x >= n;
    SPAWN(recursive, is_last ? n : blockDim.x)(total, is_last ? 1 : n / blockDim.x);
}
