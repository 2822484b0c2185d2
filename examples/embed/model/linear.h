// A linear layer: output[token][column] = dot(input[token], weight[column]) + bias[column].
//
// A sentence has few tokens, so one thread for each output would leave most of a GPU idle, and
// each thread would wait for memory hundreds of times. Instead, several threads split each dot
// product, and add their parts in shared memory.
#pragma once

// A block computes ROWS x COLUMNS outputs. Each thread has a tile of TILE_ROWS x TILE_COLUMNS of
// those, and one of the SPLITS parts of their dot products. It loads BATCH float4s of each of its
// rows and columns before it uses any, so that it waits for memory once for the whole batch.
// Smaller tiles answer one short sentence sooner, but serve fewer long ones a second.
constexpr int ROWS = 16, COLUMNS = 16, TILE_ROWS = 8, TILE_COLUMNS = 8, SPLITS = 32, BATCH = 3;
constexpr int TILES_ACROSS = COLUMNS / TILE_COLUMNS;
constexpr int THREADS = ROWS / TILE_ROWS * TILES_ACROSS * SPLITS;

// DEPTH is the width of the input in float4s, and `width` is that of the output in floats.
template <int DEPTH>
__device__ __forceinline__ void linear(const float4* __restrict__ input, unsigned tokens,
                                       const float4* __restrict__ weight,
                                       const float* __restrict__ bias, unsigned width,
                                       float* __restrict__ output) {
    static_assert(DEPTH % (SPLITS * BATCH) == 0 && THREADS % COLUMNS == 0 && TILE_COLUMNS % 4 == 0);

    const unsigned first_row = blockIdx.y * ROWS, first_column = blockIdx.x * COLUMNS;
    const unsigned split = threadIdx.x % SPLITS, tile = threadIdx.x / SPLITS;
    const unsigned tile_row = tile / TILES_ACROSS * TILE_ROWS;
    const unsigned tile_column = tile % TILES_ACROSS * TILE_COLUMNS;
    const float own_bias = bias[first_column + threadIdx.x % COLUMNS];

    // The padding keeps neighbouring threads in different banks.
    __shared__ float4 parts[SPLITS][ROWS * COLUMNS / 4 + 1];
    if (first_row + tile_row < tokens) {
        float sums[TILE_ROWS][TILE_COLUMNS] = {};
#pragma unroll 1
        for (unsigned start = 0; start < DEPTH; start += SPLITS * BATCH) {
            float4 x[BATCH][TILE_ROWS], w[BATCH][TILE_COLUMNS];
#pragma unroll
            for (int b = 0; b < BATCH; ++b) {
#pragma unroll
                for (int c = 0; c < TILE_COLUMNS; ++c) {
                    const float4* from = weight + (first_column + tile_column) * DEPTH;
                    w[b][c] = (from + start + split)[c * DEPTH + b * SPLITS];
                }
#pragma unroll
                for (int r = 0; r < TILE_ROWS; ++r) {
                    const float4* from = input + min(first_row + tile_row + r, tokens - 1) * DEPTH;
                    x[b][r] = (from + start + split)[b * SPLITS];
                }
            }
#pragma unroll
            for (int b = 0; b < BATCH; ++b) {
#pragma unroll
                for (int r = 0; r < TILE_ROWS; ++r) {
#pragma unroll
                    for (int c = 0; c < TILE_COLUMNS; ++c) {
                        sums[r][c] = add_dot(sums[r][c], x[b][r], w[b][c]);
                    }
                }
            }
        }
#pragma unroll
        for (int r = 0; r < TILE_ROWS; ++r) {
#pragma unroll
            for (int c = 0; c < TILE_COLUMNS; c += 4) {
                parts[split][((tile_row + r) * COLUMNS + tile_column + c) / 4] =
                    make_float4(sums[r][c], sums[r][c + 1], sums[r][c + 2], sums[r][c + 3]);
            }
        }
    }
    __syncthreads();

    for (unsigned i = threadIdx.x; i < min(tokens - first_row, 0u + ROWS) * COLUMNS; i += THREADS) {
        float sum = own_bias;
#pragma unroll
        for (int part = 0; part < SPLITS; ++part) sum += ((const float*)parts[part])[i];
        output[(first_row + i / COLUMNS) * width + first_column + i % COLUMNS] = sum;
    }
}
