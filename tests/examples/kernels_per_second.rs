//! `kernels_per_second`, with few tasks.

use crate::program::{Example, best_device, devices};

const NAME: &str = "kernels_per_second";

#[test]
fn every_mode_runs_exactly_its_subtasks() {
    let example = Example::new(NAME);
    // The recursion has 64 threads, each of which starts N / 64 more if that is at least 2.
    for (tasks, recursive) in [(1, 64), (127, 64), (333, 64 + 64 * 5)] {
        let lines = example.succeeds(&["--tasks", &tasks.to_string()]);
        assert_eq!(lines[0], format!("Device: {}", best_device()));
        let (last, rows) = lines[3..].split_last().unwrap();
        assert_eq!((rows.len(), &**last), (12, "All counts are correct."));
        for row in rows {
            let figures = row.split_whitespace().rev().take(5);
            let figures = Vec::from_iter(figures.map(|word| word.parse::<f64>().expect(row)));
            let [ran, _, completed, _, dispatched] = figures[..] else {
                panic!("{row}");
            };
            let is_recursive = row.starts_with("recursive");
            let expected = if is_recursive { recursive } else { tasks };
            assert_eq!(ran, f64::from(expected), "{row}");
            assert!(dispatched <= completed, "{row}");
        }
    }
}

#[test]
fn it_takes_a_device_and_refuses_no_tasks() {
    let (example, device) = (Example::new(NAME), &devices(2)[1]);
    let lines = example.succeeds(&["--tasks", "2", "--device", device]);
    assert!(
        lines[0].starts_with(&format!("Device: {device} ")),
        "{lines:?}"
    );
    example.fails(&["--device", "abacus"], "invalid device `abacus`");
    example.refuses_usage(&["--tasks", "0"], "--tasks");
}
