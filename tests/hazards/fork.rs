//! A forked child gets typed errors, and its parent goes on as before.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use async_hip::{Device, Error};
use futures::{FutureExt, TryFutureExt};

use crate::child::isolated;
use crate::rig::{MIB, Rig, SOURCE, assert_all, assert_matches, filled, refusal, run, tick};
use crate::support::eventually;

/// Runs `body` in a forked copy of this process. The parent gets back what `body` was given.
fn in_fork<T>(given: T, body: impl FnOnce(T)) -> T {
    // SAFETY: glibc's allocator survives a fork, and the child leaves by `_exit` or by its alarm.
    let (child, mut status) = (unsafe { libc::fork() }, 0);
    assert!(child >= 0, "cannot fork");
    if child == 0 {
        // SAFETY: neither call takes a pointer.
        unsafe {
            libc::alarm(30);
            let has_failed = catch_unwind(AssertUnwindSafe(|| body(given))).is_err();
            libc::_exit(has_failed.into());
        }
    }
    // SAFETY: the pointer is to a local.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    let status = ExitStatus::from_raw(status);
    assert!(status.success(), "the forked child ended with {status}");
    given
}

async fn every_call_is_refused(gpu: &Rig) {
    let stream = gpu.stream();
    let mut buffer = filled(&stream, 64, 1).await;
    let (module, pinned) = (gpu.module(SOURCE).await, gpu.pinned::<u8>(1).await.unwrap());
    let admission = gpu.admission(2, 0);
    let permit = admission.try_acquire(1, 0).unwrap();
    let gate = gpu.gate(&stream).await;
    gate.reached().await;
    let pending = gpu.paint(&stream, &mut buffer, 2);

    let handles = (pending, buffer, module, pinned, permit);
    let (pending, buffer, ..) = in_fork(handles, |(pending, mut buffer, module, ..)| {
        for error in [
            refusal(pending.event()),
            refusal(pending),
            refusal(gpu.paint(&stream, &mut buffer, 3)),
            refusal(gpu.stream().zeros::<u8>(1)),
            refusal(stream.upload(vec![0_u8; MIB])),
            refusal(stream.ready()),
            refusal(gpu.pinned::<u8>(1)),
            refusal(gpu.compile(SOURCE)),
            refusal(gpu.probe()),
            refusal(gpu.synchronize()),
            refusal(gpu.shutdown(Duration::MAX)),
            refusal(gpu.failed().map(Err::<(), _>)),
            refusal(admission.acquire(1, 0)),
            refusal(module.unload()),
            refusal(Device::best()),
        ] {
            assert_matches!(error, Error::Forked);
        }
    });
    gate.open().await;
    pending.await.unwrap();
    assert_all(&stream, &buffer, 2).await;
}

#[test]
fn a_forked_child_gets_typed_errors_and_may_drop_its_handles() {
    isolated(|| run(every_call_is_refused));
}

/// In a fork, a pool's lock may be held for ever, and a driver's pinned memory is either missing
/// or shared with the parent.
async fn small_copies_are_refused_before_staging(gpu: &Rig) {
    let stream = gpu.stream();
    let mut buffer = stream.upload(vec![1_u32; 4]).await.unwrap();
    eventually("staging was stocked", || {
        gpu.memory_usage().staging.cached > MIB
    })
    .await;
    tick().await;
    in_fork((), |()| {
        let upload = stream.upload_into(&mut buffer, [2; 4]);
        assert_matches!(refusal(upload.err_into()), Error::Forked);
        assert_matches!(refusal(stream.download(&buffer)), Error::Forked);
        assert_eq!(gpu.memory_usage().staging.in_use, 0);
    });
    assert_all(&stream, &buffer, 1).await;
}

#[test]
fn a_forked_child_never_touches_staging_memory() {
    isolated(|| run(small_copies_are_refused_before_staging));
}

#[test]
fn commands_can_be_spawned_while_work_is_pending() {
    run(async |gpu| {
        let stream = gpu.stream();
        let gate = gpu.gate(&stream).await;
        let upload = stream.upload(vec![4; 100]);
        let mut command = Command::new("sh");
        command.args(["-c", "exit 7"]);
        assert_eq!(command.status().unwrap().code(), Some(7));
        // SAFETY: the hook does nothing. Having one makes the spawn a real fork.
        unsafe { command.pre_exec(|| Ok(())) };
        assert_eq!(command.status().unwrap().code(), Some(7));
        gate.open().await;
        assert_all(&stream, &upload.await.unwrap(), 4).await;
    });
}
