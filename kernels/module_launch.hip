// Uses constant, shared and private memory under divergent branches.

constexpr int LANES = 32;

struct Output {
    int lane_count;
    char marker;
    char padding[3];
    int values[LANES];
};
static_assert(sizeof(Output) == 136, "the host expects 136 bytes");

__constant__ int constants[LANES] = {
    1, 1, 1, 1, 1, 5, 5, 7,
    2, 2, 2, 2, 2, 5, 5, 10,
    3, 3, 3, 3, 3, 5, 5, 2,
    4, 4, 4, 4, 4, 5, 5, 3,
};

// Needs one block of 32 threads, and inputs that hold each of 0 to 31 once.
__global__ void diverge(const int* input, Output* output) {
    __shared__ int slots[LANES];
    int private_table[LANES / 4] = {1, 2, 3, 4, 5, 6, 7, 8};

    int lane = input[threadIdx.x];
    int from_constant = constants[lane];
    int from_private = private_table[lane / 4];
    int a = lane % 2 == 1 ? 2 : from_constant;
    int b = lane % 7 == 1 ? from_constant : 2;

    if (lane % 8 == 0) {
        slots[lane] = from_constant;
    } else if (lane % 4 == 0) {
        slots[lane] = from_private + a * b;
    } else {
        slots[lane] = a + (lane % 3 == 1 ? from_private : 3);
    }
    __syncthreads();

    output->values[lane] = slots[lane] + (LANES - lane) + from_constant;
    if (lane == 0) {
        output->lane_count = blockDim.x;
        output->marker = '!';
    }
}
