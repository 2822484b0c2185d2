use super::*;
use crate::backend::conformance::Bench;

#[test]
fn events_time_a_pause_across_streams() {
    Bench::new(&CpuDriver::new(0)).check_timing();
}

#[test]
fn the_time_is_taken_when_the_stream_gets_there() {
    let rig = Rig::new(&BASIC);
    let [from, to] = [(); 2].map(|()| rig.driver.create_timing_event().unwrap());
    // SAFETY: the handles are live.
    let record = |event| unsafe { rig.driver.record_event(event, rig.stream) }.unwrap();
    record(from);
    let gate = rig.gate(rig.stream, 1);
    record(to);
    std::thread::sleep(Duration::from_millis(30));
    drop(gate);
    eventually(|| rig.has_passed(to).unwrap());
    // SAFETY: both are timing events that have finished.
    assert!(unsafe { rig.driver.seconds_between(from, to) }.unwrap() >= 0.03);
}
