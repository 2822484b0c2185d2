// The structures that a module and the host exchange. src/compile/cpu/abi.rs mirrors them.
#pragma once

namespace __async_hip {

// One place where a lane can be suspended. Only the host knows what is inside.
struct Fiber;

// Who came to a barrier, as counts, or to a warp operation, as masks.
struct SyncResult {
    // A warp's values by lane, zero for the absent. Valid until this lane waits again.
    const uint64_t* offers;
    unsigned present;
    // Those whose offer is not zero.
    unsigned agreeing;
};

// Which lanes a warp operation takes. All but the first take those at one position.
enum class WarpOperation : unsigned {
    masked, exchange, active_mask, volatile_read, volatile_write
};

// See position.h.
struct Position {
    const size_t* words;
    size_t length;
};

// A position is null in a masked operation, and in a kernel that is not traced.
struct Host {
    SyncResult (*wait_at_barrier)(const Fiber*, unsigned lane, bool offer);
    SyncResult (*meet_in_warp)(const Fiber*, unsigned lane, WarpOperation, unsigned mask,
                               uint64_t offer, const Position*);
    // `is_idle` says that the lane seems to be waiting, and not working.
    void (*sleep)(const Fiber*, unsigned lane, unsigned nanoseconds, bool is_idle, const Position*);
    // Never returns. `assertion` is null for a plain trap.
    void (*trap)(const Fiber*, const char* assertion, const char* file, unsigned line);
    uint64_t (*nanoseconds)();
};

struct Block {
    const Host* host;
    const unsigned char* arguments;
    unsigned grid_size[3];
    unsigned size[3];
    unsigned index[3];
};

struct Parameter {
    size_t offset;
    size_t size;
    bool is_pointer;
};

struct Kernel {
    const char* symbol;
    void (*run_lanes)(const Block*, const Fiber*, unsigned first_lane);
    // Never called. It has a no-op for each thread that `__launch_bounds__` allows.
    void (*bounds)();
    const Parameter* parameters;
    size_t parameter_count;
    unsigned static_shared_bytes;
};

struct Global {
    const char* symbol;
    const volatile void* address;
    size_t bytes;
    bool may_hold_address;
};

struct Module {
    const Kernel* kernels;
    size_t kernel_count;
    const Global* globals;
    size_t global_count;
};

}  // namespace __async_hip
