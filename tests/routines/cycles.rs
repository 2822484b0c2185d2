//! Closures that block on operations.

use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::time::Duration;

use async_hip::{Device, Error, Op, Out, Result, Routine};
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::try_join_all;

use crate::rig::{self, Latch};
use crate::support::{self, runner::in_time};

type Writer = (Out<[u32]>,);

/// A closure that blocks on the future that it is sent.
fn blocker() -> (mpsc::Sender<Op<()>>, Routine<Writer>) {
    let (sender, receiver) = mpsc::channel::<Op<()>>();
    let receiver = Mutex::new(receiver);
    let routine = Routine::<Writer>::new("blocker").with_closure("rust", move |_| {
        let operation = receiver.lock().unwrap().recv()?;
        Ok(block_on(operation)?)
    });
    (sender, routine)
}

#[tokio::test]
async fn blocking_on_work_behind_its_own_call_is_a_cycle() -> Result<()> {
    for device in rig::both_routes().await {
        let (stream, other) = (device.stream(), device.stream());
        let (sender, routine) = blocker();
        for is_through_buffer in [false, true] {
            let (mut data, mut unrelated) = (stream.zeros(1).await?, stream.zeros(1).await?);
            let call = stream.call(&routine, 1, (&mut data,));
            let (behind, filled) = match is_through_buffer {
                true => (other.fill(&mut data, 7), &data),
                false => (stream.fill(&mut unrelated, 7), &unrelated),
            };
            sender.send(behind).unwrap();
            assert!(matches!(in_time(call).await, Err(Error::Cycle { .. })));
            assert_eq!(other.download(filled).await?, [7]);
        }
    }
    Ok(())
}

#[tokio::test]
async fn synchronizing_its_own_device_is_a_cycle() -> Result<()> {
    for device in rig::both_routes().await {
        let gpu = device.stream().device().clone();
        let routine = Routine::<()>::new("synchronize")
            .with_closure("rust", move |()| Ok(block_on(gpu.synchronize())?));
        let call = device.stream().call(&routine, 1, ());
        assert!(matches!(in_time(call).await, Err(Error::Cycle { .. })));
    }
    Ok(())
}

#[tokio::test]
async fn a_long_wait_for_other_work_is_no_cycle() -> Result<()> {
    for device in rig::both_routes().await {
        let (stream, other, latch) = (device.stream(), device.stream(), Latch::default());
        let (mut data, mut held) = (stream.zeros(1).await?, stream.zeros(1).await?);
        let (sender, routine) = blocker();
        let call = stream.call(&routine, 1, (&mut data,));
        let slow = other.call(&latch.append(), 1, (&mut held, 3));
        sender.send(slow).unwrap();
        in_time(latch.reached()).await;
        tokio::time::sleep(Duration::from_millis(100)).await;
        drop(latch);
        call.await?;
        assert_eq!(stream.download(&held).await?, [3]);
    }
    Ok(())
}

#[tokio::test]
async fn closures_on_every_thread_can_wait_for_further_closures() -> Result<()> {
    let threads = std::thread::available_parallelism().unwrap().get();
    for device in rig::both_routes().await {
        let (gpu, all) = (
            device.stream().device().clone(),
            Arc::new(Barrier::new(threads)),
        );
        let inner = Routine::<()>::new("inner").with_closure("rust", |()| Ok(()));
        let outer = Routine::<()>::new("outer").with_closure("rust", move |()| {
            all.wait();
            Ok(block_on(gpu.stream().call(&inner, 1, ()))?)
        });
        let calls = (0..threads).map(|_| device.stream().call(&outer, 1, ()));
        assert_eq!(in_time(try_join_all(calls)).await?.len(), threads);
    }
    Ok(())
}

#[tokio::test]
async fn a_look_at_work_behind_its_own_call_spoils_no_later_wait() -> Result<()> {
    let pause = || std::thread::sleep(Duration::from_millis(100));
    for device in rig::both_routes().await {
        let (stream, other) = (device.stream(), device.stream());
        let slow = Routine::<()>::new("slow").with_closure("rust", move |()| {
            pause();
            Ok(())
        });
        let own = stream.clone();
        let routine = Routine::<()>::new("curious").with_closure("rust", move |()| {
            let mut behind = own.synchronize();
            assert!((&mut behind).now_or_never().is_none());
            pause();
            drop(behind);
            Ok(block_on(other.call(&slow, 1, ()))?)
        });
        in_time(stream.call(&routine, 1, ())).await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_allocation_does_not_wait_for_the_buffer_of_its_own_call() -> Result<()> {
    const WORDS: usize = 150 << 10;
    let device = support::device_with(Device::builder().memory_limit(1 << 20)).await;
    let (stream, other) = (device.stream(), device.stream());
    let (dropped, is_dropped) = mpsc::channel::<()>();
    let is_dropped = Mutex::new(is_dropped);
    let routine = Routine::<Writer>::new("greedy").with_closure("rust", move |_| {
        is_dropped.lock().unwrap().recv()?;
        let refused = block_on(other.zeros::<u32>(WORDS));
        assert!(matches!(refused, Err(Error::OutOfMemory { .. })));
        Ok(())
    });
    let mut data = stream.zeros(WORDS).await?;
    let call = stream.call(&routine, 1, (&mut data,));
    drop(data);
    dropped.send(()).unwrap();
    in_time(call).await?;
    assert_eq!(stream.zeros::<u32>(WORDS).await?.len(), WORDS);
    Ok(())
}
