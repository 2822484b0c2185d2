//! What a closure is given.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use async_hip::{Atomic, Device, In, Out, Result, Routine, Shape};
use bytemuck::{Pod, Zeroable};

use crate::assertions::{assert_same, noise};
use crate::{rig, support};

type Xor = (In<[u8]>, Out<[u8]>);

fn xor() -> Routine<Xor> {
    Routine::<Xor>::new("xor").with_closure("rust", |(from, into)| {
        assert_eq!(from.len(), into.len());
        into.iter_mut().zip(from).for_each(|(y, x)| *y ^= x);
        Ok(())
    })
}

#[tokio::test]
async fn slices_of_any_size_arrive_and_return() -> Result<()> {
    let small_staging = support::device_with(Device::builder().staging_limit(8 << 20)).await;
    for device in [small_staging, rig::plain_cpu().await] {
        let stream = device.stream();
        for len in [0, 1, 70_001, (9 << 20) + 3] {
            let (xs, ys) = (noise(len, 1), noise(len, 2));
            let expected = Vec::from_iter(xs.iter().zip(&ys).map(|(x, y)| x ^ y));
            let (from, mut into) = (stream.upload(xs).await?, stream.upload(ys).await?);
            stream.call(&xor(), 1, (&from, &mut into)).await?;
            assert_same(&stream.download(&into).await?, &expected);
        }
    }
    Ok(())
}

#[tokio::test]
async fn views_of_one_buffer_leave_the_rest_alone() -> Result<()> {
    for device in rig::both_routes().await {
        let stream = device.stream();
        let mut data = stream.upload(vec![1, 2, 4, 8, 16, 32]).await?;
        let (front, mut back) = data.split_at_mut(3)?;
        let (from, mut into) = (front.slice(1..)?, back.slice_mut(..2)?);
        stream.call(&xor(), 1, (&from, &mut into)).await?;
        assert_eq!(stream.download(&data).await?, [1, 2, 4, 10, 20, 32]);
    }
    Ok(())
}

#[tokio::test]
async fn widely_aligned_elements_work_also_when_there_are_none() -> Result<()> {
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C, align(256))]
    struct Wide([u8; 256]);

    type Mark = (In<[Wide]>, bool, Out<[Wide]>);
    let mark = Routine::<Mark>::new("mark").with_closure("rust", |(none, flag, wide)| {
        assert!(none.is_empty() && none.as_ptr().is_aligned() && wide.as_ptr().is_aligned());
        wide[1].0[255] = flag.into();
        Ok(())
    });
    for device in rig::both_routes().await {
        let stream = device.stream();
        let (none, mut wide) = (stream.zeros(0).await?, stream.zeros(2).await?);
        stream.call(&mark, 1, (&none, true, &mut wide)).await?;
        assert_eq!(stream.download(&wide).await?[1].0[255], 1);
    }
    Ok(())
}

#[tokio::test]
async fn only_a_plain_cpu_device_lends_its_own_memory() -> Result<()> {
    let distance = Arc::new(AtomicUsize::new(0));
    let seen = distance.clone();
    let measure =
        Routine::<(In<[u8]>, In<[u8]>)>::new("measure").with_closure("rust", move |(a, b)| {
            seen.store(a.as_ptr().addr().abs_diff(b.as_ptr().addr()), SeqCst);
            Ok(())
        });
    for (device, is_lent) in rig::both_routes().await.into_iter().zip([false, true]) {
        let stream = device.stream();
        let data = stream.zeros(8).await?;
        stream.call(&measure, 1, (&data, &data)).await?;
        assert_eq!(distance.load(SeqCst) == 0, is_lent);
    }
    Ok(())
}

#[tokio::test]
async fn a_shape_with_no_blocks_runs_nothing() -> Result<()> {
    let (gpu, append) = (support::device().await, rig::append_closure());
    let stream = gpu.stream();
    let mut data = stream.upload(vec![1]).await?;
    stream.call(&append, 0, (&mut data, 2)).await?;
    stream
        .call(&append, Shape::new((4, 0), 64), (&mut data, 3))
        .await?;
    stream.call(&append, usize::MAX, (&mut data, 4)).await?;
    assert_eq!(stream.download(&data).await?, [14]);
    Ok(())
}

#[tokio::test]
async fn aliased_and_foreign_slices_are_refused() -> Result<()> {
    type Three = (In<[u8]>, Atomic<[u8]>, Atomic<[u8]>);
    let routine = Routine::<Three>::new("three").with_closure("rust", |_| Ok(()));
    let [gpu, other] = rig::both_routes().await;
    let stream = gpu.stream();
    let (a, b) = (stream.zeros(4).await?, stream.zeros(4).await?);
    let foreign = other.stream().zeros(4).await?;

    assert_fails!(stream.call(&routine, 1, (&a, &b, &b)).detach(), Overlap);
    assert_fails!(stream.call(&routine, 1, (&a, &a, &b)).detach(), Overlap);
    assert_fails!(
        stream.call(&routine, 1, (&foreign, &a, &b)).detach(),
        WrongDevice
    );
    stream
        .call(&routine, 1, (&a, &b.slice(..2)?, &b.slice(2..)?))
        .await
}
