//! `multi_gpu_vector_add` on generated vectors.

use async_hip::Backend;

use crate::program::{Example, all_devices, devices};

const NAME: &str = "multi_gpu_vector_add";

/// Adds `len` elements, and returns how many each device did.
fn shares(len: usize, device_count: usize) -> Vec<usize> {
    let devices = devices(device_count);
    let lines =
        Example::new(NAME).succeeds(&["--len", &len.to_string(), "--devices", &devices.join(",")]);
    assert_eq!(
        lines[2 * device_count..],
        [format!("All {len} int32 sums are correct.")]
    );

    let share = |(device, line): (&String, &String)| {
        let rest = line.strip_prefix(&format!("{device}: ")).expect(line);
        let elements = rest.split_once(" elements").expect(line).0.parse().unwrap();
        assert_eq!(line.ends_with(" GB/s"), elements > 0, "{line}");
        elements
    };
    devices
        .iter()
        .zip(&lines[device_count..])
        .map(share)
        .collect()
}

#[test]
fn uses_every_gpu_or_else_two_cpu_devices() {
    let mut expected: Vec<_> = all_devices()
        .into_iter()
        .filter(|info| info.id.backend() != Backend::Cpu)
        .map(|info| (info.id.to_string(), info.pci_bus.unwrap_or("none".into())))
        .collect();
    if expected.is_empty() {
        expected.extend(["cpu:0", "cpu:1"].map(|id| (id.into(), "none".into())));
    }
    let lines = Example::new(NAME).succeeds(&["--len", "1000"]);
    assert_eq!(lines.len(), 2 * expected.len() + 1, "{lines:?}");
    for (line, (id, bus)) in lines.iter().zip(expected) {
        assert!(line.starts_with(&format!("Device: {id} ")), "{line}");
        assert!(line.ends_with(&format!(", PCI bus {bus}")), "{line}");
    }
}

#[test]
fn every_device_gets_a_share() {
    // The longer one has more chunks than there are workers, and a short last chunk.
    for (len, device_count) in [(13, 3), (10_000_019, 2)] {
        let shares = shares(len, device_count);
        assert_eq!(shares.iter().sum::<usize>(), len);
        assert!(!shares.contains(&0), "{shares:?}");
    }
}

#[test]
fn devices_may_outnumber_elements() {
    assert_eq!(shares(2, 3), [1, 1, 0]);
    assert_eq!(shares(0, 1), [0]);
}

#[test]
fn explains_bad_values() {
    let example = Example::new(NAME);
    example.fails(
        &["--len", "1", "--devices", "abacus"],
        "invalid device `abacus`",
    );
    example.fails(&["--len", "1", "--devices", ""], "invalid device ``");
    example.fails(&["--len", &usize::MAX.to_string()], "do not fit in memory");
}

#[test]
fn refuses_bad_flags() {
    let example = Example::new(NAME);
    example.refuses_usage(&["--len", "many"], "invalid value 'many'");
    example.refuses_usage(&["--input", "a"], "2 values required");
    example.refuses_usage(
        &["--input", "a", "b", "--input", "c", "d"],
        "multiple times",
    );
    example.refuses_usage(&["--output", "c"], "--input");
    example.refuses_usage(&["--len", "1", "--input", "a", "b"], "cannot be used with");
    example.refuses_usage(&["--len", "1", "--output", "c"], "cannot be used with");
}
