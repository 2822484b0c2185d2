//! Tests that need an environment of their own.

use std::env;
use std::process::Command;

const CHILD_VARIABLE: &str = "ASYNC_HIP_TEST_CHILD";

/// Runs the calling test again in a process with these variables, which alone awaits `body`.
pub async fn in_child(variables: &[(&str, &str)], body: impl Future<Output = ()>) {
    if env::var_os(CHILD_VARIABLE).is_some() {
        return body.await;
    }
    let thread = std::thread::current();
    let test = thread.name().expect("a test's thread has the test's name");
    let output = Command::new(env::current_exe().unwrap())
        .args([test, "--exact", "--include-ignored", "--nocapture"])
        .env(CHILD_VARIABLE, "1")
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
