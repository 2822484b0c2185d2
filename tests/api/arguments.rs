//! Untyped and packed arguments.

use async_hip::{Arguments, DevicePtr, DeviceSlice, Op, Shape, Stream};
use bytemuck::{Pod, Zeroable};

use crate::rig::Rig;

/// The parameters of `scale`, as a C struct. They take 28 bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Scale {
    factor: i16,
    _gap: [u8; 6],
    from: DevicePtr,
    into: DevicePtr,
    len: i32,
    _end: [u8; 4],
}

fn packed_triple(from: &DeviceSlice<i32>, into: &DeviceSlice<i32>) -> Vec<u8> {
    let parameters = Scale {
        factor: 3,
        from: from.as_device_ptr(),
        into: into.as_device_ptr(),
        len: from.len() as i32,
        ..Scale::zeroed()
    };
    bytemuck::bytes_of(&parameters).to_vec()
}

/// Launches four threads.
///
/// # Safety
///
/// As for `launch_untyped`, unless the arguments are refused.
unsafe fn launch(rig: &Rig, stream: &Stream, name: &str, arguments: Arguments<'_>) -> Op<()> {
    let kernel = rig.module.untyped_kernel(name).unwrap();
    // SAFETY: the caller's promise.
    unsafe { stream.launch_untyped(&kernel, Shape::new(1, 4), &arguments) }
}

#[tokio::test]
async fn listed_arguments_are_padded_into_place() {
    let rig = Rig::new().await;
    let from = rig.stream.upload([1, 2, 3]).await.unwrap();
    let mut into = rig.stream.zeros::<i32>(3).await.unwrap();
    let tail = from.slice(1..).unwrap();
    let arguments = Arguments::new()
        .value(-2_i16)
        .pointer(&tail)
        .pointer_mut(&mut into)
        .value(2);
    // SAFETY: both slices have two elements or more.
    unsafe { launch(&rig, &rig.stream, "scale", arguments) }
        .await
        .unwrap();
    assert_eq!(rig.read(&into).await, [-4, -6, 0]);
}

#[tokio::test]
async fn packed_arguments_work_with_and_without_the_padding_at_their_end() {
    let rig = Rig::new().await;
    let from = rig.stream.upload([1, 2, 3]).await.unwrap();
    for len in [28, 32] {
        let mut into = rig.stream.zeros::<i32>(3).await.unwrap();
        let bytes = packed_triple(&from, &into);
        let arguments = Arguments::packed(&bytes[..len])
            .reads(&from)
            .writes(&mut into);
        // SAFETY: both slices have the length given, and are declared.
        unsafe { launch(&rig, &rig.stream, "scale", arguments) }
            .await
            .unwrap();
        assert_eq!(rig.read(&into).await, [3, 6, 9]);
    }
}

#[tokio::test]
async fn declared_buffers_are_ordered_across_streams() {
    let rig = Rig::new().await;
    let (mut from, mut into) = (rig.upload(&[0]).await, rig.upload(&[0]).await);
    let [input, output] = [&from, &into].map(|slice| slice.as_device_ptr().as_raw().addr());
    let words = [input, 1, input, 1, output, 1];

    let (gated, gate) = rig.gated_stream().await;
    gated.fill(&mut from, 21).detach().unwrap();
    let arguments = Arguments::packed(bytemuck::cast_slice(&words))
        .reads(&from)
        .writes(&mut into);
    // SAFETY: the slices have one element each, and are declared.
    unsafe { launch(&rig, &rig.gpu.stream(), "add", arguments) }
        .detach()
        .unwrap();
    let sum = rig.stream.download(&into);
    gate.open().await;
    assert_eq!(sum.await.unwrap(), [42]);
}

#[tokio::test]
async fn arguments_that_do_not_fit_are_refused() {
    let rig = Rig::new().await;
    let cases = [
        (
            Arguments::new().value(1_i16),
            "has 4 parameters, but is given 1",
        ),
        (
            Arguments::new()
                .value(1_i32)
                .value(0_u64)
                .value(0_u64)
                .value(0),
            "parameter 1 has 2 bytes",
        ),
        (Arguments::packed(&[0; 27]), "take 28 bytes, but 27"),
        (Arguments::packed(&[0; 33]), "take 28 bytes, but 33"),
        (Arguments::packed(&[0; 24]).value(0), "cannot be followed"),
    ];
    for (arguments, reason) in cases {
        // SAFETY: the length is zero, should it run.
        let launched = unsafe { launch(&rig, &rig.stream, "scale", arguments) }.await;
        assert_fails!(launched, Signature, "`scale`", reason);
    }
    rig.assert_works().await;
}

#[tokio::test]
async fn a_slice_cannot_be_both_read_and_updated() {
    let rig = Rig::new().await;
    let counter = rig.upload(&[0]).await;
    let counting = || Arguments::new().pointer_atomic(&counter).value(1_usize);
    // SAFETY: `count` adds to the one element, atomically.
    let (twice, mixed) = unsafe {
        (
            launch(&rig, &rig.stream, "count", counting().updates(&counter)),
            launch(&rig, &rig.stream, "count", counting().reads(&counter)),
        )
    };
    twice.await.unwrap();
    assert_fails!(mixed.await, Overlap, "overlap");
    assert_eq!(rig.read(&counter).await, [4]);
}
