// The kernels of MiniLM-L6. Each relies on the launch shape and the lengths that kernels.rs checks.
//
// Activations have a row for each token. Most are read as float4s, and their lengths count those.
//
// A second launch bound lets NVIDIA's compiler use more registers. Without one, it saves them by
// putting off each load until its value is needed, and the thread waits for memory more often.

// With this header, a warp has 32 lanes on every device.
#include <cuda_runtime.h>

// In float4s.
constexpr unsigned WIDTH = 384 / 4, INNER_WIDTH = 1536 / 4, HEAD_WIDTH = 32 / 4;
// A warp that holds a row has this many of its float4s in each lane.
constexpr int PER_LANE = WIDTH / 32;

using Input = const float4* __restrict__;
using Output = float4* __restrict__;

__device__ inline float4 add(float4 a, float4 b) {
    return make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w);
}

__device__ inline float4 multiply(float4 a, float4 b) {
    return make_float4(a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w);
}

__device__ inline float4 splat(float value) { return make_float4(value, value, value, value); }

__device__ inline float add_dot(float sum, float4 a, float4 b) {
    return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

// Each group of LANES neighbouring lanes gets its own sum.
template <int LANES> __device__ inline float sum_lanes(float value) {
    for (int step = LANES / 2; step > 0; step /= 2) value += __shfl_xor_sync(~0u, value, step);
    return value;
}

template <int LANES> __device__ inline float max_lanes(float value) {
    for (int step = LANES / 2; step > 0; step /= 2) {
        value = fmaxf(value, __shfl_xor_sync(~0u, value, step));
    }
    return value;
}

#include "linear.h"

extern "C" {

// A block for each token, and a thread for each float4. Every token is of type 0.
__global__ void look_up(const unsigned* ids, size_t, Input words, size_t words_len, Input positions,
                        size_t, Input types, size_t, Output output, size_t) {
    // The ids are on the device, where the check of the launch cannot see them.
    const unsigned id = min(ids[blockIdx.x], unsigned(words_len / WIDTH) - 1);
    const unsigned i = blockIdx.x * WIDTH + threadIdx.x;
    output[i] = add(add(words[id * WIDTH + threadIdx.x], types[threadIdx.x]), positions[i]);
}

// Normalises `input + residual`, with a warp for each token. The residual may be absent.
__global__ void __launch_bounds__(32, 1)
    layer_norm(Input input, size_t, Input residual, size_t residual_len, Input weight, size_t,
               Input bias, size_t, Output output, size_t) {
    const unsigned first = blockIdx.x * WIDTH + threadIdx.x;
    float4 x[PER_LANE], scale[PER_LANE], shift[PER_LANE];
    float sum = 0, squares = 0;
    for (int i = 0; i < PER_LANE; ++i) {
        x[i] = add(input[first + 32 * i], residual_len > 0 ? residual[first + 32 * i] : splat(0));
        scale[i] = weight[threadIdx.x + 32 * i];
        shift[i] = bias[threadIdx.x + 32 * i];
        sum = add_dot(sum, x[i], splat(1));
    }
    const float mean = sum_lanes<32>(sum) / (4 * WIDTH);
    for (int i = 0; i < PER_LANE; ++i) {
        x[i] = add(x[i], splat(-mean));
        squares = add_dot(squares, x[i], x[i]);
    }
    const float4 factor = splat(rsqrtf(sum_lanes<32>(squares) / (4 * WIDTH) + 1e-12f));
    for (int i = 0; i < PER_LANE; ++i) {
        output[first + 32 * i] = add(multiply(multiply(x[i], factor), scale[i]), shift[i]);
    }
}

// A linear layer whose input is as wide as the model.
__global__ void __launch_bounds__(THREADS, 2)
    linear_narrow(Input input, size_t input_len, Input weight, size_t, Input bias, size_t bias_len,
                  Output output, size_t) {
    linear<WIDTH>(input, unsigned(input_len) / WIDTH, weight, (const float*)bias, 4 * bias_len,
                  (float*)output);
}

// A linear layer whose input has the inner width.
__global__ void __launch_bounds__(THREADS, 2)
    linear_wide(Input input, size_t input_len, Input weight, size_t, Input bias, size_t bias_len,
                Output output, size_t) {
    linear<INNER_WIDTH>(input, unsigned(input_len) / INNER_WIDTH, weight, (const float*)bias,
                        4 * bias_len, (float*)output);
}

// scores[head][query][key], for 16 queries and 16 keys in each block. A thread has one key and
// four queries.
__global__ void __launch_bounds__(64, 8)
    attention_scores(Input queries, size_t queries_len, Input keys, size_t,
                     float* __restrict__ scores, size_t) {
    const unsigned tokens = unsigned(queries_len) / WIDTH, head = blockIdx.z;
    const unsigned key = blockIdx.x * 16 + threadIdx.x % 16;
    const unsigned first_query = blockIdx.y * 16 + threadIdx.x / 16 * 4;
    if (key >= tokens) return;
    float sums[4] = {};
    for (unsigned i = 0; i < HEAD_WIDTH; ++i) {
        const float4 k = (keys + key * WIDTH + head * HEAD_WIDTH)[i];
        for (unsigned q = 0; q < 4; ++q) {
            const unsigned query = min(first_query + q, tokens - 1);
            sums[q] = add_dot(sums[q], (queries + query * WIDTH + head * HEAD_WIDTH)[i], k);
        }
    }
    for (unsigned q = 0; q < 4; ++q) {
        const unsigned query = first_query + q;
        if (query < tokens) {
            scores[(head * tokens + query) * tokens + key] = sums[q] * rsqrtf(4 * HEAD_WIDTH);
        }
    }
}

// In place, with 16 lanes for each row of `tokens` scores.
__global__ void softmax(float* scores, size_t, unsigned tokens) {
    float* row = scores + (blockIdx.x * blockDim.x + threadIdx.x) / 16 * tokens;
    const unsigned lane = threadIdx.x % 16;
    float largest = -INFINITY, sum = 0;
    for (unsigned i = lane; i < tokens; i += 16) largest = fmaxf(largest, row[i]);
    largest = max_lanes<16>(largest);
    for (unsigned i = lane; i < tokens; i += 16) sum += expf(row[i] - largest);
    const float factor = 1 / sum_lanes<16>(sum);
    for (unsigned i = lane; i < tokens; i += 16) row[i] = expf(row[i] - largest) * factor;
}

// Each query's weighted sum of the values. A block has 16 queries of one head.
__global__ void __launch_bounds__(16 * HEAD_WIDTH, 1)
    attention_context(const float* __restrict__ scores, size_t, Input values, size_t values_len,
                      Output output, size_t) {
    const unsigned tokens = unsigned(values_len) / WIDTH, head = blockIdx.y;
    const unsigned query = blockIdx.x * 16 + threadIdx.x / HEAD_WIDTH;
    const unsigned column = head * HEAD_WIDTH + threadIdx.x % HEAD_WIDTH;
    if (query >= tokens) return;
    const float* row = scores + (head * tokens + query) * tokens;
    float4 sum = splat(0);
#pragma unroll 16
    for (size_t key = 0; key < tokens; ++key) {
        sum = add(sum, multiply(splat(row[key]), values[key * WIDTH + column]));
    }
    output[query * WIDTH + column] = sum;
}

// The exact GELU, in place, with a thread for each float4.
__global__ void gelu(float4* data, size_t) {
    const auto of = [](float x) { return 0.5f * x * (1 + erff(x * 0.70710678f)); };
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    const float4 x = data[i];
    data[i] = make_float4(of(x.x), of(x.y), of(x.z), of(x.w));
}

// The mean of the rows, with a thread for each float4.
__global__ void __launch_bounds__(WIDTH, 1)
    mean_pool(Input input, size_t input_len, Output output, size_t) {
    const unsigned tokens = unsigned(input_len) / WIDTH;
    float4 sum = splat(0);
#pragma unroll 16
    for (size_t token = 0; token < tokens; ++token) {
        sum = add(sum, input[token * WIDTH + threadIdx.x]);
    }
    output[threadIdx.x] = multiply(sum, splat(1.0f / tokens));
}

// Scales one row to length 1, with one warp.
__global__ void normalize(Input input, size_t, float* __restrict__ output, size_t) {
    float x[4 * PER_LANE], squares = 0;
    for (int i = 0; i < 4 * PER_LANE; ++i) {
        x[i] = ((const float*)input)[threadIdx.x + 32 * i];
        squares += x[i] * x[i];
    }
    const float factor = 1 / fmaxf(sqrtf(sum_lanes<32>(squares)), 1e-12f);
    for (int i = 0; i < 4 * PER_LANE; ++i) output[threadIdx.x + 32 * i] = x[i] * factor;
}

}  // extern "C"
