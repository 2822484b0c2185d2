use super::*;

static DIALECT: LazyLock<Vec<u8>> = LazyLock::new(|| compile(include_str!("dialect.hip")));

#[test]
fn every_lane_of_a_3d_launch_runs_once() {
    let shape = Geometry {
        grid: [5, 7, 3],
        block: [4, 2, 3],
        shared_bytes: 0,
    };
    let out = Rig::new(&DIALECT).output::<u32>("positions", shape, 105 * 24);
    assert_eq!(out, (1..=105 * 24).collect::<Vec<_>>());
}

#[test]
fn barriers_work_while_lanes_return() {
    let sums = Rig::new(&DIALECT).output::<u32>("reduce", shape(9, 1024), 9);
    let expected = (0..9).map(|block| (block * 1024..(block + 1) * 1024).sum());
    assert_eq!(sums, expected.collect::<Vec<u32>>());
}

#[test]
fn dynamic_shared_arrays_share_one_area_of_full_size() {
    let shape = Geometry {
        shared_bytes: 64 << 10,
        ..shape(3, 3)
    };
    let out = Rig::new(&DIALECT).output::<u32>("reverse", shape, 9);
    assert_eq!(out, [2, 1, 0, 1002, 1001, 1000, 2002, 2001, 2000]);
}

#[test]
fn each_lane_has_a_large_stack_of_its_own() {
    let out = Rig::new(&DIALECT).output::<u32>("large_frame", shape(1, 3), 3);
    assert_eq!(out, [99_999, 100_001, 100_003]);
}

#[test]
fn atomics_lose_no_update() {
    let out = Rig::new(&DIALECT).output::<u64>("atomics", shape(100, 100), 12);
    let expected = [
        10_000 << 32,
        5000_f32.to_bits().into(),
        2500_f64.to_bits(),
        (-10_000_i32).cast_unsigned().into(),
        (-9999_i32).cast_unsigned().into(),
        9999,
        10_000 % 7,
        7 - 10_000 % 7,
        (1 << 40) - 1,
        (1..=10_000).fold(0, |all, i| all ^ i),
        0,
        10_000,
    ];
    assert_eq!(out, expected);
}

#[test]
fn arithmetic_is_exact_and_fused_only_on_request() {
    let out = Rig::new(&DIALECT).output::<f64>("numbers", shape(1, 1), 13);
    assert_eq!(
        out[..11],
        [4.0, 0.5, 1024.0, -2.0, 2.5, 3.0, 1.5, 1.0, 2.0, 1.0, 32.0]
    );
    assert_eq!(out[11..], [0.0, 1.0 / f64::from(1 << 26)]);
}

#[test]
fn the_clock_counts_the_nanoseconds_slept() {
    let slept = Rig::new(&DIALECT).output::<i64>("nap", shape(1, 1), 1)[0];
    assert!(slept >= 3_000_000, "{slept}");
}

#[test]
fn printf_has_written_when_the_launch_ends() {
    const IS_CHILD: &str = "ASYNC_HIP_TEST_PRINTF";
    if std::env::var_os(IS_CHILD).is_some() {
        let rig = Rig::new(&DIALECT);
        rig.launch(rig.stream, "greet", shape(1, 2), &[]);
        rig.finish(rig.stream).unwrap();
        return println!("finished");
    }
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["printf_has_written_when_the_launch_ends", "--nocapture"])
        .env(IS_CHILD, "1")
        .output();
    let text = String::from_utf8(child.unwrap().stdout).unwrap();
    let expected = "lane 0 says 1.50 hello\nlane 1 says 1.50 hello\nfinished\n";
    assert!(text.contains(expected), "{text}");
}
