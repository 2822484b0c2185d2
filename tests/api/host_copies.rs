//! Uploads and downloads, with every kind of host memory.

use std::sync::Arc;

use async_hip::{Device, HostBuffer, HostBufferMut, PinnedBuffer, Stream};
use futures::future::join_all;

use crate::assertions::{assert_same, noise};
use crate::rig::Rig;
use crate::support;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
/// Around the sizes at which a copy changes its route.
const SIZES: [usize; 10] = [
    0,
    1,
    5,
    64 * KIB - 1,
    64 * KIB,
    64 * KIB + 1,
    MIB - 1,
    MIB,
    MIB + 1,
    5 * MIB + 3,
];

async fn pinned(device: &Device, bytes: &[u8]) -> PinnedBuffer<u8> {
    let mut pinned = device.pinned(bytes.len()).await.unwrap();
    pinned.copy_from_slice(bytes);
    pinned
}

/// Uploads into a new buffer, and between two guard bytes of an old one.
async fn check_uploads<H: HostBuffer<u8>>(stream: &Stream, make: impl AsyncFn(&[u8]) -> H) {
    for len in SIZES {
        let bytes = noise(len, fastrand::u64(..));
        let fresh = stream.upload(make(&bytes).await).await.unwrap();
        assert_same(&stream.download(&fresh).await.unwrap(), &bytes);

        let mut old = stream.zeros(len + 2).await.unwrap();
        let host = make(&bytes).await;
        stream
            .upload_into(&mut old.slice_mut(1..=len).unwrap(), host)
            .await
            .unwrap();
        assert_same(
            &stream.download(&old).await.unwrap(),
            &[&[0], &*bytes, &[0]].concat(),
        );
    }
}

/// Downloads from an odd offset.
async fn check_downloads<H>(stream: &Stream, make: impl AsyncFn(&[u8]) -> H)
where
    H: HostBufferMut<u8> + std::ops::Deref<Target = [u8]>,
{
    for len in SIZES {
        let bytes = noise(len + 1, fastrand::u64(..));
        let buffer = stream.upload(bytes.clone()).await.unwrap();
        let host = make(&vec![0; len]).await;
        let address = host.as_ptr();
        let host = stream
            .download_into(&buffer.slice(1..).unwrap(), host)
            .await
            .unwrap();
        assert_same(&host, &bytes[1..]);
        assert_eq!(host.as_ptr(), address);
    }
}

#[tokio::test]
async fn vectors_and_boxes_are_copied_both_ways() {
    let gpu = support::device().await;
    let stream = gpu.stream();
    check_uploads(&stream, async |bytes| bytes.to_vec()).await;
    check_downloads(&stream, async |bytes| bytes.to_vec()).await;
    check_uploads(&stream, async |bytes| Box::<[u8]>::from(bytes)).await;
    check_downloads(&stream, async |bytes| Box::<[u8]>::from(bytes)).await;
}

#[tokio::test]
async fn shared_and_static_memory_is_uploaded() {
    let gpu = support::device().await;
    let stream = gpu.stream();
    check_uploads(&stream, async |bytes| Arc::<[u8]>::from(bytes)).await;
    check_uploads(&stream, async |bytes| Arc::new(bytes.to_vec())).await;
    check_uploads(&stream, async |bytes| &*bytes.to_vec().leak()).await;
}

#[tokio::test]
async fn pinned_memory_is_copied_both_ways() {
    let gpu = support::device().await;
    let stream = gpu.stream();
    check_uploads(&stream, async |bytes| pinned(&gpu, bytes).await).await;
    check_uploads(&stream, async |bytes| Arc::new(pinned(&gpu, bytes).await)).await;
    check_downloads(&stream, async |bytes| pinned(&gpu, bytes).await).await;
}

#[tokio::test]
async fn another_devices_pinned_memory_is_copied_both_ways() {
    let (gpu, cpu) = (
        support::device().await,
        support::simulated(Device::builder()).await,
    );
    // A simulated device accepts only its own kind's pinned memory, so a plain one takes the GPU's.
    let plain = support::named("cpu:20").await;
    for (owner, stream) in [(&gpu, plain.stream()), (&cpu, gpu.stream())] {
        check_uploads(&stream, async |bytes| pinned(owner, bytes).await).await;
        check_downloads(&stream, async |bytes| pinned(owner, bytes).await).await;
    }
}

#[tokio::test]
async fn arrays_survive_the_moves_of_their_futures() {
    async fn round_trip<const N: usize>(rig: &Rig) {
        let array: [u8; N] = noise(N, 2).try_into().unwrap();
        let mut buffer = rig.stream.zeros(N).await.unwrap();
        let (gated, gate) = rig.gated_stream().await;
        let upload = Box::new(gated.upload_into(&mut buffer, array));
        let download = Box::new(gated.download_into(&buffer, [0; N]));
        gate.open().await;
        assert_same(&upload.await.unwrap(), &array);
        assert_same(&download.await.unwrap(), &array);
    }
    let rig = Rig::new().await;
    round_trip::<0>(&rig).await;
    round_trip::<3>(&rig).await;
    round_trip::<4099>(&rig).await;
}

#[tokio::test]
async fn borrowed_memory_is_copied_both_ways() {
    let gpu = support::device().await;
    let stream = gpu.stream();
    for len in SIZES {
        let bytes = noise(len, len as u64);
        let mut buffer = stream.zeros(len + 2).await.unwrap();
        let mut inner = buffer.slice_mut(1..=len).unwrap();
        stream.upload_borrowed(&mut inner, &bytes).await.unwrap();
        let mut back = vec![1; len + 2];
        stream.download_borrowed(&buffer, &mut back).await.unwrap();
        assert_same(&back, &[&[0], &*bytes, &[0]].concat());
    }
}

#[tokio::test]
async fn elements_may_straddle_the_chunks_of_a_copy() {
    let gpu = support::device().await;
    let stream = gpu.stream();
    let elements = Vec::from_iter((0..200_000).map(|i| [i, !i, i * 3_u32]));
    let buffer = stream.upload(elements.clone()).await.unwrap();
    assert_same(&stream.download(&buffer).await.unwrap(), &elements);
}

#[tokio::test]
async fn many_small_copies_behind_a_gate_keep_their_order() {
    let rig = Rig::new().await;
    let mut buffer = rig.upload(&[0]).await;
    let (gated, gate) = rig.gated_stream().await;
    // More than a stream's share of the staging memory.
    let downloads = Vec::from_iter((0..300).map(|value| {
        gated.upload_into(&mut buffer, [value]).detach().unwrap();
        gated.download(&buffer)
    }));
    gate.open().await;
    for (value, download) in (0..).zip(join_all(downloads).await) {
        assert_eq!(download.unwrap(), [value]);
    }
}

#[tokio::test]
async fn a_wrong_length_is_refused_and_gives_the_host_memory_back() {
    let rig = Rig::new().await;
    let (stream, mut buffer) = (&rig.stream, rig.upload(&[1, 2, 3]).await);

    let refused = stream
        .upload_into(&mut buffer, vec![7, 8])
        .await
        .unwrap_err();
    assert_eq!(refused.to_string(), "cannot copy 2 elements into 3");
    assert_eq!(refused.into_parts().1, [7, 8]);
    let host = rig.gpu.pinned::<u32>(4).await.unwrap();
    let (error, host) = stream
        .download_into(&buffer, host)
        .await
        .unwrap_err()
        .into_parts();
    assert_fails!(Err::<(), _>(error), LengthMismatch, "3 elements into 4");
    assert_eq!(*host, [0; 4]);

    assert_fails!(
        stream.upload_borrowed(&mut buffer, &[]).await,
        LengthMismatch,
        "0 elements into 3"
    );
    assert_fails!(
        stream.download_borrowed(&buffer, &mut [0]).await,
        LengthMismatch,
        "3 elements into 1"
    );
    assert_fails!(
        stream.upload_into(&mut buffer, [0]).detach(),
        LengthMismatch
    );
    assert_eq!(rig.read(&buffer).await, [1, 2, 3]);
}

#[tokio::test]
async fn a_withdrawn_copy_gives_the_host_memory_back_unchanged() {
    let rig = Rig::new().await;
    for len in [4, 2 * MIB] {
        let bytes = noise(len, 3);
        let mut buffer = rig.stream.zeros(len).await.unwrap();
        let host = pinned(&rig.gpu, &bytes).await;
        let (stream, gate) = rig.backlogged_stream().await;
        let to_vector = stream.download_into(&buffer, bytes.clone());
        let to_pinned = stream.download_into(&buffer, host);
        let upload = stream.upload_into(&mut buffer, bytes.clone());
        assert!(to_vector.abort() && to_pinned.abort() && upload.abort());
        gate.open().await;

        assert_same(&to_pinned.await.unwrap_err().into_parts().1, &bytes);
        for transfer in [to_vector, upload] {
            let (error, host) = transfer.await.unwrap_err().into_parts();
            assert_fails!(Err::<(), _>(error), Cancelled);
            assert_same(&host, &bytes);
        }
    }
}

#[tokio::test]
async fn a_shared_pinned_buffer_is_unique_again_only_after_its_upload() {
    let rig = Rig::new().await;
    let mut shared = Arc::new(pinned(&rig.gpu, b"abc").await);
    let mut buffer = rig.stream.zeros(3).await.unwrap();
    let (gated, gate) = rig.gated_stream().await;
    gated
        .upload_into(&mut buffer, shared.clone())
        .detach()
        .unwrap();
    assert!(Arc::get_mut(&mut shared).is_none());
    gate.open().await;
    assert_eq!(rig.read(&buffer).await, b"abc");

    drop(
        gated
            .upload_into(&mut buffer, shared.clone())
            .await
            .unwrap(),
    );
    assert!(Arc::get_mut(&mut shared).is_some());
}

#[tokio::test]
async fn downloads_of_any_size_can_be_dropped_while_they_are_pending() {
    let rig = Rig::new().await;
    for len in SIZES {
        let buffer = rig.stream.upload(vec![0xAB_u8; len]).await.unwrap();
        (0..40).for_each(|_| drop(rig.stream.download(&buffer)));
        rig.stream.synchronize().await.unwrap();
        assert!(rig.read(&buffer).await.iter().all(|&byte| byte == 0xAB));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn concurrent_small_downloads_never_get_each_others_bytes() {
    let rig = Rig::new().await;
    let clients = (0..32_u8).map(|client| {
        let stream = rig.gpu.stream();
        tokio::spawn(async move {
            for _ in 0..300 {
                let buffer = stream.upload(vec![client; 16 * KIB]).await.unwrap();
                assert!(stream.download(&buffer).await.unwrap() == [client; 16 * KIB]);
            }
        })
    });
    join_all(clients).await.into_iter().for_each(Result::unwrap);
}
