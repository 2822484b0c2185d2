//! A limit on children gives back-pressure.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use async_hip::{Result, ScopeOptions};
use futures::future::join_all;
use futures::poll;
use tokio::task::yield_now;

use crate::rig::{never, one, planted, run, run_threaded, succeed, tick};

fn limit(children: usize) -> ScopeOptions {
    ScopeOptions::new().limit(children)
}

#[derive(Default)]
struct Concurrency {
    now: AtomicUsize,
    most: AtomicUsize,
}

impl Concurrency {
    async fn join(self: Arc<Self>) -> Result<()> {
        self.most
            .fetch_max(self.now.fetch_add(1, SeqCst) + 1, SeqCst);
        yield_now().await;
        self.now.fetch_sub(1, SeqCst);
        Ok(())
    }
}

#[test]
fn no_more_cpu_children_than_the_limit_run_at_once() {
    run_threaded(async |gpu| {
        let running = Arc::<Concurrency>::default();
        let scope = gpu.scope_with(limit(3), async |s| {
            for _ in 0..200 {
                s.spawn(running.clone().join());
                s.spawn_parallel(running.clone().join());
                let work = running.clone().join();
                s.scope(async |inner| Ok(inner.spawn(work)));
            }
            Ok(())
        });
        scope.await.unwrap();
        assert!((1..=3).contains(&running.most.load(SeqCst)));
    });
}

#[test]
fn ready_waits_while_the_limit_of_device_children_is_unfinished() {
    run(async |gpu| {
        let (stream, mut counter) = (gpu.stream(), gpu.word(0).await);
        let gate = gpu.gate(&stream).await;
        let gated = stream.record_event().unwrap();
        let scope = gpu.scope_with(limit(4), async |s| {
            let (mut gate, mut children) = (Some(gate), Vec::new());
            for turn in 0..200 {
                if let Some(gate) = gate.take_if(|_| turn == 4) {
                    let mut ready = Box::pin(s.ready());
                    tick().await;
                    assert!(poll!(&mut ready).is_pending());
                    gate.open().await;
                }
                s.ready().await?;
                children.push(
                    s.after(&gated)
                        .launch(&gpu.count, one(), (&mut counter, turn)),
                );
                assert!(children.iter().filter(|child| !child.is_finished()).count() <= 4);
            }
            s.download(&counter).await
        });
        assert_eq!(scope.await.unwrap(), [200]);
    });
}

#[test]
fn many_producers_all_get_room() {
    run(async |gpu| {
        let scope = gpu.scope_with(limit(2), async |s| {
            let produce = async |producer: usize| {
                for _ in 0..producer % 5 {
                    s.ready().await?;
                    s.spawn(succeed());
                }
                s.ready().await
            };
            Ok(join_all((0..50).map(produce)).await)
        });
        assert!(scope.await.unwrap().iter().all(Result::is_ok));
    });
}

#[test]
fn producers_that_wait_for_room_stop_when_the_scope_fails() {
    run(async |gpu| {
        let scope = gpu.scope_with(limit(1), async |s| {
            s.after_future(tick()).spawn(async { planted::<()>() });
            s.after_future(std::future::pending()).spawn(never());
            for refusal in join_all((0..10).map(|_| s.ready())).await {
                assert_fails!(refusal, Cancelled);
            }
            Ok(())
        });
        assert_fails!(scope.await, InvalidSetting, "planted");
    });
}

#[test]
fn cancelled_children_stop_waiting_and_release_their_permits() {
    run(async |gpu| {
        let scope = gpu.scope_with(limit(1), async |s| {
            let (running, in_line) = (s.spawn(never()), s.spawn(never()));
            let last = s.spawn(async { Ok(7) });
            tick().await;
            assert!(!last.is_finished());
            in_line.cancel();
            running.cancel();
            last.await
        });
        assert_eq!(scope.await.unwrap(), 7);
    });
}

#[test]
fn children_that_await_their_own_subtasks_lend_them_their_permits() {
    run_threaded(async |gpu| {
        for permits in [1, 3] {
            let (parents, subtasks) =
                (Arc::<Concurrency>::default(), Arc::<Concurrency>::default());
            let scope = gpu.scope_with(limit(permits), async |s| {
                for _ in 0..30 {
                    let (own, parents, subtasks) =
                        (s.to_static(), parents.clone(), subtasks.clone());
                    s.spawn_parallel(async move {
                        parents.join().await?;
                        let first = own.spawn_blocking(|| Ok(()));
                        own.after(&first).spawn(subtasks.clone().join()).await?;
                        let others = (0..5).map(|_| own.spawn(subtasks.clone().join()));
                        join_all(others).await.into_iter().collect::<Result<()>>()
                    });
                }
                Ok(())
            });
            scope.await.unwrap();
            assert!((1..=permits).contains(&parents.most.load(SeqCst)));
            assert!((1..=permits).contains(&subtasks.most.load(SeqCst)));
        }
    });
}

#[test]
fn a_child_that_awaits_room_waits_for_its_subtasks_but_not_for_itself() {
    run(async |gpu| {
        let scope = gpu.scope_with(limit(1), async |s| {
            let own = s.clone();
            let producer = s.spawn(async move {
                let mut subtasks: Vec<async_hip::Child<()>> = Vec::new();
                for _ in 0..20 {
                    own.ready().await?;
                    assert!(subtasks.iter().all(|subtask| subtask.is_finished()));
                    subtasks.push(own.spawn(succeed()));
                }
                Ok(subtasks.len())
            });
            producer.await
        });
        assert_eq!(scope.await.unwrap(), 20);
    });
}
