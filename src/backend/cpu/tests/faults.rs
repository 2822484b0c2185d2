use super::*;

#[track_caller]
fn reason<T>(result: Result<T>) -> String {
    match result.map(drop) {
        Err(Error::DeviceFault { reason, .. }) => reason,
        other => panic!("expected a fault, got {other:?}"),
    }
}

#[test]
fn a_trap_fails_every_call_and_skips_queued_work() {
    let rig = Rig::new(&BASIC);
    let total = rig.word();
    let finished = rig.record(rig.stream);
    let gate = rig.gate(rig.stream, 1);
    rig.launch(rig.stream, "trap", shape(9, 4), &[]);
    rig.launch(rig.stream, "count", shape(1, 1), &[address(total)]);
    drop(gate);

    let reasons = [
        reason(rig.finish(rig.stream)),
        reason(rig.has_passed(finished)),
        reason(rig.try_launch(rig.stream, "trap", shape(1, 1), &[])),
        reason(rig.driver.create_stream(Priority::Normal)),
        reason(rig.driver.create_event()),
        reason(rig.driver.allocate(1)),
        reason(rig.driver.allocate_pinned(1)),
        reason(rig.driver.free_memory()),
    ];
    assert_eq!(reasons, ["a kernel trapped"; 8]);
    assert_eq!(Rig::new(&BASIC).output::<u32>("count", shape(2, 3), 1), [6]);
    assert_eq!(total.load(SeqCst), 0);
}

#[test]
fn a_failed_assert_gives_its_text_and_line() {
    let rig = Rig::new(&BASIC);
    rig.launch(rig.stream, "assert_after_barrier", shape(4, 64), &[64]);
    rig.finish(rig.stream).unwrap();
    rig.launch(rig.stream, "assert_after_barrier", shape(4, 64), &[40]);
    let expected = "assertion `threadIdx.x < limit` failed at test.hip:19";
    assert_eq!(reason(rig.finish(rig.stream)), expected);
}

#[test]
fn the_systems_assert_header_does_not_end_the_process() {
    let text = "#include <cassert>\nextern \"C\" __global__ void f() { assert(1 > 2); }";
    let rig = Rig::new(&compile(text));
    rig.launch(rig.stream, "f", shape(1, 1), &[]);
    assert!(reason(rig.finish(rig.stream)).ends_with("test.hip:2"));
}

#[test]
fn the_first_fault_is_reported_while_another_kernel_runs() {
    let rig = Rig::new(&BASIC);
    let _gate = rig.gate(rig.stream, 1);
    rig.driver.fail("first");
    rig.driver.fail("second");
    assert_eq!(reason(rig.is_idle(rig.stream)), "first");
}

#[test]
fn no_copy_goes_on_after_a_fault_is_reported() {
    const WORDS: usize = 16 << 20;
    let rig = Rig::new(&BASIC);
    let device = rig.zeros::<u32>(WORDS);
    let host = rig.driver.allocate_pinned(4 * WORDS).unwrap().cast();
    // SAFETY: the memory is aligned, initialised and never freed.
    let host: &[AtomicU32] = unsafe { std::slice::from_raw_parts(host.as_ptr(), WORDS) };
    let samples = || host.iter().step_by(4096);
    samples().for_each(|word| word.store(1, SeqCst));
    for _ in 0..1000 {
        rig.copy(
            rig.stream,
            Direction::DeviceToHost,
            device,
            address(&host[0]),
            4 * WORDS,
        );
    }
    eventually(|| host[0].load(SeqCst) == 0);

    rig.driver.fail("injected");
    samples().for_each(|word| word.store(2, SeqCst));
    std::thread::sleep(Duration::from_millis(50));
    assert!(samples().all(|word| word.load(SeqCst) == 2));
}

#[test]
fn a_wait_for_another_device_ends_when_that_fails() {
    let (producer, consumer) = (Rig::new(&BASIC), Rig::new(&BASIC));
    let _gate = producer.gate(producer.stream, 1);
    consumer.wait(consumer.stream, producer.record(producer.stream));
    assert!(!consumer.is_idle(consumer.stream).unwrap());
    producer.driver.fail("injected");
    consumer.finish(consumer.stream).unwrap();
}

#[test]
fn a_panic_on_a_stream_fails_the_device() {
    let rig = Rig::new(&BASIC);
    // SAFETY: the stream is live.
    unsafe {
        rig.driver
            .run_on_stream(rig.stream, Box::new(|| panic!("on purpose")))
    }
    .unwrap();
    assert!(reason(rig.finish(rig.stream)).contains("panicked"));
}
