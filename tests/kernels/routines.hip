// Stays within its slice for any launch shape.
// Appends a decimal digit, so the result spells out the order of the calls.
__global__ void append(unsigned* data, size_t len, unsigned digit) {
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) data[i] = data[i] * 10 + digit;
}
