//! The end of the device, or of the process, while a closure runs.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use async_hip::{Device, Result, Shape};

use crate::rig::{self, Latch};
use crate::support::{self, Fixture, child};

/// Every future resolves while the closure is held, and it can then still write its slice.
async fn assert_survives(device: &Fixture, fault: impl AsyncFnOnce()) -> Result<()> {
    let (latch, has_ended) = (Latch::default(), Arc::new(AtomicBool::new(false)));
    let (held, stream) = (latch.append_and_note(has_ended.clone()), device.stream());
    let mut data = stream.zeros(1 << 20).await?;
    let admission = device.admission(1, 1);
    let admitted = stream.with_permit(admission.acquire(1, 0).await?);
    let running = admitted.call(&held, 1, (&mut data, 1));
    let behind = stream.synchronize();
    let beside = device.stream().call(&held, 1, (&mut data, 2));
    drop((data, admitted));
    latch.reached().await;

    fault().await;
    for op in [running, behind, beside] {
        assert_fails!(op.await, DeviceFault);
    }
    admission.close();
    admission.drained().await;
    assert!(!has_ended.load(SeqCst));
    drop(latch);
    support::eventually("the closure ended", || has_ended.load(SeqCst)).await;
    Ok(())
}

#[tokio::test]
async fn a_fault_does_not_wait_for_a_closure_on_copies() -> Result<()> {
    let gpu = support::simulated(Device::builder()).await;
    assert_survives(&gpu, async || gpu.controls().fault("overheated")).await
}

#[tokio::test]
async fn a_fault_does_not_wait_for_a_closure_on_lent_memory() -> Result<()> {
    let cpu = rig::plain_cpu().await;
    let module = cpu.module("__global__ void crash() { __trap(); }").await;
    // SAFETY: it uses no memory.
    let crash = unsafe { module.kernel::<()>("crash") }?;
    let fault = async || {
        assert_fails!(
            cpu.stream().launch(&crash, Shape::new(1, 1), ()).await,
            DeviceFault
        )
    };
    assert_survives(&cpu, fault).await
}

#[tokio::test]
async fn a_shutdown_counts_a_running_closure_which_then_finishes() -> Result<()> {
    for device in rig::both_routes().await {
        let (latch, stream) = (Latch::default(), device.stream());
        let mut data = stream.zeros(1).await?;
        let running = stream.call(&latch.append(), 1, (&mut data, 1));
        let waiting = stream.call(&rig::append_closure(), 1, (&mut data, 2));
        latch.reached().await;
        assert_fails!(device.shutdown(Duration::ZERO).await, ShutdownTimedOut);
        drop(latch);
        running.await?;
        assert_fails!(waiting.await, ShutDown);
    }
    Ok(())
}

#[tokio::test]
async fn an_exit_keeps_its_code() -> Result<()> {
    if child::role().is_none() {
        child::expect_exit(&child::test_name(), "exiting", 42);
        return Ok(());
    }
    let (devices, latches) = (rig::both_routes().await, <[Latch; 2]>::default());
    for (device, latch) in devices.iter().zip(&latches) {
        let stream = device.stream();
        let mut data = stream.zeros(1).await?;
        stream.call(&latch.append(), 1, (&mut data, 1)).detach()?;
        latch.reached().await;
    }
    child::prove_it_ran();
    std::process::exit(42)
}
