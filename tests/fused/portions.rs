//! A group that needs more launches than the driver has room for goes in portions.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Release;

use async_hip::testing::Call;
use async_hip::{Buffer, Op, Stream, Task};

use crate::rig::{Rig, run, run_simulated, tick};
use crate::support::eventually;

const TASKS: u32 = 2000;

/// Neighbours differ in their thread counts, so each is a launch.
fn count_up(gpu: &Rig, stream: &Stream, counter: &Buffer<u32>) -> Op<()> {
    let turns = (0..TASKS).map(|turn| (1 + turn as usize % 2, (&**counter, turn)));
    stream.submit_all(&gpu.count, turns)
}

#[test]
fn a_group_that_is_held_up_fills_no_queue_and_stops_no_other_stream() {
    static GATE: AtomicU32 = AtomicU32::new(0);
    run_simulated(async |gpu| {
        let wait: Task<(u64,)> = gpu.task("await_host").await;
        let (address, sum) = (GATE.as_ptr().expose_provenance() as u64, gpu.zeros(1).await);
        let before = gpu.controls().kernel_launches();
        let launches = || gpu.controls().kernel_launches() - before;
        let all = (0..TASKS as usize).map(|turn| (1 + turn % 2, (address,)));
        let group = gpu.stream().submit_all(&wait, all);
        eventually("the group has begun", || launches() > 0).await;
        tick().await;
        let held_up = launches();

        let other = gpu.stream();
        let dam = gpu.dam(&other).await;
        let backlog = count_up(gpu, &other, &sum);
        dam.open().await;
        backlog.await.unwrap();
        assert_eq!(gpu.read(&sum).await.unwrap(), [TASKS]);

        let was_in_time = group.abort();
        GATE.store(1, Release);
        group.await.unwrap();
        assert!(!was_in_time);
        assert!(held_up <= 256, "{held_up} launches");
    });
}

#[test]
fn a_long_group_is_timed_aborted_and_poisoned_as_one() {
    run(async |gpu| {
        let (stream, counter) = (gpu.stream(), gpu.zeros(1).await);
        let timed = count_up(gpu, &stream.timed(), &counter);
        let event = timed.event();
        timed.await.unwrap();
        let timing = event.timing().unwrap();
        assert!(timing.started < timing.ended);
        assert_eq!(gpu.read(&counter).await.unwrap(), [TASKS]);

        let gate = gpu.gate(&stream).await;
        let [aborted, next] = [(); 2].map(|()| count_up(gpu, &stream, &counter));
        assert!(aborted.abort());
        gate.open().await;
        assert_fails!(aborted.await, Cancelled);
        assert_fails!(next.await, Poisoned);
    });
}

#[test]
fn a_launch_that_fails_poisons_a_long_groups_output() {
    run_simulated(async |gpu| {
        let counter = gpu.zeros(1).await;
        gpu.controls().fail_next(Call::Launch);
        assert_fails!(count_up(gpu, &gpu.stream(), &counter).await, Driver);
        assert_fails!(gpu.read(&counter).await, Poisoned);
    });
}
