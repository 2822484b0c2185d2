#include "clock.h"

__device__ inline size_t thread_index() { return (size_t)blockIdx.x * blockDim.x + threadIdx.x; }

// A board is pinned memory with a row for each task: its mark, how many tasks it comes after, and
// which. `Board::visit` does the same on the host.
__device__ inline void check_and_mark(unsigned long long address, unsigned width, unsigned task) {
    volatile unsigned* board = (volatile unsigned*)address;
    volatile unsigned* row = board + (size_t)task * width;
    unsigned mark = row[0] == 0 ? 1 : 2;
    for (unsigned i = 0; i < row[1]; i++) {
        if (board[(size_t)row[2 + i] * width] == 0) mark = 2;
    }
    row[0] = mark;
    __threadfence_system();
}

__global__ void visit(unsigned long long board, unsigned width, unsigned task) {
    check_and_mark(board, width, task);
}

// The buffers only give it a place in their order.
__global__ void visit_using(unsigned long long board, unsigned width, unsigned task,
                            const unsigned*, size_t, unsigned*, size_t) {
    check_and_mark(board, width, task);
}

// Counts only in turn, so one launch that is lost or out of order stops the count for good.
__global__ void count(unsigned* counter, size_t len, unsigned turn) {
    if (thread_index() == 0 && len > 0 && counter[0] == turn) counter[0] = turn + 1;
}

// No two of these, or of the next, commute.
__global__ void stir(unsigned* data, size_t len, unsigned salt) {
    if (thread_index() < len) data[thread_index()] = data[thread_index()] * 31 + salt;
}

__global__ void blend(const unsigned* a, size_t a_len, const unsigned* b, size_t b_len,
                      unsigned* into, size_t len) {
    const size_t i = thread_index();
    if (i < a_len && i < b_len && i < len) into[i] = into[i] * 7 + a[i] * 3 + b[i] + 1;
}

__global__ void spin(long long nanoseconds) { spin_for(nanoseconds); }
