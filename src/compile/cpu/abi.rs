//! The structures that a module and the host exchange. `kernels/include/cpu/abi.h` mirrors them.

use std::ffi::{c_char, c_void};
use std::slice;

/// Raise this with any change to the structures or their meaning: images outlive the process.
pub(crate) const VERSION: u32 = 5;

/// The one symbol that a module exports, a [`Module`].
pub(crate) const MODULE_SYMBOL: &str = "__async_hip_module";

/// Static plus dynamic shared memory of one block.
pub(crate) const MAX_SHARED_BYTES: u32 = 64 << 10;

/// Runs a block's lanes from `first_lane` on, until one of them has waited for others and ended.
pub(crate) type RunLanes =
    unsafe extern "C" fn(block: *const Block, fiber: *const c_void, first_lane: u32);

/// The result of a barrier, with counts of lanes, or of a warp operation, with masks of lanes.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct SyncResult {
    /// The value of each lane of the warp, and zero for those that took no part. Valid until the
    /// lane waits again.
    pub offers: *const u64,
    pub present: u32,
    /// The lanes whose value is not zero.
    pub agreeing: u32,
}

/// The kind of a warp operation. `Masked` takes the lanes in its mask, and the others take the
/// lanes that are at the same position.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[allow(dead_code, reason = "modules make these")]
pub(crate) enum WarpOperation {
    Masked,
    /// A vote or a shuffle.
    Exchange,
    ActiveMask,
    VolatileRead,
    VolatileWrite,
}

/// Where a lane is in its kernel. Of two lanes, the one whose words sort first is behind.
#[repr(C)]
pub(crate) struct Position {
    words: *const usize,
    length: usize,
}

impl Position {
    /// None for a null pointer.
    ///
    /// # Safety
    /// The lane that gave the position is not resumed while the result is in use.
    pub(crate) unsafe fn words<'a>(position: *const Self) -> &'a [usize] {
        // SAFETY: the position and its words are on the lane's stack.
        unsafe {
            position
                .as_ref()
                .map_or(&[], |it| slice::from_raw_parts(it.words, it.length))
        }
    }
}

#[repr(C)]
pub(crate) struct Host {
    pub wait_at_barrier:
        unsafe extern "C" fn(fiber: *const c_void, lane: u32, offer: bool) -> SyncResult,
    pub meet_in_warp: unsafe extern "C" fn(
        fiber: *const c_void,
        lane: u32,
        operation: WarpOperation,
        mask: u32,
        offer: u64,
        position: *const Position,
    ) -> SyncResult,
    pub sleep: unsafe extern "C" fn(
        fiber: *const c_void,
        lane: u32,
        nanoseconds: u32,
        is_idle: bool,
        position: *const Position,
    ),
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
pub(crate) struct Block {
    pub host: &'static Host,
    pub arguments: *const u8,
    pub grid_size: [u32; 3],
    pub size: [u32; 3],
    pub index: [u32; 3],
}

#[repr(C)]
pub(crate) struct Parameter {
    pub offset: usize,
    pub size: usize,
    pub is_pointer: bool,
}

#[repr(C)]
pub(crate) struct Kernel {
    pub symbol: *const c_char,
    pub run_lanes: RunLanes,
    /// An empty function, with a no-op for each thread that `__launch_bounds__` allows.
    pub bounds: *const u8,
    pub parameters: *const Parameter,
    pub parameter_count: usize,
    pub static_shared_bytes: u32,
}

impl Kernel {
    /// The first argument of `__launch_bounds__`, if there is one.
    ///
    /// # Safety
    /// The kernel's library is open.
    pub(crate) unsafe fn launch_bound(&self) -> Option<u32> {
        // A function may start with the mark of an indirect call's target.
        let (landing, no_op): (&[u8], &[u8]) = match std::env::consts::ARCH {
            "x86_64" => (&[0xf3, 0x0f, 0x1e, 0xfa], &[0x90]),
            "aarch64" => (&[0x5f, 0x24, 0x03, 0xd5], &[0x1f, 0x20, 0x03, 0xd5]),
            _ => return None,
        };
        let is_at = |offset: usize, instruction: &[u8]| {
            // SAFETY: reading stops at the first other byte, which the function's return has.
            let byte = |i| unsafe { *self.bounds.add(offset + i) };
            (0..instruction.len()).all(|i| byte(i) == instruction[i])
        };
        let start = if is_at(0, landing) { landing.len() } else { 0 };
        let offsets = (start..).step_by(no_op.len());
        let count = offsets.take_while(|&offset| is_at(offset, no_op)).count();
        u32::try_from(count).ok().filter(|&count| count > 0)
    }
}

#[repr(C)]
pub(crate) struct Global {
    pub symbol: *const c_char,
    pub address: *mut c_void,
    pub bytes: usize,
    /// Whether its type has room for a pointer.
    pub may_hold_address: bool,
}

#[repr(C)]
pub(crate) struct Module {
    pub kernels: *const Kernel,
    pub kernel_count: usize,
    pub globals: *const Global,
    pub global_count: usize,
}
