// Written as for a GPU, with no thought for the CPU.

__global__ void vector_add(const float* a, const float* b, float* sum, int len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) sum[i] = a[i] + b[i];
}

// As a typed signature passes its buffers.
__global__ void vector_add_slices(const float* a, size_t a_len, const float* b, size_t b_len,
                                  float* sum, size_t sum_len) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < a_len && i < b_len && i < sum_len) sum[i] = a[i] + b[i];
}

#define TILE 16

__global__ void matrix_product(const float* a, const float* b, float* product, int side) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    const int x = threadIdx.x, y = threadIdx.y;
    const int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < side; start += TILE) {
        a_tile[y][x] = a[row * side + start + x];
        b_tile[y][x] = b[(start + y) * side + column];
        __syncthreads();
        for (int k = 0; k < TILE; ++k) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    product[row * side + column] = sum;
}
