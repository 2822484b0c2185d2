//! The first error, or a panic, ends a scope once the rest has drained.

use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use async_hip::{Error, Result, Scope, ScopeOptions};
use futures::{FutureExt, poll};

use crate::rig::{never, one, origin, planted, run, run_simulated, succeed, tick};

#[derive(Debug, PartialEq)]
enum Own {
    Planted,
    Library(String),
}

impl From<Error> for Own {
    fn from(error: Error) -> Self {
        Self::Library(error.to_string())
    }
}

fn explode() -> Result<()> {
    resume_unwind(Box::new("planted"))
}

async fn assert_explodes<T>(scope: impl Future<Output = T>) {
    let panic = AssertUnwindSafe(scope)
        .catch_unwind()
        .await
        .err()
        .expect("no panic");
    assert_eq!(panic.downcast_ref(), Some(&"planted"));
}

#[test]
fn the_error_of_a_child_that_nobody_awaits_is_the_scopes() {
    run(async |gpu| {
        let adders: [fn(Scope<'static>); 4] = [
            |s| drop(s.spawn(async { planted::<()>() })),
            |s| drop(s.spawn_parallel(async { planted::<()>() })),
            |s| drop(s.spawn_blocking(planted::<()>)),
            |s| drop(s.scope(async |inner| Ok(inner.spawn_blocking(planted::<()>)))),
        ];
        for add in adders {
            let scope = gpu.scope(async |s| {
                add(s);
                Ok(())
            });
            assert_fails!(scope.await, InvalidSetting, "planted");
        }
    });
}

#[test]
fn a_refused_operation_fails_its_scope_early_or_late() {
    run(async |gpu| {
        let (mut short, long) = (gpu.word(0).await, gpu.stream().zeros(2).await.unwrap());
        let early = gpu.scope(async |s| Ok(s.copy(&mut short, &long)));
        assert_fails!(early.await, LengthMismatch);
        let late = gpu.scope(async |s| Ok(s.after_future(tick()).copy(&mut short, &long)));
        assert_fails!(late.await, LengthMismatch);
        let shape = async_hip::Shape::new(1, 1 << 20);
        let misshapen = gpu.scope(async |s| Ok(s.launch(&gpu.count, shape, (&mut short, 0))));
        assert_fails!(misshapen.await, LaunchShape);
    });
}

#[test]
fn the_first_error_is_returned_when_children_that_have_started_have_finished() {
    run(async |gpu| {
        let has_finished = &AtomicBool::new(false);
        let scope = gpu.scope(async |s| {
            let cancelled = s.cancelled();
            let slow = s.spawn(async {
                cancelled.await;
                tick().await;
                has_finished.store(true, SeqCst);
                Err::<(), _>(Error::Forked)
            });
            let unstarted = s.after(&slow).spawn(never());
            s.spawn(async { planted::<()>() });
            assert_fails!(unstarted.await, Cancelled);
            assert!(s.is_cancelled());
            assert_fails!(s.spawn(succeed()).await, Cancelled);
            assert_fails!(s.zeros::<u8>(1).await, Cancelled);
            assert_fails!(s.ready().await, Cancelled);
            Ok(())
        });
        assert_fails!(scope.await, InvalidSetting, "planted");
        assert!(has_finished.load(SeqCst));
    });
}

#[test]
fn a_failed_scope_waits_for_its_work_on_the_device() {
    run(async |gpu| {
        let (stream, mut word) = (gpu.stream(), gpu.word(0).await);
        let gate = gpu.gate(&stream).await;
        let gated = stream.record_event().unwrap();
        let mut scope = Box::pin(gpu.scope(async |s| {
            s.after(&gated).launch(&gpu.count, one(), (&mut word, 0));
            tick().await;
            planted::<()>()
        }));
        for _ in 0..4 {
            assert!(poll!(&mut scope).is_pending());
            tick().await;
        }
        gate.open().await;
        assert_fails!(scope.await, InvalidSetting, "planted");
    });
}

#[test]
fn an_own_error_goes_to_the_scope_and_not_to_the_handle() {
    run(async |gpu| {
        let own = gpu.try_scope(async |s| {
            let child = s.spawn(async { Err::<(), _>(Own::Planted) });
            assert_fails!(child.token().await, ChildFailed);
            Ok(child.await?)
        });
        assert_eq!(own.await, Err(Own::Planted));
        let library = gpu.try_scope(async |s| Ok::<_, Own>(s.zeros::<u64>(usize::MAX)));
        assert!(matches!(library.await, Err(Own::Library(text)) if text.contains("exceed")));
    });
}

#[test]
fn a_panic_anywhere_stops_the_others_and_continues_from_the_scope() {
    run(async |gpu| {
        let adders: [fn(Scope<'static>); 5] = [
            |_| explode().unwrap(),
            |s| drop(s.spawn(async { explode() })),
            |s| drop(s.spawn_parallel(async { explode() })),
            |s| drop(s.spawn_blocking(explode)),
            |s| drop(s.scope(async |_| explode())),
        ];
        for add in adders {
            let scope = gpu.scope(async |s| {
                s.spawn(never());
                s.spawn_parallel(never());
                add(s);
                never().await
            });
            assert_explodes(scope).await;
        }
    });
}

#[test]
fn a_panic_outranks_an_earlier_error() {
    run(async |gpu| {
        let scope = gpu.scope(async |s| {
            s.spawn(s.cancelled().map(|()| explode()));
            s.spawn(async { planted::<()>() });
            Ok(())
        });
        assert_explodes(scope).await;
    });
}

#[test]
fn a_panic_in_the_destructor_of_an_unclaimed_value_is_not_lost() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            explode().unwrap();
        }
    }
    run(async |gpu| {
        let scope = gpu.scope(async |s| {
            s.after_future(tick()).spawn_blocking(|| Ok(Bomb));
            Ok(())
        });
        assert_explodes(scope).await;
    });
}

#[test]
fn a_scope_within_a_child_keeps_its_errors_apart() {
    run(async |gpu| {
        let scope = gpu.scope(async |s| {
            let inner = gpu.scope(async |inner| inner.spawn(async { planted::<()>() }).await);
            s.spawn(inner.map(Ok)).await
        });
        assert_fails!(scope.await.unwrap(), InvalidSetting, "planted");
    });
}

#[test]
fn copies_that_never_run_give_their_host_memory_back() {
    run(async |gpu| {
        let mut word = gpu.word(0).await;
        let mut copies = Vec::new();
        let scope = gpu.scope(async |s| {
            let held = s.after(&s.latch());
            copies.push(held.upload_into(&mut word, vec![0]));
            copies.push(held.download_into(&word, vec![1]));
            Ok(s)
        });
        assert_fails!(scope.await, Unreleased);
        let scope = gpu.scope(async |s| {
            let held = s.after_future(std::future::pending());
            copies.push(held.upload_into(&mut word, vec![2]));
            copies.push(held.download_into(&word, vec![3]));
            planted::<()>()
        });
        assert_fails!(scope.await, InvalidSetting, "planted");
        for (index, copy) in (0..).zip(copies) {
            assert_eq!(copy.await.unwrap_err().into_parts().1, [index]);
        }
    });
}

#[test]
fn a_handle_that_escapes_refuses_work() {
    run(async |gpu| {
        let mut word = gpu.word(1).await;
        let outer = gpu.scope(async |s| {
            let nested = s.scope(async |inner| Ok(inner)).await?;
            assert_fails!(nested.spawn(succeed()).await, ScopeEnded);
            Ok(s)
        });
        let s = outer.await.unwrap();
        assert!(s.is_cancelled());
        assert_fails!(s.spawn(succeed()).await, ScopeEnded);
        assert_fails!(s.spawn_blocking(|| Ok(())).await, ScopeEnded);
        assert_fails!(s.scope(|_| succeed()).await, ScopeEnded);
        assert_fails!(s.fill(&mut word, 2).await, ScopeEnded);
        assert_fails!(s.latch().token().await, ScopeEnded);
        assert_fails!(s.ready().await, ScopeEnded);
        assert_eq!(gpu.read(&word).await.unwrap(), 1);
    });
}

#[test]
fn options_of_zero_are_refused() {
    run(async |gpu| {
        let no_room = gpu.scope_with(ScopeOptions::new().limit(0), |_| succeed());
        assert_fails!(no_room.await, InvalidSetting, "limit");
        let options = ScopeOptions::new().streams(0);
        let no_streams = gpu.scope(async |s| Ok(s.scope_with(options, |_| succeed())));
        assert_fails!(no_streams.await, InvalidSetting, "streams");
    });
}

#[test]
fn a_device_fault_resolves_every_waiting_child() {
    run_simulated(async |gpu| {
        let (stream, mut word) = (gpu.stream(), gpu.word(0).await);
        let _gate = gpu.controls().gate(&stream).unwrap();
        let gated = stream.record_event().unwrap();
        let mut tokens = Vec::new();
        let scope = gpu.scope(async |s| {
            let latch = s.latch();
            for turn in 0..100 {
                let launch = s.after(&gated).launch(&gpu.count, one(), (&mut word, turn));
                let on_host = s.after(&launch).spawn(never());
                let held = s.after(&on_host).after(&latch).download(&word);
                tokens.extend([launch.token(), on_host.token(), held.token()]);
            }
            gpu.controls().fault("overheated");
            s.cancelled().await;
            Ok(())
        });
        assert_fails!(scope.await.map_err(origin), DeviceFault, "overheated");
        for token in tokens {
            assert!(token.is_finished() && token.await.is_err());
        }
    });
}
