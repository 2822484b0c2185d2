use super::*;

#[test]
fn launches_run_in_order() {
    let rig = Rig::new(&BASIC);
    let hash = rig.zeros::<usize>(1);
    let mut expected = 0_usize;
    for digit in 0..20_000 {
        rig.launch(rig.stream, "append", shape(1, 1), &[hash, digit]);
        expected = expected.wrapping_mul(31).wrapping_add(digit);
    }
    assert_eq!(rig.read::<usize>(hash, 1), [expected]);
}

#[test]
fn a_launch_ends_only_when_all_its_blocks_have() {
    let rig = Rig::new(&BASIC);
    let (total, seen) = (rig.zeros::<u32>(1), rig.zeros::<u32>(2000));
    for round in 0..2000 {
        rig.launch(rig.stream, "count", shape(67, 3), &[total]);
        rig.copy(
            rig.stream,
            Direction::WithinDevice,
            total,
            seen + 4 * round,
            4,
        );
    }
    let expected: Vec<u32> = (1..=2000).map(|round| round * 201).collect();
    assert_eq!(rig.read::<u32>(seen, 2000), expected);
}

#[test]
fn blocks_run_in_parallel() {
    let rig = Rig::new(&BASIC);
    let cores = rig.driver.info().compute_units;
    let gate = rig.gate_with("occupy", rig.stream, cores);
    eventually(|| gate.entered.load(SeqCst) == cores);
}

#[test]
fn gates_that_occupy_every_helper_hold_up_no_other_stream() {
    let rig = Rig::new(&BASIC);
    let streams: Vec<_> = (0..40)
        .map(|_| rig.driver.create_stream(Priority::Normal).unwrap())
        .collect();
    let gates: Vec<_> = streams
        .iter()
        .map(|&stream| rig.gate_with("occupy", stream, 8))
        .collect();
    assert_eq!(rig.output::<u32>("count", shape(100, 10), 1), [1000]);
    assert!(streams.iter().all(|&stream| !rig.is_idle(stream).unwrap()));
    drop(gates);
    streams
        .iter()
        .for_each(|&stream| rig.finish(stream).unwrap());
}

#[test]
fn an_event_covers_only_the_work_before_it() {
    let rig = Rig::new(&BASIC);
    assert!(rig.has_passed(rig.driver.create_event().unwrap()).unwrap());
    rig.launch(rig.stream, "count", shape(1, 1), &[rig.zeros::<u32>(1)]);
    let before = rig.record(rig.stream);
    let gate = rig.gate(rig.stream, 1);
    let after = rig.record(rig.stream);
    assert!(rig.has_passed(before).unwrap());
    assert!(!rig.has_passed(after).unwrap());
    drop(gate);
    eventually(|| rig.has_passed(after).unwrap());
}

#[test]
fn a_wait_outlasts_the_reuse_and_destruction_of_its_event() {
    let rig = Rig::new(&BASIC);
    let [producer, idle] = [(); 2].map(|()| rig.driver.create_stream(Priority::Normal).unwrap());
    let hash = rig.zeros::<usize>(1);
    let gate = rig.gate(producer, 1);
    rig.launch(producer, "append", shape(1, 1), &[hash, 1]);
    let event = rig.record(producer);
    rig.wait(rig.stream, event);
    rig.launch(rig.stream, "append", shape(1, 1), &[hash, 2]);
    // SAFETY: the handles are live, and not used again once destroyed.
    unsafe {
        rig.driver.record_event(event, idle).unwrap();
        rig.driver.destroy_stream(idle);
        assert!(rig.has_passed(event).unwrap());
        rig.driver.destroy_event(event);
    }
    std::thread::sleep(Duration::from_millis(20));
    assert!(!rig.is_idle(rig.stream).unwrap());
    drop(gate);
    assert_eq!(rig.read::<usize>(hash, 1), [33]);
}

#[test]
fn streams_that_wait_for_each_other_keep_one_order() {
    let rig = Rig::new(&BASIC);
    let streams = [(); 3].map(|()| rig.driver.create_stream(Priority::Normal).unwrap());
    let hash = rig.zeros::<usize>(1);
    let mut expected = 0_usize;
    let mut last = rig.record(rig.stream);
    for digit in 0..3000 {
        let stream = streams[digit % 3];
        rig.wait(stream, last);
        rig.launch(stream, "append", shape(1, 1), &[hash, digit]);
        last = rig.record(stream);
        expected = expected.wrapping_mul(31).wrapping_add(digit);
    }
    rig.wait(rig.stream, last);
    assert_eq!(rig.read::<usize>(hash, 1), [expected]);
}

#[test]
fn dropping_the_driver_neither_waits_nor_loses_work() {
    let rig = Rig::new(&BASIC);
    let total = rig.word();
    let gate = rig.gate(rig.stream, 1);
    rig.launch(rig.stream, "count", shape(5, 1), &[address(total)]);
    drop(rig);
    drop(gate);
    eventually(|| total.load(SeqCst) == 5);
}

#[test]
fn a_closure_runs_in_stream_order() {
    let rig = Rig::new(&BASIC);
    let total = rig.word();
    rig.launch(rig.stream, "count", shape(1, 7), &[address(total)]);
    let double = Box::new(|| total.store(total.load(SeqCst) * 2, SeqCst));
    // SAFETY: the stream is live.
    unsafe { rig.driver.run_on_stream(rig.stream, double) }.unwrap();
    rig.launch(rig.stream, "count", shape(1, 1), &[address(total)]);
    rig.finish(rig.stream).unwrap();
    assert_eq!(total.load(SeqCst), 15);
}
