//! Scopes under `tokio::spawn`, under other executors, and beside other tasks.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use async_hip::{Device, Result};
use futures::executor::block_on;

use crate::rig::{run, run_threaded, succeed};

async fn use_every_portable_child(gpu: Device) -> Result<Vec<u32>> {
    let factor = &3;
    let scope = gpu.scope(async |s| {
        let numbers = s.spawn_blocking(|| Ok(vec![1_u32, 2]));
        let scaled =
            s.spawn(async move { Ok(Vec::from_iter(numbers.await?.iter().map(|n| n * factor))) });
        for _ in 0..1000 {
            s.spawn(succeed());
        }
        let buffer = s
            .scope(async |inner| inner.upload(scaled.await?).await)
            .await?;
        s.after_future(async {}).download(&buffer).await
    });
    scope.await
}

#[test]
fn a_scope_can_be_spawned() {
    run_threaded(async |gpu| {
        let task = tokio::spawn(use_every_portable_child((***gpu).clone()));
        assert_eq!(task.await.unwrap().unwrap(), [3, 6]);
    });
}

#[test]
fn a_scope_needs_no_runtime_except_for_parallel_children() {
    run(async |gpu| {
        let gpu = (***gpu).clone();
        let thread = std::thread::spawn(move || {
            let parallel = block_on(gpu.scope(async |s| Ok(s.spawn_parallel(succeed()))));
            (block_on(use_every_portable_child(gpu)), parallel)
        });
        let (portable, parallel) = thread.join().unwrap();
        assert_eq!(portable.unwrap(), [3, 6]);
        assert_fails!(parallel, NoRuntime);
    });
}

#[test]
fn a_scope_runs_under_another_executor_within_a_tokio_task() {
    run(async |gpu| {
        assert_eq!(
            block_on(use_every_portable_child((***gpu).clone())).unwrap(),
            [3, 6]
        );
    });
}

#[test]
fn children_for_a_runtime_that_has_shut_down_fail_the_scope() {
    run(async |gpu| {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        let scope = gpu.scope(async |s| {
            let latch = s.latch();
            let context = runtime.enter();
            s.after(&latch).spawn_parallel(succeed());
            s.after(&latch).spawn_blocking(|| Ok(()));
            drop(context);
            runtime.shutdown_background();
            latch.release();
            Ok(())
        });
        assert_fails!(scope.await, Cancelled);
    });
}

#[test]
fn a_busy_body_and_a_busy_child_do_not_starve_each_other() {
    run(async |gpu| {
        for is_body_busy in [false, true] {
            let has_slept = &AtomicBool::new(false);
            let work = async move |is_busy: bool| {
                while is_busy && !has_slept.load(SeqCst) {
                    tokio::task::coop::consume_budget().await;
                }
                tokio::time::sleep(Duration::from_millis(1)).await;
                has_slept.store(true, SeqCst);
                Ok(())
            };
            let scope = gpu.scope(async |s| {
                s.spawn(work(!is_body_busy));
                work(is_body_busy).await
            });
            let in_time = tokio::time::timeout(Duration::from_secs(20), scope).await;
            in_time.expect("one was starved").unwrap();
        }
    });
}
