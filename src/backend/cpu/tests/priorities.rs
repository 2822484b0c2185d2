use super::*;
use crate::backend::conformance::Bench;

#[test]
fn streams_of_every_priority_run() {
    Bench::new(&CpuDriver::new(0)).check_priorities();
}

#[test]
fn helpers_serve_a_later_grid_of_higher_priority_first() {
    let rig = Rig::new(&BASIC);
    let cores = rig.driver.info().compute_units;
    let stream = |priority| rig.driver.create_stream(priority).unwrap();
    // Each of these has its stream's thread, and between them they hold every helper.
    let busy = [(); 2].map(|()| rig.gate_with("occupy", stream(Priority::Normal), cores + 1));
    let entered = |gates: &[Gate]| gates.iter().map(|it| it.entered.load(SeqCst)).sum::<u32>();
    eventually(|| entered(&busy) == 2 + if cores > 1 { cores } else { 0 });

    let low = rig.gate_with("occupy", stream(Priority::Low), cores + 1);
    let high = rig.gate_with("occupy", stream(Priority::High), cores + 1);
    drop(busy);
    eventually(|| high.entered.load(SeqCst) >= cores);
    assert_eq!(low.entered.load(SeqCst), 1);
}
