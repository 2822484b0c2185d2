//! Children that are created now and released later, or never.

use std::mem::forget;
use std::sync::Barrier;

use async_hip::{Result, ScopeOptions};

use crate::rig::{one, planted, run, succeed, tick};

#[test]
fn a_latch_that_is_dropped_forgotten_or_returned_fails_its_dependants() {
    run(async |gpu| {
        for fate in 0..3 {
            let mut word = gpu.word(0).await;
            let scope = gpu.scope(async |s| {
                let latch = s.latch();
                let fill = s.after(&latch).fill(&mut word, 1);
                s.after(&fill).scope(|_| succeed());
                s.spawn(async {
                    tick().await;
                    Ok(())
                });
                match fate {
                    0 => drop(latch),
                    1 => forget(latch),
                    _ => return Ok(Some(latch)),
                }
                Ok(None)
            });
            assert_fails!(scope.await, Unreleased);
            assert_fails!(gpu.read(&word).await, Poisoned);
        }
    });
}

#[test]
fn a_latch_that_holds_nothing_back_is_no_error() {
    run(async |gpu| {
        let latch = gpu.scope(async |s| Ok([s.latch(), s.latch()])).await;
        let [first, second] = latch.unwrap();
        first.release();
        assert_fails!(second.token().await, Unreleased);
    });
}

#[test]
fn a_child_can_release_a_latch_after_the_body_has_returned() {
    run(async |gpu| {
        let mut word = gpu.word(0).await;
        let scope = gpu.scope(async |s| {
            let latch = s.latch();
            s.after(&latch).fill(&mut word, 1);
            s.after_future(tick()).spawn_blocking(|| {
                latch.release();
                Ok(())
            });
            Ok(())
        });
        scope.await.unwrap();
        assert_eq!(gpu.read(&word).await.unwrap(), 1);
    });
}

#[test]
fn a_child_that_fails_while_it_owns_a_latch_is_the_cause() {
    run(async |gpu| {
        let scope = gpu.scope(async |s| {
            let latch = s.latch();
            s.after(&latch).spawn(succeed());
            s.spawn(async move { planted().map(|()| latch.release()) });
            Ok(())
        });
        assert_fails!(scope.await, InvalidSetting, "planted");
    });
}

#[test]
fn a_nested_scope_fails_the_outer_dependants_of_its_latch_when_it_ends() {
    run(async |gpu| {
        let scope = gpu.scope(async |s| {
            let latch = s.scope(async |inner| Ok(inner.latch())).await?;
            s.after(&latch).spawn(succeed()).await
        });
        assert_fails!(scope.await, Unreleased);
    });
}

/// A nested scope waits for the latch, and takes the only permit that `then` could have.
async fn behind_a_held_scope(gpu: &async_hip::Device, is_released: bool) -> Result<()> {
    let scope = gpu.scope_with(ScopeOptions::new().limit(1), async |s| {
        let latch = s.latch();
        let token = latch.token();
        s.scope(async |inner| Ok(inner.after(token).spawn(succeed())));
        let then = s.spawn(async move {
            if is_released {
                latch.release()
            } else {
                forget(latch)
            }
            Ok(())
        });
        s.after(&then).spawn(succeed());
        Ok(())
    });
    scope.await
}

#[test]
fn a_forgotten_latch_is_found_through_nested_scopes_and_limits() {
    run(async |gpu| assert_fails!(behind_a_held_scope(gpu, false).await, Unreleased));
}

#[test]
fn a_scope_that_waits_for_a_latch_leaves_its_permit_to_the_child_that_releases_it() {
    run(async |gpu| behind_a_held_scope(gpu, true).await.unwrap());
}

#[test]
fn a_forgotten_latch_is_found_behind_many_kinds_of_waiting() {
    run(async |gpu| {
        let scope = gpu.scope_with(ScopeOptions::new().ordered(), async |s| {
            let latch = s.latch();
            let token = latch.token();
            s.scope_with(ScopeOptions::new().limit(1), async |middle| {
                let inner = middle.scope(async |inner| Ok(inner.after(token).zeros::<u8>(1)));
                middle.after(&inner).spawn(succeed());
                middle.after(&inner).after_future(async {}).zeros::<u8>(1);
                Ok(())
            });
            s.zeros::<u8>(1);
            s.spawn_blocking(|| Ok(()));
            Ok(latch)
        });
        assert_fails!(scope.await, Unreleased);
    });
}

#[test]
fn children_that_one_latch_releases_keep_the_order_of_their_calls_in_a_race() {
    run(async |gpu| {
        for round in 0..200 {
            let (mut counter, start) = (gpu.word(0).await, Barrier::new(2));
            let scope = gpu.scope(async |s| {
                let latch = s.latch();
                let held = s.after(&latch);
                std::thread::scope(|threads| {
                    threads.spawn(|| {
                        start.wait();
                        latch.release();
                    });
                    for turn in 0..40 {
                        if turn == round % 20 {
                            start.wait();
                        }
                        held.launch(&gpu.count, one(), (&mut counter, turn));
                    }
                });
                s.download(&counter).await
            });
            assert_eq!(scope.await.unwrap(), [40]);
        }
    });
}

#[test]
fn children_that_another_scopes_latch_releases_keep_that_order_too() {
    run(async |gpu| {
        for _ in 0..50 {
            let mut counter = gpu.word(0).await;
            let scope = gpu.scope(async |outer| {
                let latch = outer.latch();
                let inner = gpu.scope(async |s| {
                    let (held, token) = (s.after(&latch), latch.token());
                    for turn in 0..50 {
                        held.launch(&gpu.count, one(), (&mut counter, turn));
                    }
                    std::thread::scope(|threads| {
                        threads.spawn(|| latch.release());
                        while !token.is_finished() {
                            std::thread::yield_now();
                        }
                        held.launch(&gpu.count, one(), (&mut counter, 50));
                    });
                    Ok(())
                });
                inner.await
            });
            scope.await.unwrap();
            assert_eq!(gpu.read(&counter).await.unwrap(), 51);
        }
    });
}

#[test]
fn a_task_that_has_awaited_an_event_comes_after_the_children_that_it_released() {
    run(async |gpu| {
        for _ in 0..100 {
            let mut counter = gpu.word(0).await;
            let scope = gpu.scope(async |s| {
                let event = s.spawn_blocking(|| Ok(()));
                for turn in 0..20 {
                    s.after(&event)
                        .launch(&gpu.count, one(), (&mut counter, turn));
                }
                event.await?;
                s.download(&counter).await
            });
            assert_eq!(scope.await.unwrap(), [20]);
        }
    });
}
