//! Buffers that are used with no await. Nobody reads what the memory held before.

use async_hip::testing::Call;
use async_hip::{Device, Error, Result, Uses};

use crate::assertions::assert_same;
use crate::rig::Rig;
use crate::routes::{ROUTES, Shifts, dirty_scratch};
use crate::support;

/// Large enough to be staged in several chunks.
const LARGE: usize = 600_000;

#[tokio::test]
async fn a_request_is_queued_in_one_go_behind_a_gate() -> Result<()> {
    let rig = Rig::new().await;
    for len in [0, 3, LARGE] {
        let (stream, gate) = rig.gated_stream().await;
        let (terms, zeros) = (
            stream.enqueue_upload(vec![4; len])?,
            stream.enqueue_zeros(len)?,
        );
        let mut sum = stream.enqueue_zeros(len)?;
        // Only the buffers order another stream after the upload and the fills.
        let other = rig.gpu.stream();
        (other.launch(&rig.add, len, (&terms, &zeros, &mut sum))).detach()?;
        let download = other.download(&sum);
        drop((terms, zeros, sum));
        gate.open().await;
        assert_same(&download.await?, &vec![4; len]);
    }
    rig.gpu.synchronize().await
}

#[tokio::test]
async fn scratch_queues_nothing_and_is_no_lost_error() -> Result<()> {
    let rig = Rig::new().await;
    let operations = || {
        let metrics = rig.gpu.metrics();
        metrics.backlog + metrics.in_flight + metrics.completed
    };
    let before = operations();
    let unwritten = [rig.gpu.scratch::<u32>(5)?, rig.gpu.scratch(0)?];
    assert_eq!(operations(), before);
    assert_eq!(rig.read(&unwritten[1]).await, []);
    drop(unwritten);
    support::eventually("it is freed", || rig.gpu.memory_usage().device.in_use == 0).await;
    rig.gpu.synchronize().await
}

#[tokio::test]
async fn no_route_reads_unwritten_scratch() -> Result<()> {
    let (rig, peer) = (Rig::new().await, support::named("cpu:171").await);
    let (shifts, stream) = (Shifts::new(&rig).await, &rig.stream);
    macro_rules! assert_unwritten {
        ($result:expr) => {
            assert_fails!($result, Poisoned, "never written")
        };
    }
    for len in [2, LARGE] {
        let mut data = dirty_scratch(&rig, len).await;
        assert_unwritten!(stream.download(&data).await);
        assert_unwritten!(stream.download(data.cast::<u8>()?).await);
        assert_unwritten!(
            stream
                .download_into(&data, rig.gpu.pinned(len).await?)
                .await
        );
        assert_unwritten!(stream.download_borrowed(&data, &mut vec![0; len]).await);
        assert_unwritten!(rig.gpu.scope(async |s| s.download(&data).await).await);
        for own in [stream.clone(), peer.stream()] {
            let mut into = own.zeros(len).await?;
            assert_unwritten!(stream.copy(&mut into, &data).await);
            assert_unwritten!(own.download(&into).await);
        }
        // SAFETY: the closure queues nothing.
        let foreign = unsafe { stream.call_foreign(Uses::new().reads(&data), |_| Ok(())) };
        assert_unwritten!(foreign.await);
        let mut recording = rig.gpu.record();
        recording.download(&data)?;
        assert_unwritten!(stream.replay(&recording.build().await?).await);
        for route in ROUTES {
            let (from, mut into) = (data.slice(..2)?, rig.upload(&[0, 0]).await);
            assert_unwritten!(shifts.run(route, stream, 1, &from, &mut into, 0).await);
            assert_unwritten!(stream.download(&into).await);
        }
        assert_unwritten!(stream.launch(&rig.count, 1, (&data,)).await);
        assert_unwritten!(rig.append_on(stream, &mut data, 1).await);
        assert_unwritten!(stream.download(&data).await);
    }
    Ok(())
}

#[tokio::test]
async fn reading_it_many_times_does_not_wear_the_poison_off() -> Result<()> {
    let rig = Rig::new().await;
    let mut data = dirty_scratch(&rig, 2).await;
    rig.stream.fill(&mut data.slice_mut(..1)?, 7).await?;
    for _ in 0..500 {
        assert_eq!(rig.read(&data.slice(..1)?).await, [7]);
    }
    let error = rig.stream.download(&data).await.unwrap_err();
    let is_unwritten = |cause: &Error| matches!(cause, Error::NeverWritten { .. });
    assert!(matches!(&error, Error::Poisoned { cause, .. } if is_unwritten(cause)));
    assert!(error.to_string().starts_with("scratch memory was never"));
    Ok(())
}

#[tokio::test]
async fn a_later_error_names_the_first_operation_that_read_it() -> Result<()> {
    let rig = Rig::new().await;
    let (unwritten, mut copy) = (dirty_scratch(&rig, 2).await, dirty_scratch(&rig, 2).await);
    assert!(rig.stream.copy(&mut copy, &unwritten).await.is_err());
    let error = rig.stream.download(&copy).await.unwrap_err();
    assert!(matches!(&error, Error::Poisoned { operation, .. } if operation == "copy"));
    let message = error.to_string();
    assert!(
        message.contains("(`copy`): scratch memory was never"),
        "{message}"
    );
    Ok(())
}

#[tokio::test]
async fn exactly_the_elements_that_were_written_can_be_read() -> Result<()> {
    const LEN: usize = 2000;
    let rig = Rig::new().await;
    let mut random = fastrand::Rng::with_seed(17);
    let (mut data, mut expected) = (dirty_scratch(&rig, LEN).await, [None; LEN]);
    for value in 0..1500 {
        let start = random.usize(..LEN - 8);
        let range = start..start + random.usize(1..=4);
        (rig.stream.fill(&mut data.slice_mut(range.clone())?, value)).detach()?;
        expected[range].fill(Some(value));

        let start = random.usize(..LEN - 8);
        let range = start..start + random.usize(1..=3);
        let read = rig.stream.download(&data.slice(range.clone())?).await;
        assert_eq!(
            read.ok(),
            Option::from_iter(expected[range].iter().copied())
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_recording_cleans_only_what_it_overwrites() -> Result<()> {
    let rig = Rig::new().await;
    let mut data = dirty_scratch(&rig, 4).await;
    let mut recording = rig.gpu.record();
    recording.fill(&mut data.slice_mut(..2)?, 1)?;
    rig.stream.replay(&recording.build().await?).await?;
    assert_eq!(rig.read(&data.slice(..2)?).await, [1, 1]);

    let mut recording = rig.gpu.record();
    recording.fill(&mut data.slice_mut(2..3)?, 1)?;
    recording.download(&data)?;
    let replay = rig.stream.replay(&recording.build().await?);
    assert_fails!(replay.await, Poisoned, "never written");
    Ok(())
}

#[tokio::test]
async fn a_failed_first_write_is_reported_and_leaves_poison() -> Result<()> {
    let rig = Rig::simulated().await;
    for call in [Call::Fill, Call::Copy] {
        drop(dirty_scratch(&rig, 2).await);
        rig.gpu.controls().fail_next(call);
        let data = match call {
            Call::Fill => rig.stream.enqueue_zeros::<u32>(2)?,
            _ => rig.stream.enqueue_upload([1, 2])?,
        };
        let name = format!("{call:?}");
        assert_fails!(rig.stream.download(&data).await, Poisoned, name);
        assert_fails!(rig.stream.synchronize().await, Driver, name);
    }
    Ok(())
}

#[tokio::test]
async fn code_that_goes_ahead_of_a_held_fill_finds_poison() -> Result<()> {
    let rig = Rig::new().await;
    drop(dirty_scratch(&rig, 2).await);
    let (early, late) = (rig.gpu)
        .scope(async |s| {
            let latch = s.latch();
            let zeros = s.after(&latch).enqueue_zeros::<u32>(2)?;
            let early = rig.stream.download(&zeros).await;
            latch.release();
            Ok((early, s.download(&zeros).await?))
        })
        .await?;
    assert_fails!(early, Poisoned, "never written");
    assert_eq!(late, [0, 0]);
    Ok(())
}

#[tokio::test]
async fn a_request_past_the_limit_is_refused_at_once_with_its_data() -> Result<()> {
    let gpu = support::device_with(Device::builder().memory_limit(1 << 20)).await;
    let (stream, too_much) = (gpu.stream(), || vec![7_u8; 2 << 20]);
    assert_fails!(gpu.scratch::<u8>(2 << 20), OutOfMemory, "device memory");
    assert_fails!(gpu.scratch::<u32>(usize::MAX), SizeOverflow);
    assert_fails!(stream.enqueue_zeros::<u8>(2 << 20), OutOfMemory);
    let refusal = stream.enqueue_upload(too_much()).unwrap_err();
    assert!(refusal.take_data() == Some(too_much()));

    let scope = gpu.scope(async |s| {
        let refusal = s.enqueue_upload(too_much()).unwrap_err();
        assert!(refusal.take_data() == Some(too_much()));
        Ok(())
    });
    assert_fails!(scope.await, OutOfMemory);
    gpu.synchronize().await
}

#[tokio::test]
async fn a_repeated_request_gets_the_same_addresses() -> Result<()> {
    let rig = Rig::simulated().await;
    let mut first = None;
    for round in 0..4 {
        let (mut buffers, mut addresses) = (Vec::new(), Vec::new());
        for _ in 0..4 {
            let buffer = buffers.push_mut(rig.gpu.scratch::<u32>(3000)?);
            addresses.push(buffer.device_ptr().await?);
        }
        // They come back in another order each time.
        buffers.rotate_left(round);
        drop(buffers);
        // The first round's memory is from the driver, and may be held by its thread for a moment.
        let is_back = || rig.gpu.memory_usage().device.cached >= 4 * 12_000;
        support::eventually("all came back", is_back).await;
        if round > 0 {
            assert_eq!(*first.get_or_insert_with(|| addresses.clone()), addresses);
        }
    }
    Ok(())
}
