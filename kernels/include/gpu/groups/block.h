// Cooperative groups larger than a warp: the thread block, and the grid.
#pragma once

// One implementation serves both vendors, and hiprtc's own namespace cannot be replaced.
#ifdef __HIPCC_RTC__
#define cooperative_groups __dialect_groups
#endif

namespace cooperative_groups {

// The block, or a tile whose size is known only at run time.
class thread_group {
  public:
    __DIALECT_INLINE thread_group(unsigned rank, unsigned count, unsigned long long lanes)
        : __rank(rank), __count(count), __lanes(lanes) {}

    __DIALECT_INLINE unsigned thread_rank() const { return __rank; }
    __DIALECT_INLINE unsigned size() const { return __count; }
    __DIALECT_INLINE unsigned num_threads() const { return __count; }
    __DIALECT_INLINE bool is_valid() const { return true; }
    __DIALECT_INLINE void sync() const { __lanes ? __syncwarp(__lanes) : __syncthreads(); }

    unsigned __rank, __count;
    // The members, as a mask for the warp functions. Zero for a block.
    unsigned long long __lanes;
};

class thread_block : public thread_group {
  public:
    __DIALECT_INLINE thread_block() : thread_group(thread_rank(), size(), 0) {}

    static __DIALECT_INLINE unsigned thread_rank() {
        return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    }
    static __DIALECT_INLINE unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
    static __DIALECT_INLINE unsigned num_threads() { return size(); }
    static __DIALECT_INLINE void sync() { __syncthreads(); }
    static __DIALECT_INLINE dim3 group_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
    static __DIALECT_INLINE dim3 thread_index() { return dim3(threadIdx.x, threadIdx.y, threadIdx.z); }
    static __DIALECT_INLINE dim3 dim_threads() { return dim3(blockDim.x, blockDim.y, blockDim.z); }
    static __DIALECT_INLINE dim3 group_dim() { return dim_threads(); }
};

class grid_group {
    using _Count = unsigned long long;

  public:
    static __DIALECT_INLINE _Count block_rank() {
        return (_Count(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    }
    static __DIALECT_INLINE _Count num_blocks() { return _Count(gridDim.x) * gridDim.y * gridDim.z; }
    static __DIALECT_INLINE _Count thread_rank() {
        return block_rank() * thread_block::size() + thread_block::thread_rank();
    }
    static __DIALECT_INLINE _Count size() { return num_blocks() * thread_block::size(); }
    static __DIALECT_INLINE _Count num_threads() { return size(); }
    static __DIALECT_INLINE dim3 block_index() { return thread_block::group_index(); }
    static __DIALECT_INLINE dim3 dim_blocks() { return dim3(gridDim.x, gridDim.y, gridDim.z); }
    static __DIALECT_INLINE dim3 group_dim() { return dim_blocks(); }
    static __DIALECT_INLINE bool is_valid() { return false; }

    template <int _Used = 1> static __DIALECT_INLINE void sync() {
        static_assert(!_Used, "grid_group::sync needs a cooperative launch, which is not supported");
    }
};

__DIALECT_INLINE thread_block this_thread_block() { return {}; }
__DIALECT_INLINE grid_group this_grid() { return {}; }

template <class _Group> __DIALECT_INLINE void sync(const _Group &group) { group.sync(); }
template <class _Group> __DIALECT_INLINE void synchronize(const _Group &group) { group.sync(); }
template <class _Group> __DIALECT_INLINE auto thread_rank(const _Group &group) { return group.thread_rank(); }
template <class _Group> __DIALECT_INLINE auto group_size(const _Group &group) { return group.size(); }

} // namespace cooperative_groups
