//! Runs a test again in a process of its own.

use std::ffi::CStr;
use std::process::Command;
use std::time::{Duration, Instant};

use super::runner::{PATIENCE, block_on};

const ROLE: &str = "ASYNC_HIP_TEST_CHILD";
/// Tells a child that did its work from one whose filter matched no test.
const PROOF: &str = "the child ran its body";
const LAST_WORDS: &CStr = c"the oldest exit handler ran";

/// What the parent told this process, if it is a child.
pub fn role() -> Option<String> {
    std::env::var(ROLE).ok()
}

pub fn prove_it_ran() {
    println!("{PROOF}");
}

/// The harness names each test's thread for the test.
pub fn test_name() -> String {
    std::thread::current().name().unwrap().to_owned()
}

/// Runs `body`, which is the whole of the calling test, in a child.
pub fn isolated(body: impl FnOnce()) {
    if role().is_some() {
        body();
        return prove_it_ran();
    }
    let _exclusive = block_on(super::device());
    expect_exit(&test_name(), "isolated", 0);
}

/// In the parent, returns all that the child printed. In the child, awaits `body`.
pub async fn output_of(body: impl Future<Output = ()>) -> Option<String> {
    if role().is_some() {
        body.await;
        prove_it_ran();
        return None;
    }
    let _exclusive = super::device().await;
    Some(run(&test_name(), "printing", &[], 0))
}

/// Awaits `body` only in a child with these variables. The parent opens no device.
pub async fn in_child(variables: &[(&str, &str)], body: impl Future<Output = ()>) {
    if role().is_some() {
        body.await;
        return prove_it_ran();
    }
    run(&test_name(), "with variables", variables, 0);
}

/// Runs `test` in a child, and checks how that ends.
pub fn expect_exit(test: &str, role: &str, code: i32) {
    run(test, role, &[], code);
}

/// Call it before any vendor's library is loaded. Its exit handler then runs after the vendor's,
/// and C holds its words back until the very end.
pub fn leave_last_words() {
    extern "C" fn say() {
        // Time to crash, for a thread that is still in that library.
        std::thread::sleep(Duration::from_millis(100));
        // SAFETY: it is a C string.
        unsafe { libc::puts(LAST_WORDS.as_ptr()) };
    }
    // SAFETY: the handler does not unwind.
    unsafe { libc::atexit(say) };
}

/// As [`expect_exit`], for a child that calls [`leave_last_words`]: they must arrive.
pub fn expect_orderly_exit(test: &str, role: &str, variables: &[(&str, &str)], code: i32) {
    let output = run(test, role, variables, code);
    assert!(
        output.contains(LAST_WORDS.to_str().unwrap()),
        "child `{role}` cut its exit short:\n{output}"
    );
}

/// Returns all that the child printed, provided that it ran the test and ended with `code`.
fn run(test: &str, role: &str, variables: &[(&str, &str)], code: i32) -> String {
    // A file, since a full pipe would hold the child up.
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args([test, "--exact", "--include-ignored", "--nocapture"])
        .env(ROLE, role)
        .envs(variables.iter().copied())
        .stdout(log.as_file().try_clone().unwrap())
        .stderr(log.as_file().try_clone().unwrap())
        .spawn()
        .unwrap();

    // Longer than the child's own time-out, whose report says more.
    let deadline = Instant::now() + 2 * PATIENCE;
    while child.try_wait().unwrap().is_none() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
    let has_hung = child.try_wait().unwrap().is_none();
    if has_hung {
        child.kill().unwrap();
    }
    let status = child.wait().unwrap();
    let output = String::from_utf8_lossy(&std::fs::read(log.path()).unwrap()).into_owned();
    assert!(!has_hung, "child `{role}` hung:\n{output}");
    assert_eq!(
        status.code(),
        Some(code),
        "child `{role}`, {status}:\n{output}"
    );
    assert!(
        output.contains(PROOF),
        "child `{role}` ran no test:\n{output}"
    );
    output
}
