//! Memory is reused, a wait lasts only while a free can come, and the impossible fails at once.

use async_hip::{Device, DeviceBuilder, Error};
use futures::future::join_all;
use tokio::sync::Barrier;

use crate::rig::{MIB, MIB_OF_WORDS, assert_all, assert_matches, filled, refusal, run_with, tick};

const BUDGET: usize = 8 * MIB;

fn settings() -> DeviceBuilder {
    Device::builder().memory_limit(BUDGET)
}

#[test]
fn ten_times_the_budget_is_churned_beside_a_gate_with_half_cancelled() {
    run_with(settings(), async |gpu| {
        let (gated, busy) = (gpu.stream(), gpu.stream());
        let mut held = filled(&gated, MIB_OF_WORDS, 1).await;
        let gate = gpu.gate(&gated).await;
        gpu.paint(&gated, &mut held, 2).detach().unwrap();

        // Sizes vary, so that cached blocks must make way for others. HIP's frees would wait for the gate.
        let sizes = if gpu.id().backend() == async_hip::Backend::Hip {
            1
        } else {
            3
        };
        for round in 0..24 {
            let len = (1 + round % sizes) * MIB_OF_WORDS;
            let cancelled = busy.zeros::<u32>(len);
            if round % 2 == 0 {
                cancelled.abort();
            }
            cancelled.detach().unwrap();
            let mut buffer = busy.zeros(len).await.unwrap();
            assert_all(&busy, &buffer.slice(len - 100..).unwrap(), 0).await;
            busy.fill(&mut buffer, 9).detach().unwrap();
            let usage = gpu.memory_usage().device;
            assert!(usage.in_use + usage.cached <= BUDGET, "{usage:?}");
        }
        gate.open().await;
        gpu.synchronize().await.unwrap();
        assert_all(&busy, &held, 2).await;
        assert_eq!(gpu.memory_usage().device.in_use, MIB);
    });
}

#[test]
fn an_allocation_waits_for_a_dropped_buffer_that_the_device_still_uses() {
    run_with(settings(), async |gpu| {
        let (gated, other) = (gpu.stream(), gpu.stream());
        let mut dropped = filled(&gated, 6 * MIB_OF_WORDS, 1).await;
        let gate = gpu.gate(&gated).await;
        gated.fill(&mut dropped, 2).detach().unwrap();
        drop(dropped);
        // One that gives up must not take the memory with it.
        other.zeros::<u8>(BUDGET).detach().unwrap();
        let waiting = other.zeros(4 * MIB_OF_WORDS);
        tick().await;
        assert!(!waiting.is_finished());
        gate.open().await;
        assert_all(&other, &waiting.await.unwrap(), 0).await;
    });
}

#[test]
fn more_than_can_ever_be_had_fails_at_once() {
    run_with(settings(), async |gpu| {
        let stream = gpu.stream();
        let kept = filled(&stream, 6 * MIB_OF_WORDS, 1).await;
        let gate = gpu.gate(&stream).await;
        for bytes in [3 * MIB, BUDGET + 1, gpu.info().total_memory + 1] {
            assert_matches!(
                refusal(stream.zeros::<u8>(bytes)),
                Error::OutOfMemory { memory: "device", requested, .. } if requested == bytes
            );
        }
        gate.open().await;
        assert_all(&stream, &filled(&stream, 2 * MIB_OF_WORDS, 2).await, 2).await;
        assert_all(&stream, &kept, 1).await;
    });
}

#[test]
fn handlers_that_each_hold_one_buffer_and_want_a_second_do_not_deadlock() {
    const HANDLERS: usize = 32;
    run_with(settings(), async |gpu| {
        let streams = [gpu.stream(), gpu.stream()];
        let all_hold_one = Barrier::new(HANDLERS);
        let handler = async |index: usize| {
            let stream = &streams[index % 2];
            let first = filled(stream, BUDGET / HANDLERS / 4, index as u32).await;
            all_hold_one.wait().await;
            let mut second = stream.zeros(first.len()).await?;
            stream.copy(&mut second, &first).await?;
            assert_all(stream, &second, index as u32).await;
            Ok(())
        };
        let results = join_all((0..HANDLERS).map(handler)).await;
        let errors = Vec::from_iter(results.into_iter().filter_map(Result::err));
        // The first to ask must fail, and what it then drops lets another through.
        assert!((1..HANDLERS).contains(&errors.len()), "{errors:?}");
        for error in errors {
            assert_matches!(error, Error::OutOfMemory { .. });
        }
        assert_eq!(gpu.memory_usage().device.in_use, 0);
    });
}
