//! A closure among other operations.

use std::time::Duration;

use async_hip::{Atomic, Result, Routine};
use futures::future::try_join_all;

use crate::assertions::{assert_same, noise};
use crate::rig::{self, Latch};
use crate::support;

#[tokio::test]
async fn buffers_order_closures_and_kernels_across_streams() -> Result<()> {
    for device in rig::both_routes().await {
        let (kernel, closure) = (rig::append_kernel(&device).await, rig::append_closure());
        let [a, b, c] = [(); 3].map(|()| device.stream());
        let mut data = a.zeros(1000).await?;
        a.launch(&kernel, 1000, (&mut data, 1)).await?;

        let gate = device.gate(&a).await;
        a.launch(&kernel, 1000, (&mut data, 2)).detach()?;
        let before = a.download(&data);
        let call = b.call(&closure, 1000, (&mut data, 3));
        c.launch(&kernel, 1000, (&mut data, 4)).detach()?;
        drop(a.call(&closure, 1000, (&mut data, 5)));
        gate.reached().await;
        assert!(!call.is_finished());
        gate.open().await;

        assert_eq!(before.await?, [12; 1000]);
        assert_eq!(b.download(&data).await?, [12345; 1000]);
        call.await?;
    }
    Ok(())
}

#[tokio::test]
async fn closures_have_an_atomic_slice_to_themselves() -> Result<()> {
    let count = Routine::<(Atomic<[u32]>,)>::new("count").with_closure("rust", |(counter,)| {
        let before = counter[0];
        std::thread::sleep(Duration::from_millis(1));
        counter[0] = before + 1;
        Ok(())
    });
    for device in rig::both_routes().await {
        let counter = device.stream().zeros(1).await?;
        try_join_all((0..30).map(|_| device.stream().call(&count, 1, (&counter,)))).await?;
        assert_eq!(device.stream().download(&counter).await?, [30]);
    }
    Ok(())
}

#[tokio::test]
async fn busy_closure_threads_hold_up_no_other_work() -> Result<()> {
    for device in rig::both_routes().await {
        let (kernel, latch) = (rig::append_kernel(&device).await, Latch::default());
        let (held, free) = (latch.append(), device.stream());
        let mut calls = Vec::new();
        for _ in 0..std::thread::available_parallelism().unwrap().get() + 8 {
            let mut data = free.zeros(1).await?;
            calls.push(device.stream().call(&held, 1, (&mut data, 1)));
        }
        latch.reached().await;

        let bytes = noise(3 << 20, 1);
        let large = free.upload(bytes.clone()).await?;
        assert_same(&free.download(&large).await?, &bytes);
        let mut data = free.zeros(1).await?;
        free.launch(&kernel, 1, (&mut data, 7)).await?;
        assert!(calls.iter().all(|call| !call.is_finished()));
        drop(latch);
        try_join_all(calls).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_detached_closure_keeps_its_permit_and_its_memory_until_it_ends() -> Result<()> {
    for device in rig::both_routes().await {
        let (latch, admission) = (Latch::default(), device.admission(1, 1));
        let stream = device.stream();
        let mut data = stream.zeros(1000).await?;
        let admitted = stream.with_permit(admission.acquire(1, 0).await?);
        drop(admitted.call(&latch.append(), 1, (&mut data, 1)));
        drop((admitted, data));
        latch.reached().await;

        let canary = device.stream().upload(vec![7_u32; 1000]).await?;
        assert_eq!(admission.available_operations(), 0);
        drop(latch);
        stream.synchronize().await?;
        assert_eq!(admission.available_operations(), 1);
        assert_eq!(stream.download(&canary).await?, [7; 1000]);
        drop(canary);
        support::eventually("the memory is back", || {
            device.memory_usage().device.in_use == 0
        })
        .await;
    }
    Ok(())
}

#[tokio::test]
async fn a_closure_can_be_aborted_only_before_its_turn() -> Result<()> {
    for device in rig::both_routes().await {
        let (latch, stream) = (Latch::default(), device.stream());
        let (mut first, mut second) = (stream.zeros(1).await?, stream.zeros(1).await?);
        let running = stream.call(&latch.append(), 1, (&mut first, 1));
        let waiting = stream.call(&rig::append_closure(), 1, (&mut second, 2));
        latch.reached().await;
        assert!(!running.abort() && waiting.abort());
        drop(latch);

        running.await?;
        assert_fails!(waiting.await, Cancelled);
        assert_eq!(stream.download(&first).await?, [1]);
        assert_fails!(stream.download(&second).await, Poisoned, "cancelled");
    }
    Ok(())
}
