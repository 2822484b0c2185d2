//! A device fault resolves the parent, whatever it is waiting for.

use async_hip::Device;

use crate::child::isolated;
use crate::rig::{Digits, PATIENCE, Rig, block_on, one_thread, soon};
use crate::support;

#[test]
fn a_trap_in_a_child_is_the_parents_error() {
    isolated(|| {
        block_on(async {
            let rig = Rig::new().await;
            let result = rig.tally(&rig.parent("spawn_trap"), one_thread(), 0).await;
            assert_fails!(result, DeviceFault, "spawn_trap");
        });
    });
}

#[tokio::test]
async fn a_fault_does_not_wait_for_a_closure() {
    let rig = Rig::on(support::simulated(Device::builder()).await).await;
    let data = rig.shared(1).await;
    let (arrival, mut arrivals) = tokio::sync::mpsc::unbounded_channel();
    let parent = rig
        .parent::<Digits>("alternate")
        .with_closure("visit", move |_: (u32,)| {
            let (release, released) = std::sync::mpsc::channel::<()>();
            arrival.send(release)?;
            Ok(released.recv_timeout(2 * PATIENCE)?)
        });
    let launch = rig.start(&parent.unwrap(), &data, 2);
    let release = soon(arrivals.recv()).await.unwrap();
    rig.gpu.controls().fault("on purpose");
    assert_fails!(soon(launch).await, DeviceFault, "on purpose");
    release.send(()).unwrap();
}
