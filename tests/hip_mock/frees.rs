//! `hipFree` waits for running work, so frees are put off, and only who needs one waits for it.

use std::time::Duration;

use async_hip::{Buffer, Device, DeviceBuilder, Op, Routine, Stream};
use futures::future::join_all;

use crate::mock::{self, with_mock};

const MIB: usize = 1 << 20;
const SMALL_DEVICE: &[(&str, &str)] = &[("MOCK_HIP_MEMORY", "33554432")];

/// A builder whose caches are never trimmed.
fn keeping() -> DeviceBuilder {
    Device::builder().trim_after(Duration::from_secs(3600))
}

async fn zeros(stream: &Stream, mib: usize) -> Buffer<u8> {
    stream.zeros(mib * MIB).await.unwrap()
}

/// Work that runs until it is ended, on a stream of its own.
struct LongWork(Op<()>);

impl LongWork {
    async fn start(gpu: &Device) -> Self {
        let stream = gpu.stream();
        let mut buffer = stream.zeros::<u8>(1).await.unwrap();
        mock::hold_next_stream();
        let fill = stream.fill(&mut buffer, 1);
        mock::until(|| gpu.metrics().in_flight == 1).await;
        // An allocation may wait for a dropped buffer, which is not what these tests are about.
        std::mem::forget(buffer);
        Self(fill)
    }

    async fn end(self) {
        assert!(!self.0.is_finished());
        mock::hold(false);
        self.0.await.unwrap();
    }
}

async fn until_a_free_waits() {
    mock::until(|| mock::live(c"waiting frees") > 0).await;
}

/// Longer than it takes the keeper to look again.
async fn assert_no_free_starts() {
    let before = mock::calls(c"hipFree");
    tokio::time::sleep(Duration::from_millis(600)).await;
    assert_eq!(mock::live(c"waiting frees"), 0);
    assert_eq!(mock::calls(c"hipFree"), before);
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn steady_work_allocates_once_and_frees_nothing() {
    with_mock(&[], async {
        let stream = keeping().open("hip").await.unwrap().stream();
        for _ in 0..50 {
            zeros(&stream, 1).await;
        }
        assert_eq!([c"hipMalloc", c"hipFree"].map(mock::calls), [1, 0]);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn trimming_waits_until_the_device_is_idle() {
    with_mock(&[], async {
        let settings = Device::builder().trim_after(Duration::ZERO);
        let gpu = settings.open("hip").await.unwrap();
        let work = LongWork::start(&gpu).await;
        zeros(&gpu.stream(), 4).await;
        assert_no_free_starts().await;
        zeros(&gpu.stream(), 4).await;
        assert_eq!(gpu.memory_usage().device.cached, 4 * MIB);

        work.end().await;
        mock::until(|| gpu.memory_usage().device.cached == 0).await;
        assert_eq!(mock::live(c"allocations"), 1);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_shutdown_waits_for_no_free_and_its_memory_goes_back_later() {
    with_mock(&[], async {
        let work = LongWork::start(&keeping().open("hip").await.unwrap()).await;
        let gpu = keeping().open("hip").await.unwrap();
        zeros(&gpu.stream(), 4).await;
        gpu.shutdown(Duration::from_secs(60)).await.unwrap();
        drop(gpu);
        assert_no_free_starts().await;

        work.end().await;
        mock::until(|| mock::live(c"allocations") == 1).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_large_cache_that_has_missed_gives_way_once_the_device_is_idle() {
    with_mock(SMALL_DEVICE, async {
        let gpu = keeping().open("hip").await.unwrap();
        let work = LongWork::start(&gpu).await;
        zeros(&gpu.stream(), 16).await;
        zeros(&gpu.stream(), 1).await;
        assert_no_free_starts().await;

        work.end().await;
        mock::until(|| gpu.memory_usage().device.cached == MIB).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_second_device_opens_beside_the_work_of_the_first() {
    with_mock(&[], async {
        let work = LongWork::start(&Device::open("hip:0").await.unwrap()).await;
        Device::open("hip:1").await.unwrap();
        assert_eq!(mock::calls(c"hipMemcpyPeerAsync"), 4);
        assert_eq!(mock::live(c"waiting frees"), 0);
        work.end().await;
        mock::until(|| mock::live(c"allocations") == 1).await;
    })
    .await;
}

/// The opening has 32 MiB, of which a cached block takes 20.
async fn check_that_only_the_needy_wait(gpu: Device) {
    let work = LongWork::start(&gpu).await;
    let stream = gpu.stream();
    let returned = zeros(&stream, 3).await;
    drop((zeros(&stream, 20).await, zeros(&stream, 1).await));

    let needy = gpu.stream().zeros::<u8>(16 * MIB);
    until_a_free_waits().await;
    let (cached, new) = (zeros(&stream, 1).await, zeros(&stream, 6).await);
    // No room is left for this one, until a block of its size comes back.
    let patient = gpu.stream().zeros::<u8>(3 * MIB);
    zeros(&stream, 1).await;
    assert!(!patient.is_finished());
    drop(returned);
    patient.await.unwrap();
    let usage = gpu.memory_usage().device;
    assert!(usage.in_use + usage.cached <= usage.limit, "{usage:?}");
    assert!(!needy.is_finished());

    work.end().await;
    assert_eq!(needy.await.unwrap().len(), 16 * MIB);
    drop((cached, new));
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn only_an_allocation_that_the_limit_leaves_no_room_for_waits_for_a_free() {
    with_mock(&[], async {
        let gpu = keeping().memory_limit(32 * MIB).open("hip").await;
        check_that_only_the_needy_wait(gpu.unwrap()).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn only_an_allocation_that_the_device_has_no_room_for_waits_for_a_free() {
    with_mock(&[("MOCK_HIP_MEMORY", "67108864")], async {
        let _others = zeros(&keeping().open("hip").await.unwrap().stream(), 32).await;
        check_that_only_the_needy_wait(keeping().open("hip").await.unwrap()).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn those_that_overtake_an_allocation_do_not_make_it_fail() {
    with_mock(&[("MOCK_HIP_MEMORY", "67108864")], async {
        let _others = zeros(&keeping().open("hip").await.unwrap().stream(), 32).await;
        let gpu = keeping().open("hip").await.unwrap();
        let (work, stream) = (LongWork::start(&gpu).await, gpu.stream());
        zeros(&stream, 12).await;
        let needy = gpu.stream().zeros::<u8>(28 * MIB);
        until_a_free_waits().await;
        let _modest = zeros(&gpu.stream(), 1).await;
        let greedy = gpu.stream().zeros::<u8>(10 * MIB);
        tokio::time::sleep(Duration::from_millis(300)).await;
        assert!(!greedy.is_finished());
        work.end().await;
        let _kept = needy.await.unwrap();
        assert_fails!(greedy.await, OutOfMemory, "device");
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn an_allocation_gets_the_memory_that_another_opening_has_put_off_freeing() {
    with_mock(SMALL_DEVICE, async {
        let gpu = keeping().open("hip").await.unwrap();
        let work = LongWork::start(&gpu).await;
        zeros(&keeping().open("hip").await.unwrap().stream(), 24).await;
        let needy = gpu.stream().zeros::<u8>(16 * MIB);
        until_a_free_waits().await;
        work.end().await;
        assert_eq!(needy.await.unwrap().len(), 16 * MIB);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn an_allocation_gets_a_dropped_buffer_that_another_size_was_made_for() {
    with_mock(SMALL_DEVICE, async {
        let _others = zeros(&keeping().open("hip").await.unwrap().stream(), 12).await;
        let gpu = keeping().open("hip").await.unwrap();
        let stream = gpu.stream();
        let mut dropped = zeros(&stream, 12).await;
        mock::hold(true);
        stream.fill(&mut dropped, 1).detach().unwrap();
        drop(dropped);
        let before = mock::calls(c"hipMalloc");
        let needy = gpu.stream().zeros::<u8>(16 * MIB);
        mock::until(|| mock::calls(c"hipMalloc") >= before + 2).await;
        mock::hold(false);
        assert_eq!(needy.await.unwrap().len(), 16 * MIB);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn what_no_free_can_make_room_for_fails_at_once_and_the_device_goes_on() {
    with_mock(SMALL_DEVICE, async {
        let _others = zeros(&keeping().open("hip").await.unwrap().stream(), 20).await;
        let gpu = keeping().open("hip").await.unwrap();
        let (work, stream) = (LongWork::start(&gpu).await, gpu.stream());
        zeros(&stream, 1).await;
        assert_fails!(stream.zeros::<u8>(24 * MIB).await, OutOfMemory, "device");
        assert_eq!(mock::calls(c"hipFree"), 0);
        zeros(&stream, 8).await;
        work.end().await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_fault_ends_the_wait_for_a_free_that_never_returns() {
    with_mock(SMALL_DEVICE, async {
        let gpu = keeping().open("hip").await.unwrap();
        let _work = LongWork::start(&gpu).await;
        zeros(&gpu.stream(), 24).await;
        let needy = gpu.stream().zeros::<u8>(16 * MIB);
        until_a_free_waits().await;
        mock::fault(700);
        assert_fails!(needy.await, DeviceFault);
        mock::hold(false);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn two_openings_churn_through_all_of_the_device_and_no_allocation_fails() {
    with_mock(SMALL_DEVICE, async {
        let churn = async |gpu: &Device, seed: u64| {
            let (stream, mut random) = (gpu.stream(), fastrand::Rng::with_seed(seed));
            for round in 0..100_u8 {
                let mut buffer = stream.zeros(random.usize(1..2 * MIB)).await.unwrap();
                stream.fill(&mut buffer, round).detach().unwrap();
                let first = stream.download(&buffer.slice(..1).unwrap()).await;
                assert_eq!(first.unwrap(), [round]);
            }
        };
        let limited = keeping().memory_limit(8 * MIB).open("hip").await.unwrap();
        let gpus = [limited, keeping().open("hip").await.unwrap()];
        join_all((0..8).map(|seed| churn(&gpus[seed as usize % 2], seed))).await;
        assert!(mock::calls(c"hipFree") > 0);
        drop(gpus);
        mock::until(|| mock::live(c"allocations") == 0).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn an_allocation_outlasts_another_opening_that_refills_its_cache() {
    with_mock(SMALL_DEVICE, async {
        let gpu = keeping().open("hip").await.unwrap();
        let other = keeping().open("hip").await.unwrap();
        let work = LongWork::start(&gpu).await;
        zeros(&other.stream(), 8).await;
        let needy = gpu.stream().zeros::<u8>(28 * MIB);
        until_a_free_waits().await;
        zeros(&other.stream(), 9).await;
        mock::hold_next_stream();
        let later_work = other.stream().zeros::<u8>(1);
        mock::until(|| other.metrics().in_flight >= 1).await;
        tokio::time::sleep(Duration::from_millis(100)).await;
        mock::release_first_stream();
        work.0.await.unwrap();
        mock::until(|| mock::calls(c"hipFree") == 2 && mock::live(c"waiting frees") == 1).await;
        zeros(&other.stream(), 9).await;
        mock::hold(false);
        later_work.await.unwrap();
        assert_eq!(needy.await.unwrap().len(), 28 * MIB);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn a_closure_is_refused_the_dropped_memory_of_a_full_device() {
    with_mock(SMALL_DEVICE, async {
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            std::process::abort();
        }));
        let _others = zeros(&keeping().open("hip").await.unwrap().stream(), 12).await;
        let gpu = keeping().open("hip").await.unwrap();
        let (stream, other) = (gpu.stream(), gpu.stream());
        let mut dropped = zeros(&stream, 12).await;
        mock::hold_next_stream();
        stream.fill(&mut dropped, 1).detach().unwrap();
        mock::until(|| gpu.metrics().in_flight == 1).await;
        drop(dropped);
        let routine = Routine::<()>::new("needy").with_closure("rust", move |()| {
            let refused = futures::executor::block_on(other.zeros::<u8>(16 * MIB));
            assert_fails!(refused, OutOfMemory, "device");
            Ok(())
        });
        gpu.stream().call(&routine, 1, ()).await.unwrap();
        mock::hold(false);
        assert_eq!(zeros(&stream, 16).await.len(), 16 * MIB);
    })
    .await;
}
