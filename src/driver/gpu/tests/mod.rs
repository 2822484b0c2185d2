//! Tests of the backend that need no GPU. `.ci/check-vendors` runs the ignored ones.

mod binding;
mod graphs;
mod loading;
mod memory;
mod mock;
mod modules;
mod ordering;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const CHILD_VARIABLE: &str = "ASYNC_HIP_TEST_CHILD";

/// One of the folders that `.ci/check-vendors` provides.
pub(super) fn vendor_folder(variable: &str) -> PathBuf {
    let folder = env::var_os(variable).map(PathBuf::from);
    folder
        .filter(|folder| folder.is_dir())
        .unwrap_or_else(|| panic!("{variable} names no folder; run .ci/check-vendors"))
}

/// Runs the calling test again in a process of its own, which alone runs `body`, since a process
/// loads each runtime only once.
fn in_child(libraries: &[&Path], variables: &[(&str, &str)], body: impl FnOnce()) {
    if env::var_os(CHILD_VARIABLE).is_some() {
        return body();
    }
    let thread = std::thread::current();
    let test = thread.name().expect("a test's thread has the test's name");
    let output = Command::new(env::current_exe().unwrap())
        .args([test, "--exact", "--include-ignored", "--nocapture"])
        .env(CHILD_VARIABLE, "1")
        .env(
            "ASYNC_HIP_LIBRARY_PATH",
            env::join_paths(libraries).unwrap(),
        )
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && report.contains(" 1 passed"),
        "{}\n{report}{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
}

#[track_caller]
fn assert_mentions(error: &crate::Error, phrases: &[&str]) {
    let text = error.to_string();
    for phrase in phrases {
        assert!(text.contains(phrase), "`{phrase}` is not in: {text}");
    }
}
