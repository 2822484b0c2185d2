//! Empty buffers and zero-length work.

use async_hip::Shape;

use crate::rig::Rig;
use crate::support;

#[tokio::test]
async fn empty_buffers_take_no_memory_and_every_operation() {
    let gpu = support::device().await;
    let stream = gpu.stream();
    let mut empty = stream.zeros::<u64>(0).await.unwrap();
    let other = stream.upload(Vec::new()).await.unwrap();
    let pinned = gpu.pinned::<u64>(0).await.unwrap();
    assert!(empty.is_empty() && other.is_empty() && pinned.is_empty());
    let usage = gpu.memory_usage();
    assert_eq!((usage.device.in_use, usage.pinned.in_use), (0, 0));

    stream
        .fill(&mut empty, 0x0102_0304_0506_0708)
        .await
        .unwrap();
    stream.copy(&mut empty, &other).await.unwrap();
    stream.upload_into(&mut empty, pinned).await.unwrap();
    assert_eq!(
        stream.download(&empty.split_off(0).unwrap()).await.unwrap(),
        []
    );
}

#[tokio::test]
async fn a_kernel_takes_empty_slices() {
    let rig = Rig::new().await;
    let (empty, mut data) = (rig.upload(&[]).await, rig.upload(&[1, 2]).await);
    rig.stream
        .launch(&rig.add, 64, (&empty, &empty, &mut data))
        .await
        .unwrap();
    let mut end = data.slice_mut(2..).unwrap();
    rig.stream
        .launch(&rig.append, 64, (&mut end, 9))
        .await
        .unwrap();
    assert_eq!(rig.read(&data).await, [1, 2]);
}

#[tokio::test]
async fn a_grid_with_no_blocks_runs_nothing() {
    let rig = Rig::new().await;
    let counter = rig.upload(&[0]).await;
    rig.stream.launch(&rig.count, 0, (&counter,)).await.unwrap();
    for grid in [(0, 1, 1), (4, 0, 1), (4, 4, 0)] {
        rig.stream
            .launch(&rig.count, Shape::new(grid, 32), (&counter,))
            .await
            .unwrap();
    }
    assert_eq!(rig.read(&counter).await, [0]);
}

#[tokio::test]
async fn empty_work_still_waits_for_its_stream() {
    let rig = Rig::new().await;
    let mut empty = rig.upload(&[]).await;
    let (gated, gate) = rig.gated_stream().await;
    let work = [
        gated.fill(&mut empty, 1),
        rig.append_on(&gated, &mut empty, 1),
    ];
    rig.assert_works().await;
    assert!(work.iter().all(|op| !op.is_finished()));
    gate.open().await;
    futures::future::try_join_all(work).await.unwrap();
}

#[tokio::test]
async fn an_empty_range_neither_has_nor_clears_poison() {
    let rig = Rig::new().await;
    let mut data = rig.upload(&[1, 2]).await;
    rig.poison(&mut data).await;
    assert_eq!(rig.read(&data.slice(1..1).unwrap()).await, []);
    rig.stream
        .fill(&mut data.slice_mut(1..1).unwrap(), 0)
        .await
        .unwrap();
    assert_fails!(rig.stream.download(&data).await, Poisoned);
}
