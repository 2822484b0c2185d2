//! Graphs of 100,000 tasks, on a small stack. Anything quadratic would run into the time-out.
//!
//! `ASYNC_HIP_TASKS` sets another size, for comparing the times that `--nocapture` shows.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::pin::pin;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use async_hip::{Error, Result, Scope, ScopeOptions, Token};
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use tokio::sync::Semaphore;

use crate::random::setting;
use crate::rig::{Rig, never, one, planted, run, succeed};

const STACK: usize = 512 << 10;

fn run_large(test: impl AsyncFnOnce(&Rig, u32) + Send + 'static) {
    let tasks = setting("ASYNC_HIP_TASKS").map_or(100_000, |tasks| tasks as u32);
    let thread = std::thread::Builder::new()
        .stack_size(STACK)
        .spawn(move || {
            run(async |gpu| {
                let started = Instant::now();
                test(gpu, tasks).await;
                println!("{tasks} tasks took {:?}", started.elapsed());
            });
        });
    thread
        .unwrap()
        .join()
        .unwrap_or_else(|panic| resume_unwind(panic));
}

fn ordered() -> ScopeOptions {
    ScopeOptions::new().ordered()
}

async fn count_in_order(counter: &AtomicU32, turn: u32) -> Result<()> {
    assert_eq!(counter.fetch_add(1, SeqCst), turn);
    Ok(())
}

#[test]
fn a_gpu_chain() {
    run_large(async |gpu, tasks| {
        let mut counter = gpu.word(0).await;
        let scope = gpu.scope(async |s| {
            for turn in 0..tasks {
                s.launch(&gpu.count, one(), (&mut counter, turn));
            }
            s.download(&counter).await
        });
        assert_eq!(scope.await.unwrap(), [tasks]);
    });
}

#[test]
fn a_cpu_chain() {
    run_large(async |gpu, tasks| {
        let counter = &AtomicU32::new(0);
        let scope = gpu.scope_with(ordered(), async |s| {
            (0..tasks).for_each(|turn| drop(s.spawn(count_in_order(counter, turn))));
            Ok(())
        });
        scope.await.unwrap();
        assert_eq!(counter.load(SeqCst), tasks);
    });
}

#[test]
fn a_mixed_chain() {
    run_large(async |gpu, tasks| {
        let (on_host, mut on_device) = (&AtomicU32::new(0), gpu.word(0).await);
        let scope = gpu.scope_with(ordered(), async |s| {
            for turn in 0..tasks / 2 {
                s.spawn(count_in_order(on_host, turn));
                s.launch(&gpu.count, one(), (&mut on_device, turn));
            }
            s.download(&on_device).await
        });
        assert_eq!(scope.await.unwrap(), [tasks / 2]);
        assert_eq!(on_host.load(SeqCst), tasks / 2);
    });
}

#[test]
fn cpu_steps_that_read_what_later_launches_write() {
    run_large(async |gpu, tasks| {
        let (stream, word) = (&gpu.stream(), &Mutex::new(gpu.word(0).await));
        let scope = gpu.scope_with(ordered(), async |s| {
            for turn in 0..tasks / 10 {
                s.spawn(async move {
                    let read = stream.download(&word.lock().unwrap());
                    assert_eq!(read.await?, [turn]);
                    Ok(())
                });
                s.launch(&gpu.count, one(), (&mut *word.lock().unwrap(), turn));
            }
            Ok(())
        });
        scope.await.unwrap();
    });
}

#[test]
fn reads_of_a_whole_table_behind_its_held_rows() {
    run_large(async |gpu, tasks| {
        let (stream, rows) = (gpu.stream(), tasks as usize / 5);
        let mut table = stream.zeros::<u8>(rows).await.unwrap();
        let mut copy = stream.zeros::<u8>(rows).await.unwrap();
        let scope = gpu.scope(async |s| {
            s.after(&s.spawn(succeed())).fill(&mut table, 1);
            for mut row in table.chunks_mut(1)? {
                stream.fill(&mut row, 7).detach()?;
            }
            (0..rows).try_for_each(|_| stream.copy(&mut copy, &table).detach())
        });
        scope.await.unwrap();
        assert_eq!(stream.download(&copy).await.unwrap(), vec![7; rows]);
    });
}

async fn held_chain(gpu: &Rig, tasks: u32, is_released: bool) -> Result<Vec<u32>> {
    let mut counter = gpu.word(0).await;
    let scope = gpu.scope(async |s| {
        let latch = s.latch();
        let mut last = latch.token();
        for turn in 0..tasks {
            last = s
                .after(last)
                .launch(&gpu.count, one(), (&mut counter, turn))
                .token();
        }
        let download = s.after(last).download(&counter);
        if is_released {
            latch.release();
        } else {
            drop(latch);
        }
        download.await
    });
    scope.await
}

#[test]
fn a_chain_behind_a_latch_that_is_released() {
    run_large(async |gpu, tasks| assert_eq!(held_chain(gpu, tasks, true).await.unwrap(), [tasks]));
}

#[test]
fn a_chain_behind_a_latch_that_is_dropped() {
    run_large(async |gpu, tasks| assert_fails!(held_chain(gpu, tasks, false).await, Unreleased));
}

#[test]
fn a_fan_out_and_in_on_the_cpu() {
    run_large(async |gpu, tasks| {
        let counter = &AtomicU32::new(0);
        let scope = gpu.scope(async |s| {
            let fan = s.after(&s.spawn(count_in_order(counter, 0)));
            let add = || async { Ok(counter.fetch_add(1, SeqCst)) };
            let all = Vec::from_iter((1..tasks).map(|_| fan.spawn(add())));
            s.after_all(&all).spawn(add()).await
        });
        assert_eq!(scope.await.unwrap(), tasks);
    });
}

#[test]
fn a_fan_out_and_in_on_the_gpu() {
    run_large(async |gpu, tasks| {
        let mut counters = gpu.stream().zeros(tasks as usize).await.unwrap();
        let scope = gpu.scope(async |s| {
            let (fan, mut all) = (s.after(&s.spawn(succeed())), Vec::new());
            for index in 0..tasks as usize {
                let mut counter = counters.slice_mut(index..=index)?;
                all.push(fan.launch(&gpu.count, one(), (&mut counter, 0)));
            }
            s.after_all(&all).download(&counters).await
        });
        assert!(scope.await.unwrap().iter().all(|&count| count == 1));
    });
}

/// Each level also has a child that comes after `outer`, if there is one.
fn nest(
    s: Scope<'static>,
    depth: u32,
    outer: Option<Token>,
    innermost: Result<()>,
) -> BoxFuture<'static, Result<()>> {
    Box::pin(async move {
        if depth == 0 {
            return innermost;
        }
        if let Some(outer) = &outer {
            s.after(outer).spawn(succeed());
        }
        s.scope(move |inner| nest(inner, depth - 1, outer, innermost));
        Ok(())
    })
}

#[test]
fn deep_nesting() {
    run_large(async |gpu, tasks| gpu.scope(|s| nest(s, tasks, None, Ok(()))).await.unwrap());
}

#[test]
fn deep_nesting_with_an_edge_out_of_every_level_and_an_error_at_the_bottom() {
    run_large(async |gpu, tasks| {
        let scope = gpu.scope(|s| {
            let outer = s.after_future(std::future::pending()).spawn(succeed());
            nest(s, tasks / 2, Some(outer.token()), planted())
        });
        assert_fails!(scope.await, InvalidSetting, "planted");
    });
}

#[test]
fn a_chain_of_scopes_that_each_have_an_edge_to_the_outside() {
    run_large(async |gpu, tasks| {
        let counter = &AtomicU32::new(0);
        let scope = gpu.scope_with(ordered(), async |s| {
            let latches = Vec::from_iter((0..tasks / 4).map(|_| s.latch()));
            for (turn, latch) in (0..).zip(latches) {
                s.scope(async move |inner| {
                    inner.after(&latch).spawn(count_in_order(counter, turn));
                    latch.release();
                    Ok(())
                });
            }
            Ok(())
        });
        scope.await.unwrap();
        assert_eq!(counter.load(SeqCst), tasks / 4);
    });
}

#[test]
fn a_chain_of_scopes_whose_latches_the_body_releases_one_by_one() {
    run_large(async |gpu, tasks| {
        let counter = &AtomicU32::new(0);
        let scope = gpu.scope_with(ordered(), async |s| {
            let steps = Vec::from_iter((0..tasks / 4).map(|turn| {
                let (latch, (sender, is_waiting)) = (s.latch(), tokio::sync::oneshot::channel());
                let token = latch.token();
                s.scope(async move |inner| {
                    inner.after(token).spawn(count_in_order(counter, turn));
                    Ok(sender.send(()))
                });
                (latch, is_waiting)
            }));
            for (latch, is_waiting) in steps {
                is_waiting.await.unwrap();
                latch.release();
            }
            Ok(())
        });
        scope.await.unwrap();
        assert_eq!(counter.load(SeqCst), tasks / 4);
    });
}

#[test]
fn children_that_use_tokio_are_polled_a_few_times_each() {
    run_large(async |gpu, tasks| {
        let (polls, turnstile) = (&AtomicU32::new(0), &Semaphore::new(0));
        let scope = gpu.scope(async |s| {
            for _ in 0..tasks {
                s.spawn(async {
                    let mut permit = pin!(turnstile.acquire());
                    let counted = poll_fn(|cx| {
                        polls.fetch_add(1, SeqCst);
                        permit.as_mut().poll(cx)
                    });
                    counted.await.unwrap().forget();
                    Ok(())
                });
            }
            s.spawn(async {
                turnstile.add_permits(tasks as usize);
                Ok(())
            });
            Ok(())
        });
        scope.await.unwrap();
        assert!(polls.load(SeqCst) <= 4 * tasks, "{polls:?} polls");
    });
}

#[test]
fn a_panic_among_running_children() {
    run_large(async |gpu, tasks| {
        let scope = gpu.scope(async |s| {
            (0..tasks).for_each(|_| drop(s.spawn(never())));
            s.spawn::<()>(async { resume_unwind(Box::new(7_u8)) }).await
        });
        let panic = AssertUnwindSafe(scope).catch_unwind().await.unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&7_u8));
    });
}

#[test]
fn cancelling_again_and_again() {
    run_large(async |gpu, tasks| {
        let scope = gpu.scope(async |s| {
            (0..tasks).for_each(|_| drop(s.spawn(never())));
            (0..tasks).for_each(|_| s.cancel());
            Ok(())
        });
        assert_fails!(scope.await, Cancelled);
    });
}

#[test]
fn a_failure_that_passes_through_a_chain_of_separate_scopes() {
    run_large(async |gpu, tasks| {
        let scope = gpu.scope(async |s| {
            let latch = s.latch();
            let last = std::cell::RefCell::new(latch.token());
            let link = async |s: Scope<'static>| {
                drop(last.replace_with(|last| s.after(&*last).spawn(succeed()).token()));
                Ok(())
            };
            let mut links = Vec::from_iter((0..tasks / 10).map(|_| Box::pin(gpu.scope(link))));
            for link in &mut links {
                assert!(futures::poll!(link).is_pending());
            }
            drop(latch);
            Ok(join_all(links).await)
        });
        let results = scope.await.unwrap();
        assert!(
            results
                .iter()
                .all(|result| matches!(result, Err(Error::Unreleased)))
        );
    });
}
