// Proves that the device runs kernels and that their writes reach the host.
__global__ void probe(unsigned* answer, size_t len, unsigned challenge) {
    if (len > 0) answer[0] = ~challenge;
}
