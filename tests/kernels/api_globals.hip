__device__ unsigned total = 7;
__device__ unsigned history[3];
__constant__ unsigned steps[4] = {1, 2, 3, 4};

// Appends one of the steps to `total`, as a decimal digit.
__global__ void advance(unsigned step) {
    if (blockIdx.x > 0 || threadIdx.x > 0) return;
    history[step % 3] = total;
    total = total * 10 + steps[step % 4];
}
