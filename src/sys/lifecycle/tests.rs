//! How a process ends where exit handlers crash, hang, or are newer than ours.

use std::hint::black_box;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Output};
use std::sync::atomic::AtomicBool;
use std::sync::mpsc;
use std::thread;

use super::*;
use crate::sys::{self, child_test};

const CODE: i32 = 42;
const LAST_WORDS: &str = "an older handler ran";
const SURVIVED: &str = "the process outlived its end";
const SIGNAL: &str = "ASYNC_HIP_TEST_SIGNAL";

static IS_TORN_DOWN: AtomicBool = AtomicBool::new(false);

/// C holds these back until the very end of an exit, since the output is a pipe.
extern "C" fn say_last_words() {
    let words = std::ffi::CString::new(LAST_WORDS).unwrap();
    // SAFETY: it is a C string.
    unsafe { libc::puts(words.as_ptr()) };
}

/// Stands for a vendor's handler, and gives a thread that is still running the time to notice.
extern "C" fn tear_down() {
    IS_TORN_DOWN.store(true, SeqCst);
    thread::sleep(Duration::from_millis(500));
}

/// Exits while a thread of ours repeats `step` inside a call. `handlers` run in the order given.
fn exit_beside(step: fn(), handlers: &[extern "C" fn()]) {
    for &handler in handlers.iter().rev() {
        // SAFETY: no handler unwinds.
        unsafe { libc::atexit(handler) };
    }
    watch_exit_and_fork();
    let (begun, has_begun) = mpsc::channel();
    let stay_in_call = move || {
        let _call = DriverCall::begin().unwrap();
        begun.send(()).unwrap();
        while !IS_TORN_DOWN.load(SeqCst) {
            step();
        }
        std::process::abort();
    };
    sys::spawn("stuck", stay_in_call).unwrap();
    has_begun.recv().unwrap();
    std::process::exit(CODE);
}

fn sleep() {
    thread::sleep(Duration::from_millis(20));
}

fn assert_ends_well(exit: impl FnOnce()) {
    let output = child_test::run([], exit).unwrap();
    assert_eq!(output.status.code(), Some(CODE), "{output:?}");
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains(LAST_WORDS), "{output:?}");
    assert!(!printed.contains(SURVIVED), "{output:?}");
}

#[test]
fn a_waiting_call_never_sees_the_teardown() {
    assert_ends_well(|| exit_beside(sleep, &[tear_down, say_last_words]));
}

#[test]
fn a_call_is_stopped_though_the_program_blocks_every_signal() {
    assert_ends_well(|| {
        // SAFETY: the set is a local, and zeroes are a valid one.
        unsafe {
            let mut all: libc::sigset_t = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
        }
        exit_beside(std::hint::spin_loop, &[tear_down, say_last_words]);
    });
}

#[test]
fn a_busy_call_is_not_stopped_while_it_holds_a_lock_of_libcs() {
    unsafe extern "C" {
        /// It takes a lock of libc's for most of its time.
        fn random() -> std::ffi::c_long;
    }
    extern "C" fn take_the_lock() {
        // SAFETY: it takes no argument.
        black_box(unsafe { random() });
    }
    /// The clock's code is the kernel's, so it stands for a vendor's.
    fn step() {
        (0..50).for_each(|_| take_the_lock());
        (0..10).for_each(|_| _ = black_box(Instant::now()));
    }
    assert_ends_well(|| exit_beside(step, &[tear_down, take_the_lock, say_last_words]));
}

#[test]
fn a_hang_after_a_stuck_call_ends_with_the_exit_code_and_the_output() {
    extern "C" fn hang() {
        thread::sleep(Duration::from_secs(60));
        println!("{SURVIVED}");
    }
    assert_ends_well(|| exit_beside(sleep, &[say_last_words, hang]));
}

#[test]
fn an_exit_ends_while_a_call_is_stuck_in_loading_a_library() {
    fn load_for_ever() {
        let folder = tempfile::tempdir().unwrap();
        let (source, library) = (folder.path().join("a.cpp"), folder.path().join("a.so"));
        let text = "#include <unistd.h>\nstatic int slow = sleep(600);";
        std::fs::write(&source, text).unwrap();
        let mut compiler = std::process::Command::new("c++");
        compiler
            .args(["-shared", "-fPIC", "-o"])
            .args([&library, &source]);
        assert!(compiler.status().unwrap().success());
        let file = std::fs::File::open(&library).unwrap();
        // The process ends with no clean-up.
        drop(folder);
        let path = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
        // SAFETY: its initialiser only sleeps.
        drop(unsafe { libloading::Library::new(path) });
    }
    assert_ends_well(|| exit_beside(load_for_ever, &[say_last_words]));
}

#[test]
fn an_exit_from_within_a_call_does_not_wait_for_itself() {
    extern "C" fn expect_no_watchdog() {
        thread::sleep(watchdog::HANDLERS_TIME + Duration::from_secs(1));
        say_last_words();
    }
    assert_ends_well(|| {
        // SAFETY: the handler does not unwind.
        unsafe { libc::atexit(expect_no_watchdog) };
        watch_exit_and_fork();
        let _call = DriverCall::begin().unwrap();
        std::process::exit(CODE);
    });
}

#[test]
fn a_crash_in_an_exit_handler_stays_one() {
    extern "C" fn crash() {
        // SAFETY: it takes no pointer. Rust's own handler lets a raised SIGSEGV pass once.
        unsafe {
            let signal = std::env::var(SIGNAL).unwrap().parse().unwrap();
            libc::raise(signal);
            libc::raise(signal);
        }
    }
    for signal in [libc::SIGSEGV, libc::SIGABRT] {
        let exit = || exit_beside(sleep, &[crash]);
        let Output { status, .. } =
            child_test::run([(SIGNAL, signal.to_string().as_ref())], exit).unwrap();
        assert_eq!(status.signal(), Some(signal), "{status}");
    }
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
