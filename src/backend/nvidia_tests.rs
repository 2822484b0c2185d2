//! The conformance checks on real hardware. They are outside `gpu`, whose ignored tests need none.

use super::conformance::Bench;
use super::{Backend, DeviceId};

fn on_nvidia(check: impl FnOnce(&Bench<'_>)) {
    let driver = super::open(DeviceId::new(Backend::Cuda, 0)).unwrap();
    let previous = driver.bind().unwrap();
    check(&Bench::new(&*driver));
    driver.unbind(previous);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn streams_of_every_priority_run() {
    on_nvidia(|bench| bench.check_priorities());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn events_time_a_pause_across_streams() {
    on_nvidia(|bench| bench.check_timing());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn copies_and_fills_follow_updates() {
    on_nvidia(|bench| bench.check_copies_and_fills());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn branches_join_and_launches_follow_updates() {
    on_nvidia(|bench| bench.check_branches_and_updates());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn every_node_of_a_long_chain_is_updated() {
    on_nvidia(|bench| bench.check_long_chain());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_sequences_that_hip_gets_give_the_same_results() {
    let driver = super::gpu::nvidia_with_sequences();
    let previous = driver.bind().unwrap();
    let bench = Bench::new(&*driver);
    bench.check_copies_and_fills();
    bench.check_branches_and_updates();
    bench.check_long_chain();
    driver.unbind(previous);
}
