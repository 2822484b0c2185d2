//! Runs the lanes of one block on the calling thread.
//!
//! The module loops over the lanes on one fiber. A lane that waits for others keeps that fiber,
//! and the loop goes on from the next lane on a new one. So a block in which none waits needs one.

use std::cell::RefCell;
use std::time::Duration;
use std::{mem, ptr, thread};

use corosensei::{Coroutine, CoroutineResult};

use super::Health;
use super::host::Pause;
use super::spinning::Spinning;
use super::stack::Stack;
use super::warp::{WARP_SIZE, Warp, lanes_in};
use crate::compile::cpu::abi::{self, Position, RunLanes, SyncResult, WarpOperation};

/// How many operations a warp runs before the next warp does. Several are faster, since its stacks
/// are in the cache. There is a limit because it may be polling for another warp's result.
const OPERATIONS_PER_TURN: usize = 64;

type Fiber = Coroutine<SyncResult, Pause, (), Stack>;

/// The device is failing, so the block ends where it stands.
struct Abandoned;

/// Between blocks, no lane waits for anything.
#[derive(Default)]
struct Scheduler {
    /// By lane, the fibers of those that wait.
    waiting: Vec<Option<Fiber>>,
    warps: Vec<Warp>,
    barrier: SyncResult,
    longest_sleep: Option<u32>,
    spinning: Spinning,
    spare_stacks: Vec<Stack>,
}

/// Runs a block to its end, or stops early with the device failing. Calls `on_stall`, once, if it
/// seems to be waiting for another block.
///
/// # Safety
/// The kernel and the memory that it uses are valid.
pub(super) unsafe fn run(
    run_lanes: RunLanes,
    block: &abi::Block,
    health: &Health,
    on_stall: &dyn Fn(),
) {
    thread_local! {
        static SCHEDULER: RefCell<Scheduler> = RefCell::default();
    }
    SCHEDULER.with_borrow_mut(|scheduler| {
        scheduler.spinning = Spinning::default();
        // SAFETY: the caller's promise.
        let started = unsafe { scheduler.start_lanes(run_lanes, *block, health) };
        if started
            .and_then(|()| scheduler.finish_lanes(block, health, on_stall))
            .is_err()
        {
            scheduler.abandon();
        }
    });
}

impl Scheduler {
    /// Takes every lane to its first wait or its end.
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
        self.waiting.resize_with(lanes as usize, || None);
        let warps = self.waiting.len().div_ceil(WARP_SIZE);
        self.warps.resize_with(warps, Warp::new);

        let mut first_lane = 0;
        while first_lane < lanes {
            let mut fiber = Fiber::with_stack(self.take_stack(health)?, move |yielder, _| {
                // SAFETY: the caller's promise. `HOST` gets back the yielder that it expects.
                unsafe { run_lanes(&block, ptr::from_ref(yielder).cast(), first_lane) };
            });
            let CoroutineResult::Yield(pause) = fiber.resume(SyncResult::default()) else {
                self.retire(fiber);
                break;
            };
            let Ok(lane) = self.note(pause, health) else {
                self.retire(fiber);
                return Err(Abandoned);
            };
            self.waiting[lane as usize] = Some(fiber);
            first_lane = lane + 1;
        }
        Ok(())
    }

    /// Resumes the waiting lanes until all have returned. The barrier opens once nothing else can
    /// run, which means that every lane has reached it or returned.
    fn finish_lanes(
        &mut self,
        block: &abi::Block,
        health: &Health,
        on_stall: &dyn Fn(),
    ) -> Result<(), Abandoned> {
        loop {
            let has_met = self.complete_warp_operations(health)?;
            self.spinning.end_round(on_stall);
            if let Some(nanoseconds) = self.longest_sleep.take() {
                thread::sleep(Duration::from_nanos(nanoseconds.into()));
                self.resume_all(|warp| &mut warp.asleep, SyncResult::default(), health)?;
            } else if !has_met {
                self.check_for_deadlock(block, health)?;
                if self.barrier.present == 0 {
                    return Ok(());
                }
                let result = mem::take(&mut self.barrier);
                self.resume_all(|warp| &mut warp.at_barrier, result, health)?;
            }
        }
    }

    /// Lets each warp run for a while. Returns whether any operation completed.
    fn complete_warp_operations(&mut self, health: &Health) -> Result<bool, Abandoned> {
        let mut has_met = false;
        for warp in 0..self.warps.len() {
            for _ in 0..OPERATIONS_PER_TURN {
                let Some(group) = self.warps[warp].take_group() else {
                    break;
                };
                match group.operation {
                    WarpOperation::VolatileRead => self.spinning.note_poll(true),
                    WarpOperation::VolatileWrite => self.spinning.note_poll(false),
                    _ => {}
                }
                let (present, offers) = (group.lanes, &group.offers);
                let agreeing = lanes_in(present).filter(|&lane| offers[lane] != 0);
                let result = SyncResult {
                    offers: offers.as_ptr(),
                    present,
                    agreeing: agreeing.fold(0, |mask, lane| mask | 1 << lane),
                };
                self.resume(warp, present, result, health)?;
                has_met = true;
            }
        }
        Ok(has_met)
    }

    fn check_for_deadlock(&self, block: &abi::Block, health: &Health) -> Result<(), Abandoned> {
        for (number, warp) in self.warps.iter().enumerate() {
            if let Some(reason) = warp.deadlock() {
                let block = block.index;
                health.fail(&format!(
                    "a warp operation can never complete: in warp {number} of block {block:?}, {reason}"
                ));
                return Err(Abandoned);
            }
        }
        Ok(())
    }

    /// Takes one set of lanes out of each warp, and resumes them.
    fn resume_all(
        &mut self,
        set: impl Fn(&mut Warp) -> &mut u32,
        result: SyncResult,
        health: &Health,
    ) -> Result<(), Abandoned> {
        (0..self.warps.len()).try_for_each(|warp| {
            let lanes = mem::take(set(&mut self.warps[warp]));
            self.resume(warp, lanes, result, health)
        })
    }

    fn resume(
        &mut self,
        warp: usize,
        lanes: u32,
        result: SyncResult,
        health: &Health,
    ) -> Result<(), Abandoned> {
        for lane in lanes_in(lanes).map(|position| warp * WARP_SIZE + position) {
            if health.is_failing() {
                return Err(Abandoned);
            }
            // In place, since moving a fiber costs about as much as switching to it.
            let slot = &mut self.waiting[lane];
            let fiber = slot.as_mut().expect("a waiting lane has a fiber");
            if let CoroutineResult::Yield(pause) = fiber.resume(result) {
                self.note(pause, health)?;
            } else if let Some(fiber) = slot.take() {
                self.retire(fiber);
            }
        }
        Ok(())
    }

    /// Records what a lane waits for and returns the lane.
    #[inline(always)]
    fn note(&mut self, pause: Pause, health: &Health) -> Result<u32, Abandoned> {
        let place = |lane: u32| (lane as usize / WARP_SIZE, lane as usize % WARP_SIZE);
        match pause {
            Pause::Barrier { lane, offer } => {
                let (warp, own) = place(lane);
                self.warps[warp].at_barrier |= 1 << own;
                self.barrier.present += 1;
                self.barrier.agreeing += u32::from(offer);
                Ok(lane)
            }
            Pause::Warp {
                lane,
                request,
                position,
            } => {
                let (warp, own) = place(lane);
                // SAFETY: it is on the stack of the lane, which has just paused.
                let position = unsafe { Position::words(position) };
                self.warps[warp].add_request(own, request, position);
                Ok(lane)
            }
            Pause::Sleep {
                lane,
                nanoseconds,
                is_idle,
                position,
            } => {
                let (warp, own) = place(lane);
                // SAFETY: as above.
                let position = unsafe { Position::words(position) };
                self.warps[warp].add_sleeper(own, is_idle, position);
                self.spinning.note_poll(is_idle);
                self.longest_sleep = self.longest_sleep.max(Some(nanoseconds));
                Ok(lane)
            }
            Pause::Trap { reason } => {
                health.fail(&reason);
                Err(Abandoned)
            }
        }
    }

    fn abandon(&mut self) {
        for fiber in mem::take(&mut self.waiting).into_iter().flatten() {
            self.retire(fiber);
        }
        self.warps.clear();
        self.barrier = SyncResult::default();
        self.longest_sleep = None;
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
