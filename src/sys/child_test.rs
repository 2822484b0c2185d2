//! Runs a unit test again in a process of its own.

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Output};

const CHILD_VARIABLE: &str = "ASYNC_HIP_TEST_CHILD";

/// Runs `body` only in a child with these variables. The parent learns how that ended.
pub(crate) fn run<'a>(
    variables: impl IntoIterator<Item = (&'a str, &'a OsStr)>,
    body: impl FnOnce(),
) -> Option<Output> {
    if env::var_os(CHILD_VARIABLE).is_some() {
        body();
        return None;
    }
    let thread = std::thread::current();
    let test = thread.name().expect("a test's thread has the test's name");
    let output = Command::new(env::current_exe().unwrap())
        .args([test, "--exact", "--include-ignored", "--nocapture"])
        .env(CHILD_VARIABLE, "1")
        .envs(variables)
        .output();
    Some(output.unwrap())
}

/// Like [`run`], where the test must pass in the child. The parent gets what that printed.
pub(crate) fn output_of<'a>(
    variables: impl IntoIterator<Item = (&'a str, &'a OsStr)>,
    body: impl FnOnce(),
) -> Option<String> {
    let output = run(variables, body)?;
    let report = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success() && report.contains(" 1 passed"),
        "{}\n{report}{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Some(report)
}

/// One of the folders that `.ci/check-vendors` provides.
pub(crate) fn vendor_folder(variable: &str) -> PathBuf {
    let folder = env::var_os(variable).map(PathBuf::from);
    folder
        .filter(|folder| folder.is_dir())
        .unwrap_or_else(|| panic!("{variable} names no folder; run .ci/check-vendors"))
}
