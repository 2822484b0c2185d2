//! The structures that a module and the host exchange. `kernels/include/cpu/abi.h` mirrors them.

use std::ffi::{c_char, c_void};

/// Raise this with any change to the structures or their meaning: images outlive the process.
pub(super) const VERSION: u32 = 2;

/// The one symbol that a module exports, a [`Module`].
pub(super) const MODULE_SYMBOL: &str = "__async_hip_module";

/// Static plus dynamic shared memory of one block.
pub(super) const MAX_SHARED_BYTES: u32 = 64 << 10;

/// Runs a block's lanes from `first_lane` on, until one of them has waited for others and ended.
pub(super) type RunLanes =
    unsafe extern "C" fn(block: *const Block, fiber: *const c_void, first_lane: u32);

/// Who came to a barrier, as counts, or to a warp operation, as masks.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Meeting {
    /// A warp's values by lane, zero for the absent. Valid until the lane waits again.
    pub offers: *const u64,
    pub present: u32,
    /// Those whose offer is not zero.
    pub agreeing: u32,
}

#[repr(C)]
pub(super) struct Host {
    pub wait_at_barrier:
        unsafe extern "C" fn(fiber: *const c_void, lane: u32, offer: bool) -> Meeting,
    pub meet_in_warp: unsafe extern "C" fn(
        fiber: *const c_void,
        lane: u32,
        mask: u32,
        line: u32,
        offer: u64,
    ) -> Meeting,
    pub sleep: unsafe extern "C" fn(fiber: *const c_void, lane: u32, nanoseconds: u32),
    pub trap: unsafe extern "C" fn(
        fiber: *const c_void,
        assertion: *const c_char,
        file: *const c_char,
        line: u32,
    ),
    pub nanoseconds: extern "C" fn() -> u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Block {
    pub host: &'static Host,
    pub arguments: *const u8,
    pub grid_size: [u32; 3],
    pub size: [u32; 3],
    pub index: [u32; 3],
}

#[repr(C)]
pub(super) struct Parameter {
    pub offset: usize,
    pub size: usize,
    pub is_pointer: bool,
}

#[repr(C)]
pub(super) struct Kernel {
    pub symbol: *const c_char,
    pub run_lanes: RunLanes,
    pub parameters: *const Parameter,
    pub parameter_count: usize,
    pub static_shared_bytes: u32,
}

#[repr(C)]
pub(super) struct Global {
    pub symbol: *const c_char,
    pub address: *mut c_void,
    pub bytes: usize,
    pub is_constant: bool,
}

#[repr(C)]
pub(super) struct Module {
    pub kernels: *const Kernel,
    pub kernel_count: usize,
    pub globals: *const Global,
    pub global_count: usize,
}
