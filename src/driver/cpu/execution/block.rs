//! Runs the lanes of one block on the calling thread.
//!
//! The module loops over the lanes on one fiber. A lane that reaches a barrier keeps that fiber,
//! and the loop goes on from the next lane on a new one. So a block without barriers needs one.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::Health;
use super::stack::Stack;
use crate::driver::cpu::abi::{self, RunLanes};
use crate::driver::cpu::library::read_string;

type Fiber = Coroutine<(), Pause, (), Stack>;

/// Why a lane handed control back.
enum Pause {
    Barrier {
        lane: u32,
    },
    Sleep {
        nanoseconds: u32,
    },
    Trap {
        assertion: *const c_char,
        file: *const c_char,
        line: u32,
    },
}

/// The device is failing, so the block ends where it stands.
struct Abandoned;

#[derive(Default)]
struct Scheduler {
    at_barrier: VecDeque<Fiber>,
    spare_stacks: Vec<Stack>,
}

/// Runs a block to its end, or stops early with the device failing.
///
/// # Safety
/// The kernel and the memory that it uses are valid.
pub(super) unsafe fn run(run_lanes: RunLanes, block: &abi::Block, health: &Health) {
    thread_local! {
        static SCHEDULER: RefCell<Scheduler> = RefCell::default();
    }
    SCHEDULER.with_borrow_mut(|scheduler| {
        // SAFETY: the caller's promise.
        let started = unsafe { scheduler.start_lanes(run_lanes, *block, health) };
        if started
            .and_then(|()| scheduler.finish_lanes(health))
            .is_err()
        {
            while let Some(fiber) = scheduler.at_barrier.pop_front() {
                scheduler.retire(fiber);
            }
        }
    });
}

impl Scheduler {
    /// Takes every lane to its first barrier or its end.
    ///
    /// # Safety
    /// The kernel and its memory stay valid for as long as any of the lanes is resumed.
    unsafe fn start_lanes(
        &mut self,
        run_lanes: RunLanes,
        block: abi::Block,
        health: &Health,
    ) -> Result<(), Abandoned> {
        let lanes = block.size[0] * block.size[1] * block.size[2];
        let mut first_lane = 0;
        while first_lane < lanes {
            let fiber = Fiber::with_stack(self.take_stack(health)?, move |yielder, ()| {
                // SAFETY: the caller's promise. `HOST` gets back the yielder that it expects.
                unsafe { run_lanes(&block, ptr::from_ref(yielder).cast(), first_lane) };
            });
            first_lane = self.advance(fiber, health)?.map_or(lanes, |lane| lane + 1);
        }
        Ok(())
    }

    /// Takes turns among the waiting lanes. By a lane's next turn every other has reached the
    /// barrier or returned.
    fn finish_lanes(&mut self, health: &Health) -> Result<(), Abandoned> {
        while let Some(fiber) = self.at_barrier.pop_front() {
            self.advance(fiber, health)?;
        }
        Ok(())
    }

    /// Runs a fiber to its end, or until a lane waits at a barrier. Returns that lane.
    fn advance(&mut self, mut fiber: Fiber, health: &Health) -> Result<Option<u32>, Abandoned> {
        while !health.is_failing() {
            match fiber.resume(()) {
                CoroutineResult::Return(()) => {
                    self.retire(fiber);
                    return Ok(None);
                }
                CoroutineResult::Yield(Pause::Barrier { lane }) => {
                    self.at_barrier.push_back(fiber);
                    return Ok(Some(lane));
                }
                CoroutineResult::Yield(Pause::Sleep { nanoseconds }) => {
                    std::thread::sleep(Duration::from_nanos(nanoseconds.into()));
                }
                CoroutineResult::Yield(Pause::Trap {
                    assertion,
                    file,
                    line,
                }) => {
                    // SAFETY: the strings are literals of the module, which is running.
                    health.fail(&unsafe { describe_trap(assertion, file, line) });
                }
            }
        }
        self.retire(fiber);
        Err(Abandoned)
    }

    fn take_stack(&mut self, health: &Health) -> Result<Stack, Abandoned> {
        let stack = self.spare_stacks.pop().map_or_else(Stack::new, Ok);
        stack.map_err(|error| {
            health.fail(&format!("no stack could be made for a kernel: {error}"));
            Abandoned
        })
    }

    fn retire(&mut self, mut fiber: Fiber) {
        // SAFETY: the Rust frames on a fiber own nothing, and nothing outside refers to them.
        unsafe { fiber.force_reset() };
        self.spare_stacks.push(fiber.into_stack());
    }
}

/// # Safety
/// `assertion` is null, or both it and `file` are C strings.
unsafe fn describe_trap(assertion: *const c_char, file: *const c_char, line: u32) -> String {
    if assertion.is_null() {
        return "a kernel trapped".to_owned();
    }
    // SAFETY: the caller's promise.
    let (assertion, file) = unsafe { (read_string(assertion), read_string(file)) };
    format!("assertion `{assertion}` failed at {file}:{line}")
}

/// What kernels call. Each `fiber` is the one that `run_lanes` was given, and is running.
pub(super) static HOST: abi::Host = abi::Host {
    wait_at_barrier,
    sleep,
    trap,
    nanoseconds,
};

unsafe extern "C" fn wait_at_barrier(fiber: *const c_void, lane: u32) {
    // SAFETY: see `HOST`.
    unsafe { pause(fiber, Pause::Barrier { lane }) };
}

unsafe extern "C" fn sleep(fiber: *const c_void, nanoseconds: u32) {
    // SAFETY: see `HOST`.
    unsafe { pause(fiber, Pause::Sleep { nanoseconds }) };
}

unsafe extern "C" fn trap(
    fiber: *const c_void,
    assertion: *const c_char,
    file: *const c_char,
    line: u32,
) {
    let trap = Pause::Trap {
        assertion,
        file,
        line,
    };
    // SAFETY: see `HOST`. The trap fails the device, so the fiber is never resumed.
    unsafe { pause(fiber, trap) };
}

extern "C" fn nanoseconds() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

/// # Safety
/// `fiber` is the yielder of the running fiber.
unsafe fn pause(fiber: *const c_void, why: Pause) {
    // SAFETY: the caller's promise.
    unsafe { &*fiber.cast::<Yielder<(), Pause>>() }.suspend(why);
}
