// sum = a + b, with a thread for each element. Spare threads do nothing.
template <typename T>
__device__ void add(const T* a, size_t a_len, const T* b, size_t b_len, T* sum, size_t sum_len) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < a_len && i < b_len && i < sum_len) sum[i] = a[i] + b[i];
}

// Adds as unsigned, which wraps around as NumPy does. Signed overflow would be undefined.
__global__ void add_int32(const int* a, size_t a_len, const int* b, size_t b_len,
                          int* sum, size_t sum_len) {
    add((const unsigned*)a, a_len, (const unsigned*)b, b_len, (unsigned*)sum, sum_len);
}

__global__ void add_float32(const float* a, size_t a_len, const float* b, size_t b_len,
                            float* sum, size_t sum_len) {
    add(a, a_len, b, b_len, sum, sum_len);
}
