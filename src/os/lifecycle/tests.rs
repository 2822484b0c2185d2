//! How a process ends where exit handlers crash, hang, or are newer than ours.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Output};

use super::*;
use crate::os::child_test;

const CODE: i32 = 42;
const LAST_WORDS: &str = "an older handler ran";
const SURVIVED: &str = "the signal did not end the process";
const SIGNAL: &str = "ASYNC_HIP_TEST_SIGNAL";

/// Stands for a vendor's library, which crashes another thread as it tears itself down.
extern "C" fn crash_another_thread() {
    let crash = || {
        eprintln!("{LAST_WORDS}");
        // SAFETY: it takes no pointer.
        unsafe { libc::raise(std::env::var(SIGNAL).unwrap().parse().unwrap()) };
    };
    let _ = std::thread::spawn(crash).join();
    eprintln!("{SURVIVED}");
}

fn exit_into(signal: i32, is_call_stuck: bool) -> Output {
    let exit = || {
        // SAFETY: the handler does not unwind.
        unsafe { libc::atexit(crash_another_thread) };
        watch_exit_and_fork();
        let _call = is_call_stuck.then(|| DriverCall::begin().unwrap());
        std::process::exit(CODE);
    };
    child_test::run([(SIGNAL, signal.to_string().as_ref())], exit).unwrap()
}

#[test]
fn a_crash_after_a_stuck_call_keeps_the_exit_code() {
    for signal in [libc::SIGSEGV, libc::SIGABRT] {
        let Output { status, stderr, .. } = exit_into(signal, true);
        assert_eq!(status.code(), Some(CODE), "{status}");
        let stderr = String::from_utf8_lossy(&stderr);
        assert!(
            stderr.contains(LAST_WORDS) && !stderr.contains(SURVIVED),
            "{stderr}"
        );
    }
}

#[test]
fn a_hang_after_a_stuck_call_ends_with_the_exit_code() {
    extern "C" fn hang() {
        std::thread::sleep(Duration::from_secs(60));
        eprintln!("{SURVIVED}");
    }
    let exit = || {
        // SAFETY: the handler does not unwind.
        unsafe { libc::atexit(hang) };
        watch_exit_and_fork();
        let _call = DriverCall::begin().unwrap();
        std::process::exit(CODE);
    };
    let Output { status, stderr, .. } = child_test::run([], exit).unwrap();
    assert_eq!(status.code(), Some(CODE), "{status}");
    assert!(!String::from_utf8_lossy(&stderr).contains(SURVIVED));
}

#[test]
fn any_other_crash_in_an_exit_stays_one() {
    let status = exit_into(libc::SIGABRT, false).status;
    assert_eq!(status.signal(), Some(libc::SIGABRT), "{status}");
}

#[test]
fn the_main_threads_exit_runs_our_handler_before_newer_ones() {
    extern "C" fn expect_calls_to_be_refused() {
        if DriverCall::begin().is_ok() {
            std::process::abort();
        }
    }
    child_test::output_of([], || {
        // A test gets a main thread only by forking. Nothing watches for forks in this process yet.
        // SAFETY: the only other thread is the harness's, which waits for this one.
        let child = unsafe { libc::fork() };
        if child == 0 {
            futures::executor::block_on(crate::Device::open("cpu")).unwrap();
            // SAFETY: the handler does not unwind.
            unsafe { libc::atexit(expect_calls_to_be_refused) };
            std::process::exit(CODE);
        }
        let mut status = 0;
        // SAFETY: the pointer is to a local.
        assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
        assert_eq!(ExitStatus::from_raw(status).code(), Some(CODE));
    });
}
