//! Stops those of our threads that are still inside a vendor's library when an exit can wait no
//! longer, so that they never see it torn down.
//!
//! Neither a compilation nor a driver's call can be cancelled. A signal's handler that never
//! returns stops one all the same.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use parking_lot::Mutex;
use slab::Slab;

use super::calls::{OWN_CALLS, is_forked};
use super::loaded::for_each_object;

/// It is ignored by default, hardly any program uses it, and debuggers let it pass.
const SIGNAL: c_int = libc::SIGURG;
const INTERVAL: Duration = Duration::from_millis(1);
/// We avoid stopping a thread in shared code, where it may hold a lock. After this long we assume
/// that it is blocked there, and stop it anyway.
const SEARCH_TIME: Duration = Duration::from_millis(250);
/// A thread that sleeps in the kernel may take the signal only when it wakes.
const ANSWER_TIME: Duration = Duration::from_secs(1);

static THREADS: Mutex<Slab<Thread>> = Mutex::new(Slab::new());
static SHARED_CODE: OnceLock<Vec<Range<usize>>> = OnceLock::new();
static STOPS_ANYWHERE: AtomicBool = AtomicBool::new(false);

struct Thread {
    id: libc::pthread_t,
    calls: *const AtomicUsize,
}

// SAFETY: any thread may use both, until their own thread takes them off the list.
unsafe impl Send for Thread {}

/// Runs `body`, the whole life of one of our threads, so that an exit can stop it.
pub(crate) fn stoppable<T>(body: impl FnOnce() -> T) -> T {
    struct Listed(usize);
    impl Drop for Listed {
        fn drop(&mut self) {
            if !is_forked() {
                THREADS.lock().remove(self.0);
            }
        }
    }
    // SAFETY: the set is a local, and zeroes are a valid one. The program may have blocked all.
    let id = unsafe {
        let mut signals: libc::sigset_t = mem::zeroed();
        libc::sigaddset(&mut signals, SIGNAL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, ptr::null_mut());
        libc::pthread_self()
    };
    let calls = OWN_CALLS.with(ptr::from_ref);
    let _listed = (!is_forked()).then(|| Listed(THREADS.lock().insert(Thread { id, calls })));
    body()
}

/// Only for an exit handler.
pub(super) fn stop_all() {
    SHARED_CODE.get_or_init(shared_code);
    let handler: extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void) = stop_if_harmless;
    // SAFETY: zeroes are a valid action, and the handler does only what a signal's handler may.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler as libc::sighandler_t;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigfillset(&mut action.sa_mask);
        libc::sigaction(SIGNAL, &action, ptr::null_mut());
    }
    let start = Instant::now();
    while signal_threads_in_calls() > 0 && start.elapsed() < ANSWER_TIME {
        thread::sleep(INTERVAL);
        STOPS_ANYWHERE.store(start.elapsed() >= SEARCH_TIME, SeqCst);
    }
}

/// Returns how many there are.
fn signal_threads_in_calls() -> usize {
    let mut count = 0;
    for (_, thread) in THREADS.lock().iter() {
        // SAFETY: a thread on the list is alive, and so is its counter.
        unsafe {
            if (*thread.calls).load(Relaxed) > 0 {
                libc::pthread_kill(thread.id, SIGNAL);
                count += 1;
            }
        }
    }
    count
}

/// The code whose locks the rest of the exit needs: libc, the loader, the allocator and Rust's.
fn shared_code() -> Vec<Range<usize>> {
    let known_functions = [
        libc::getpid as *const () as usize,
        // SAFETY: it takes no pointer.
        unsafe { libc::getauxval(libc::AT_BASE) } as usize,
        libc::malloc as *const () as usize,
        shared_code as *const () as usize,
    ];
    let mut code = Vec::new();
    for_each_object(|object| {
        let is_shared =
            |segment: Range<usize>| known_functions.iter().any(|at| segment.contains(at));
        if object.segments().any(is_shared) {
            code.extend(object.segments());
        }
    });
    code
}

extern "C" fn stop_if_harmless(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted thread's registers.
    let at = program_counter(unsafe { &*context.cast() });
    let mut shared_code = SHARED_CODE.get().into_iter().flatten();
    let may_hold_lock = at.is_none_or(|at| shared_code.any(|code| code.contains(&at)));
    let may_stop = STOPS_ANYWHERE.load(SeqCst) || !may_hold_lock;
    // The thread may have left the library meanwhile. If not, setting its count to zero tells the
    // exiting thread that it has stopped.
    if may_stop && OWN_CALLS.with(|calls| calls.swap(0, Relaxed)) > 0 {
        loop {
            // SAFETY: it takes no argument.
            unsafe { libc::pause() };
        }
    }
}

fn program_counter(context: &libc::ucontext_t) -> Option<usize> {
    cfg_select! {
        target_arch = "x86_64" => Some(context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize),
        target_arch = "aarch64" => Some(context.uc_mcontext.pc as usize),
        _ => None,
    }
}
