//! Runs a test again in a process of its own, to see what it prints or to contain a fault.

use std::process::Command;

use crate::support;

const IS_CHILD: &str = "ASYNC_HIP_TEST_CHILD";
/// Tells a child that did its work from one whose filter matched no test.
const PROOF: &str = "the child ran its body";

/// In the parent, returns all that the child printed. In the child, runs `body`.
pub async fn output_of(body: impl Future<Output = ()>) -> Option<String> {
    if std::env::var_os(IS_CHILD).is_some() {
        body.await;
        println!("{PROOF}");
        return None;
    }
    let _exclusive = support::device().await;
    // The harness names each test's thread for the test.
    let test = std::thread::current().name().unwrap().to_owned();
    let child = Command::new(std::env::current_exe().unwrap())
        .args([&test, "--exact", "--nocapture"])
        .env(IS_CHILD, "1")
        .output()
        .unwrap();
    let output = String::from_utf8_lossy(&[child.stdout, child.stderr].concat()).into_owned();
    assert!(
        child.status.success() && output.contains(PROOF),
        "{}:\n{output}",
        child.status
    );
    Some(output)
}
