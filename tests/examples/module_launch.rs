//! `module_launch`, and where it finds its module.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use async_hip::Device;

use crate::program::{Example, best_device};

const SOURCE: &str = include_str!("../../kernels/module_launch.hip");
const CACHE: &str = "async-hip-examples";

#[track_caller]
fn assert_lanes(lines: &[String]) {
    let values = "34 35 35 35 33 37 39 36 28 30 29 28 30 30 31 32 \
                  22 23 23 23 27 21 26 16 16 20 17 14 24 13 15 14";
    let lanes = values.split(' ').enumerate();
    let expected: Vec<_> = lanes
        .map(|(lane, value)| format!("Lane {lane}: {value}"))
        .collect();
    assert_eq!(lines, expected);
}

async fn precompile(source: &str) -> Vec<u8> {
    Device::best()
        .await
        .unwrap()
        .precompile(source)
        .await
        .unwrap()
}

#[test]
fn builds_its_module_once_in_a_private_folder() {
    let example = Example::new("module_launch");
    let first = example.succeeds(&["--module", "absent"]);
    let cache = example.path(CACHE);
    assert_eq!(
        cache.metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );
    let files: Vec<_> = fs::read_dir(cache).unwrap().map(Result::unwrap).collect();
    assert_eq!(files.len(), 1, "{files:?}");

    let device = format!("Device: {}", best_device());
    let [building, loading] =
        ["Building", "Loading"].map(|verb| format!("{verb} {}", files[0].path().display()));
    assert_eq!(first[..3], [&*device, &building, &loading]);
    assert_lanes(&first[3..]);

    let second = example.succeeds(&[]);
    assert_eq!(second[..2], [device, loading]);
    assert_lanes(&second[2..]);
}

#[test]
fn refuses_a_cache_that_others_could_write() {
    let example = Example::new("module_launch");
    let (cache, elsewhere) = (example.path(CACHE), example.path("elsewhere"));
    fs::create_dir(&cache).unwrap();
    fs::set_permissions(&cache, Permissions::from_mode(0o777)).unwrap();
    example.fails(&[], "only you can write to");

    fs::set_permissions(&cache, Permissions::from_mode(0o700)).unwrap();
    fs::rename(&cache, &elsewhere).unwrap();
    symlink(elsewhere, cache).unwrap();
    example.fails(&[], "only you can write to");
}

#[tokio::test]
async fn loads_the_first_path_that_exists() {
    let example = Example::new("module_launch");
    fs::write(example.path("good"), precompile(SOURCE).await).unwrap();
    fs::write(example.path("bad"), "no module").unwrap();

    let lines = example.succeeds(&["--module", "absent", "good", "bad"]);
    assert_eq!(lines[1], "Loading good");
    assert_lanes(&lines[2..]);
    assert!(!example.path(CACHE).exists());
    example.fails(&["--module", "bad", "good"], "not a module for this device");
}

#[tokio::test]
async fn fails_on_a_wrong_result() {
    let example = Example::new("module_launch");
    let wrong = SOURCE.replace("(LANES - lane)", "lane");
    fs::write(example.path("wrong"), precompile(&wrong).await).unwrap();
    example.fails(&["--module", "wrong"], "not the expected one");
}

#[test]
fn picks_a_device_by_architecture() {
    let (example, device) = (Example::new("module_launch"), best_device());
    let lines = example.succeeds(&["--arch", &device.architecture[..3]]);
    assert_eq!(lines[0], format!("Device: {device}"));
    example.fails(&["--arch", "abacus"], "no device matches `arch:abacus");
}
