//! New memory, and requests for too much.

use async_hip::Device;

use crate::assertions::assert_same;
use crate::rig::Rig;
use crate::support;

const MIB: usize = 1 << 20;

#[tokio::test]
async fn reused_device_memory_is_zeroed() {
    // With room for one buffer only, each round must reuse the last one's memory.
    let gpu = support::device_with(Device::builder().memory_limit(MIB)).await;
    let stream = gpu.stream();
    for len in [MIB, MIB - 1, MIB] {
        let mut buffer = stream.zeros::<u8>(len).await.unwrap();
        assert_same(&stream.download(&buffer).await.unwrap(), &vec![0; len]);
        gpu.stream().fill(&mut buffer, 0xff).detach().unwrap();
    }
}

#[tokio::test]
async fn reused_pinned_memory_is_zeroed() {
    let gpu = support::device_with(Device::builder().pinned_limit(MIB)).await;
    for len in [100, 100, MIB, MIB - 1, MIB] {
        let mut buffer = gpu.pinned::<u8>(len).await.unwrap();
        assert_same(&buffer, &vec![0; len]);
        buffer.fill(0xff);
    }
}

#[tokio::test]
async fn buffers_are_aligned_for_any_element() {
    let gpu = support::device().await;
    let mut kept = Vec::new();
    for len in [1, 1, 3, 300, 70_000] {
        let device = gpu.stream().zeros::<u8>(len).await.unwrap();
        let pinned = gpu.pinned::<u8>(len).await.unwrap();
        assert_eq!(device.as_device_ptr().as_raw().addr() % 256, 0);
        assert_eq!(pinned.as_ptr().addr() % 256, 0);
        kept.push((device, pinned));
    }
}

#[tokio::test]
async fn a_size_that_overflows_is_named() {
    let rig = Rig::new().await;
    for len in [usize::MAX, usize::MAX / 8 + 1, usize::MAX / 16 + 1] {
        assert_fails!(
            rig.stream.zeros::<u64>(len).await,
            SizeOverflow,
            len,
            "8 bytes"
        );
        assert_fails!(
            rig.gpu.pinned::<u64>(len).await,
            SizeOverflow,
            len,
            isize::MAX
        );
    }
    rig.assert_works().await;
}

#[tokio::test]
async fn more_than_there_is_fails_with_the_request_and_the_limit() {
    let rig = Rig::new().await;
    let usage = rig.gpu.memory_usage();
    for len in [usage.device.limit + 1, isize::MAX as usize] {
        assert_fails!(
            rig.stream.zeros::<u8>(len).await,
            OutOfMemory,
            "device",
            len,
            usage.device.limit
        );
    }
    for len in [usage.pinned.limit + 1, isize::MAX as usize] {
        assert_fails!(
            rig.gpu.pinned::<u8>(len).await,
            OutOfMemory,
            "pinned",
            len,
            usage.pinned.limit
        );
    }
    rig.assert_works().await;
}

#[tokio::test]
async fn a_limit_can_be_used_to_the_last_byte() {
    const LIMIT: usize = 1_000_000;
    let settings = Device::builder().memory_limit(LIMIT).pinned_limit(LIMIT);
    let gpu = support::device_with(settings).await;
    let stream = gpu.stream();
    let all = stream.zeros::<u8>(LIMIT).await.unwrap();
    assert_fails!(stream.upload([0_u8]).await, OutOfMemory, LIMIT);
    drop(all);
    assert_eq!(stream.upload([0_u8]).await.unwrap().len(), 1);
    assert_eq!(gpu.pinned::<u8>(LIMIT).await.unwrap().len(), LIMIT);
}

#[tokio::test]
async fn memory_that_the_driver_refuses_is_an_error_until_it_has_some() {
    let rig = Rig::simulated().await;
    rig.gpu.controls().set_out_of_memory(true);
    assert_fails!(
        rig.stream.zeros::<u8>(8 * MIB).await,
        OutOfMemory,
        "device",
        8 * MIB
    );
    assert_fails!(
        rig.stream.upload(vec![0_u8; 8 * MIB]).await,
        OutOfMemory,
        "device"
    );
    assert_fails!(
        rig.gpu.pinned::<u8>(8 * MIB).await,
        OutOfMemory,
        "pinned",
        8 * MIB
    );
    rig.gpu.controls().set_out_of_memory(false);
    assert_eq!(
        rig.stream.zeros::<u8>(8 * MIB).await.unwrap().len(),
        8 * MIB
    );
    rig.assert_works().await;
}
