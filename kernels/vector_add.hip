// sum = a + b, with a thread for each element.
__global__ void vector_add(const int* a, size_t a_len, const int* b, size_t b_len,
                           int* sum, size_t sum_len) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < a_len && i < b_len && i < sum_len) sum[i] = a[i] + b[i];
}
