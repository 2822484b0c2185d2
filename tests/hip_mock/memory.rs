//! Allocations, copies and fills.

use async_hip::{Device, Stream};

use crate::assertions::{assert_same, noise};
use crate::mock::{self, folder, with_device, with_libraries, with_mock};

const SIZES: [usize; 4] = [0, 5, 65_537, (3 << 20) + 1];

/// Copies between the two, on the stream of each.
async fn check_copies(source: &Stream, target: &Stream) {
    for len in SIZES {
        for copier in [source, target] {
            let bytes = noise(len, fastrand::u64(..));
            let from = source.upload(bytes.clone()).await.unwrap();
            let mut into = target.zeros(len).await.unwrap();
            copier.copy(&mut into, &from).detach().unwrap();
            assert_same(&target.download(&into).await.unwrap(), &bytes);
        }
    }
}

async fn stream_of(name: &str) -> Stream {
    Device::open(name).await.unwrap().stream()
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn new_memory_is_zeroed_and_all_goes_back_to_the_driver() {
    with_device(async |gpu| {
        let (stream, free) = (gpu.stream(), gpu.free_memory().await.unwrap());
        let zeros = stream.zeros::<u32>(1 << 20).await.unwrap();
        assert!(gpu.free_memory().await.unwrap() <= free - (4 << 20));
        assert_same(&stream.download(&zeros).await.unwrap(), &vec![0; 1 << 20]);
        assert_eq!(*gpu.pinned::<u8>(3).await.unwrap(), [0; 3]);
        drop((zeros, stream, gpu));
        mock::until(|| mock::live(c"allocations") + mock::live(c"pinned") == 0).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn pinned_and_borrowed_memory_is_copied_both_ways() {
    with_device(async |gpu| {
        let stream = gpu.stream();
        for len in SIZES {
            let (first, second) = (noise(len, 1), noise(len, 2));
            let mut buffer = stream.zeros(len).await.unwrap();
            stream.upload_borrowed(&mut buffer, &first).await.unwrap();
            let pinned = gpu.pinned(len).await.unwrap();
            let mut pinned = stream.download_into(&buffer, pinned).await.unwrap();
            assert_same(&pinned, &first);

            pinned.copy_from_slice(&second);
            let before = mock::calls(c"hipMemcpyHtoDAsync");
            stream.upload_into(&mut buffer, pinned).await.unwrap();
            assert_eq!(mock::calls(c"hipMemcpyHtoDAsync") - before, len.min(1));
            let mut back = vec![0; len];
            stream.download_borrowed(&buffer, &mut back).await.unwrap();
            assert_same(&back, &second);
        }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn copies_arrive_within_a_device_and_across_backends() {
    with_device(async |gpu| {
        let (stream, cpu) = (gpu.stream(), stream_of("cpu").await);
        check_copies(&stream, &gpu.stream()).await;
        check_copies(&stream, &cpu).await;
        check_copies(&cpu, &stream).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn peers_copy_directly() {
    with_mock(&[], async {
        let (source, target) = (stream_of("hip:1").await, stream_of("hip:0").await);
        let before = mock::calls(c"hipMemcpyPeerAsync");
        check_copies(&source, &target).await;
        assert_eq!(mock::calls(c"hipMemcpyPeerAsync") - before, 6);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn devices_with_no_peer_access_copy_through_the_host() {
    with_mock(&[("MOCK_HIP_PEER_ACCESS", "0")], async {
        check_copies(&stream_of("hip:1").await, &stream_of("hip:0").await).await;
        assert_eq!(mock::calls(c"hipMemcpyPeerAsync"), 0);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn fills_are_aligned_at_any_offset() {
    async fn check<const N: usize>(stream: &Stream) {
        let value: [u8; N] = noise(N, 5).try_into().unwrap();
        let mut buffer = stream.zeros(9).await.unwrap();
        stream
            .fill(&mut buffer.slice_mut(1..8).unwrap(), value)
            .await
            .unwrap();
        let mut expected = [[0; N]; 9];
        expected[1..8].fill(value);
        assert_eq!(stream.download(&buffer).await.unwrap(), expected);
    }
    with_device(async |gpu| {
        let stream = gpu.stream();
        tokio::join!(
            check::<1>(&stream),
            check::<2>(&stream),
            check::<3>(&stream)
        );
        tokio::join!(
            check::<4>(&stream),
            check::<6>(&stream),
            check::<136>(&stream)
        );
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn the_null_pointer_of_rocm_6_0_means_out_of_memory() {
    let settings = [
        ("MOCK_HIP_VERSION", "60032831"),
        ("MOCK_HIP_MEMORY", "16777216"),
    ];
    with_mock(&settings, async {
        // Each opening has a limit of its own, so only the driver can refuse.
        let (first, second) = (stream_of("hip").await, stream_of("hip").await);
        let _held = first.zeros::<u8>(12 << 20).await.unwrap();
        assert_fails!(
            second.zeros::<u8>(8 << 20).await,
            OutOfMemory,
            "device",
            8 << 20
        );
        assert_eq!(second.zeros::<u8>(1 << 20).await.unwrap().len(), 1 << 20);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn rocm_6_0_works_with_no_pools_and_none_of_their_functions() {
    let folders = [folder("ASYNC_HIP_MOCK").join("without-pools")];
    with_libraries(&folders, &[("MOCK_HIP_VERSION", "60032831")], async {
        check_copies(&stream_of("hip:1").await, &stream_of("hip:0").await).await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the mock HIP runtime"]
async fn rocm_7_keeps_the_data_that_its_pools_would_lose() {
    with_mock(&[("MOCK_HIP_VERSION", "70051831")], async {
        check_copies(&stream_of("hip:1").await, &stream_of("hip:0").await).await;
        assert_eq!(mock::calls(c"hipMemPoolCreate"), 0);
    })
    .await;
}
