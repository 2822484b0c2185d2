// Cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <hip/hip_cooperative_groups.h>

namespace cg = cooperative_groups;

__device__ int sum_through(cg::thread_group group, int* slots, int value) {
    const unsigned rank = group.thread_rank();
    for (unsigned step = group.size() / 2; step > 0; step /= 2) {
        slots[rank] = value;
        group.sync();
        if (rank < step) value += slots[rank + step];
        group.sync();
    }
    return value;
}

__global__ void groups_of_any_kind(const int* in, int* out) {
    __shared__ int slots[128];
    cg::thread_block block = cg::this_thread_block();
    const unsigned rank = block.thread_rank();
    const int total = sum_through(block, slots, in[rank]);
    if (rank == 0) out[0] = total;
    cg::sync(block);
    cg::thread_group tile = cg::tiled_partition(block, 16);
    const int part = sum_through(tile, slots + rank - tile.thread_rank(), in[rank]);
    if (tile.thread_rank() == 0) out[1 + rank / 16] = part;
}

__global__ void tiles(const int* in, int* out) {
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
    const int value = in[block.thread_rank()];
    int* row = out + 12 * block.thread_rank();
    row[0] = tile.thread_rank();
    row[1] = tile.meta_group_rank();
    row[2] = tile.meta_group_size();
    row[3] = tile.shfl(value, 2);
    row[4] = tile.shfl_up(value, 1);
    row[5] = tile.shfl_down(value, 1);
    row[6] = tile.shfl_xor(value, 5);
    tile.sync();
    row[7] = tile.ballot(value & 1);
    row[8] = tile.any(block.thread_rank() == 9) != 0;
    row[9] = tile.all(block.thread_rank() != 9) != 0;
    row[10] = cg::reduce(tile, value, cg::plus<int>());
    row[11] = cg::reduce(tile, value, cg::greater<int>());
}
