//! The functions that kernels call, most of which hand control back to the block's scheduler.

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;
use std::time::Instant;

use corosensei::Yielder;

use super::warp::Request;
use crate::backend::cpu::library::read_string;
use crate::compile::cpu::abi::{self, Position, SyncResult, WarpOperation};

/// Why a lane handed control back.
pub(super) enum Pause {
    Barrier {
        lane: u32,
        offer: bool,
    },
    Warp {
        lane: u32,
        request: Request,
        position: *const Position,
    },
    Sleep {
        lane: u32,
        nanoseconds: u32,
        is_idle: bool,
        position: *const Position,
    },
    Trap {
        reason: String,
    },
}

/// Each `fiber` is the one that `run_lanes` was given, and is running.
pub(super) static HOST: abi::Host = abi::Host {
    wait_at_barrier,
    meet_in_warp,
    sleep,
    trap,
    nanoseconds,
};

unsafe extern "C" fn wait_at_barrier(fiber: *const c_void, lane: u32, offer: bool) -> SyncResult {
    // SAFETY: see `HOST`.
    unsafe { pause(fiber, Pause::Barrier { lane, offer }) }
}

unsafe extern "C" fn meet_in_warp(
    fiber: *const c_void,
    lane: u32,
    operation: WarpOperation,
    mask: u32,
    offer: u64,
    position: *const Position,
) -> SyncResult {
    let request = Request {
        operation,
        mask,
        offer,
    };
    // SAFETY: see `HOST`.
    unsafe {
        pause(
            fiber,
            Pause::Warp {
                lane,
                request,
                position,
            },
        )
    }
}

unsafe extern "C" fn sleep(
    fiber: *const c_void,
    lane: u32,
    nanoseconds: u32,
    is_idle: bool,
    position: *const Position,
) {
    // SAFETY: see `HOST`.
    unsafe {
        pause(
            fiber,
            Pause::Sleep {
                lane,
                nanoseconds,
                is_idle,
                position,
            },
        )
    };
}

/// `assertion` is null, or both it and `file` are C strings.
unsafe extern "C" fn trap(
    fiber: *const c_void,
    assertion: *const c_char,
    file: *const c_char,
    line: u32,
) {
    let reason = if assertion.is_null() {
        "a kernel trapped".to_owned()
    } else {
        // SAFETY: the strings are literals of the module, which is running.
        let (assertion, file) = unsafe { (read_string(assertion), read_string(file)) };
        format!("assertion `{assertion}` failed at {file}:{line}")
    };
    // SAFETY: see `HOST`. The trap fails the device, so the fiber is never resumed.
    unsafe { pause(fiber, Pause::Trap { reason }) };
}

extern "C" fn nanoseconds() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

/// # Safety
/// `fiber` is the yielder of the running fiber.
#[inline(always)]
unsafe fn pause(fiber: *const c_void, why: Pause) -> SyncResult {
    // SAFETY: the caller's promise.
    unsafe { &*fiber.cast::<Yielder<SyncResult, Pause>>() }.suspend(why)
}
