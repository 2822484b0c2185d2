use super::*;
use crate::backend::conformance::Bench;

#[test]
fn copies_and_fills_follow_updates() {
    Bench::new(&CpuDriver::new(0)).check_copies_and_fills();
}

#[test]
fn branches_join_and_launches_follow_updates() {
    Bench::new(&CpuDriver::new(0)).check_branches_and_updates();
}

#[test]
fn every_node_of_a_long_chain_is_updated() {
    Bench::new(&CpuDriver::new(0)).check_long_chain();
}
