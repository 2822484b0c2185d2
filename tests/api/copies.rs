//! Copies within a device, and between two.

use async_hip::Stream;

use crate::assertions::{assert_same, noise};
use crate::rig::Rig;
use crate::support;

/// Copies between odd offsets in both directions, on the stream of each end.
async fn check_bytes(one: &Stream, other: &Stream) {
    for len in [0, 1, 70_001, (3 << 20) + 5] {
        for (source, target) in [(one, other), (other, one)] {
            for copier in [source, target] {
                let bytes = noise(len + 3, fastrand::u64(..));
                let from = source.upload(bytes.clone()).await.unwrap();
                let mut into = target.zeros(len + 2).await.unwrap();
                let copy = copier.copy(
                    &mut into.slice_mut(1..=len).unwrap(),
                    &from.slice(3..).unwrap(),
                );
                let arrived = target.download(&into);
                copy.await.unwrap();
                assert_same(&arrived.await.unwrap(), &[&[0], &bytes[3..], &[0]].concat());
            }
        }
    }
}

/// A gated producer, a copy, a consumer on the other device, and an overwrite of the source.
async fn check_order(one: &Rig, other: &Rig) {
    for (source, target) in [(one, other), (other, one)] {
        for copier in [source, target] {
            let (mut from, mut into) = (source.upload(&[1, 2]).await, target.upload(&[0; 2]).await);
            let (gated, gate) = source.gated_stream().await;
            source.append_on(&gated, &mut from, 3).detach().unwrap();
            let copy = copier.gpu.stream().copy(&mut into, &from);
            target
                .append_on(&target.stream, &mut into, 4)
                .detach()
                .unwrap();
            source.stream.fill(&mut from, 0).detach().unwrap();
            assert!(!copy.is_finished());
            gate.open().await;
            assert_eq!(target.read(&into).await, [134, 234]);
            assert_eq!(source.read(&from).await, [0, 0]);
        }
    }
}

async fn check_poison(source: &Rig, target: &Rig) {
    let (mut from, mut into) = (source.upload(&[1]).await, target.upload(&[2]).await);
    source.poison(&mut from).await;
    assert_fails!(
        target.stream.copy(&mut into, &from).await,
        Poisoned,
        "cancelled"
    );
    assert_fails!(target.stream.download(&into).await, Poisoned, "cancelled");
}

async fn check_pair(one: Rig, other: Rig) {
    check_bytes(&one.stream, &other.stream).await;
    check_order(&one, &other).await;
    check_poison(&one, &other).await;
}

#[tokio::test]
async fn copies_within_a_device_arrive_in_order() {
    let rig = Rig::new().await;
    check_bytes(&rig.stream, &rig.gpu.stream()).await;
    check_order(&rig, &rig).await;
}

#[tokio::test]
async fn copies_between_peers_arrive_in_order() {
    let (one, other) = (
        support::named("cpu:30").await,
        support::named("cpu:31").await,
    );
    check_pair(Rig::on(one).await, Rig::on(other).await).await;
}

#[tokio::test]
async fn copies_between_devices_with_no_peer_access_arrive_in_order() {
    check_pair(Rig::simulated().await, Rig::simulated().await).await;
}

#[tokio::test]
async fn copies_to_and_from_a_cpu_device_arrive_in_order() {
    check_pair(
        Rig::new().await,
        Rig::on(support::named("cpu:32").await).await,
    )
    .await;
}

#[tokio::test]
async fn a_copy_of_the_wrong_length_touches_nothing() {
    let rig = Rig::new().await;
    let (from, mut into) = (rig.upload(&[1, 2]).await, rig.upload(&[3]).await);
    assert_fails!(
        rig.stream.copy(&mut into, &from).await,
        LengthMismatch,
        "2 elements into 1"
    );
    assert_eq!(rig.read(&into).await, [3]);
}
