//! The `testing` module does what its users count on.

use async_hip::testing::{Call, SimulatedDevice};
use async_hip::{Device, Error};

use crate::rig::{MIB, SOURCE, assert_all, assert_matches, filled, poison, run_simulated, tick};
use crate::support;

#[test]
fn a_gate_holds_up_its_own_stream_until_it_is_opened_or_dropped() {
    run_simulated(async |gpu| {
        let stream = gpu.stream();
        let first = gpu.controls().gate(&stream).unwrap();
        let between = stream.upload(vec![1; 4]);
        let second = gpu.controls().gate(&stream).unwrap();
        let after = stream.synchronize();
        gpu.count_to(3).await;
        assert!(!between.is_finished());
        first.open();
        assert_all(&gpu.stream(), &between.await.unwrap(), 1).await;
        assert!(!after.is_finished());
        drop(second);
        after.await.unwrap();
    });
}

#[test]
fn a_load_waits_for_a_gate_as_on_a_gpu() {
    run_simulated(async |gpu| {
        let image = support::image(gpu, SOURCE).await;
        let gate = gpu.gate(&gpu.stream()).await;
        gate.reached().await;
        // SAFETY: the image is our own source, compiled.
        let load = unsafe { gpu.load(image) };
        tick().await;
        assert!(!load.is_finished());
        gate.open().await;
        load.await.unwrap().untyped_kernel("count").unwrap();
    });
}

#[test]
fn simulated_devices_are_independent() {
    run_simulated(async |gpu| {
        let other = SimulatedDevice::open(Device::builder()).await.unwrap();
        assert_matches!(other.gate(&gpu.stream()), Err(Error::WrongDevice { .. }));
        other.fault("overheated");
        assert_matches!(other.failed().await, Error::DeviceFault { .. });
        gpu.count_to(3).await;
    });
}

#[test]
fn each_injected_failure_fails_one_call_and_poisons_its_output() {
    run_simulated(async |gpu| {
        let stream = gpu.stream();
        let (source, mut target) = (filled(&stream, 4, 1).await, filled(&stream, 4, 0).await);
        for call in [Call::Launch, Call::Copy, Call::Fill, Call::RecordEvent] {
            gpu.controls().fail_next(call);
            let write = match call {
                Call::Copy => stream.copy(&mut target, &source),
                Call::Fill => stream.fill(&mut target, 1),
                _ => gpu.paint(&stream, &mut target, 1),
            };
            assert_matches!(write.await, Err(Error::Driver { .. }));
            assert_matches!(poison(stream.download(&target).await), Error::Driver { .. });
            stream.fill(&mut target, 2).await.unwrap();
            assert_all(&stream, &target, 2).await;
        }
    });
}

#[test]
fn injected_failures_add_up() {
    run_simulated(async |gpu| {
        let stream = gpu.stream();
        gpu.controls().fail_next(Call::Fill);
        gpu.controls().fail_next(Call::Fill);
        let mut outcomes = Vec::new();
        for _ in 0..3 {
            outcomes.push(stream.zeros::<u8>(1).await.is_ok());
        }
        assert_eq!(outcomes, [false, false, true]);
    });
}

#[test]
fn out_of_memory_refuses_new_memory_until_it_is_lifted() {
    run_simulated(async |gpu| {
        let stream = gpu.stream();
        drop(filled(&stream, 1024, 1).await);
        gpu.controls().set_out_of_memory(true);
        let allocations = gpu.controls().driver_allocations();
        let mut cached = stream.zeros::<u32>(1024).await.unwrap();
        assert_eq!(gpu.controls().driver_allocations(), allocations);

        let device = stream.zeros::<u8>(MIB).await;
        assert_matches!(
            device,
            Err(Error::OutOfMemory {
                memory: "device",
                ..
            })
        );
        let pinned = gpu.pinned::<u8>(MIB).await;
        assert_matches!(
            pinned,
            Err(Error::OutOfMemory {
                memory: "pinned",
                ..
            })
        );
        let staged = stream
            .upload_into(&mut cached, [1; 1024])
            .await
            .unwrap_err();
        assert_matches!(
            staged.error(),
            Error::OutOfMemory {
                memory: "pinned",
                ..
            }
        );

        gpu.controls().set_out_of_memory(false);
        assert_all(&stream, &stream.upload(vec![2; MIB]).await.unwrap(), 2).await;
        assert!(gpu.controls().driver_allocations() > allocations);
    });
}
