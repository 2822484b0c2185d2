//! What a scope's children own is given back by the time it returns.

use std::sync::Arc;
use std::time::Duration;

use async_hip::{Device, Error};

use crate::rig::{MIB, one, planted, run, run_with, tick};
use crate::support::eventually;

#[test]
fn memory_permits_and_values_are_back_after_success_and_failure() {
    run(async |gpu| {
        for fails in [false, true] {
            let (value, admission) = (Arc::new(()), gpu.admission(1, 0));
            let scope = gpu.scope(async |s| {
                let s = s.with_permit(admission.acquire(1, 0).await?);
                let latch = s.latch();
                for s in [s.clone(), s.after(&latch)] {
                    let [a, b, c, d] = [(); 4].map(|()| value.clone());
                    s.spawn(async { Ok(a) });
                    s.spawn_parallel(async { Ok(b) });
                    s.spawn_blocking(|| Ok(c));
                    s.scope(async |inner| Ok((d, inner)));
                    s.upload(vec![0_u8; MIB]);
                    s.launch(&gpu.count, one(), (&mut gpu.word(0).await, 0));
                }
                if fails {
                    return planted();
                }
                latch.release();
                Ok(())
            });
            assert_eq!(scope.await.is_err(), fails);
            assert_eq!(Arc::strong_count(&value), 1);
            assert_eq!(admission.available_operations(), 1);
            // Nobody waits for the no-op that poisons the output of a child that never ran.
            let is_free = || gpu.memory_usage().device.in_use == 0;
            assert!(fails || is_free());
            eventually("memory came back", is_free).await;
        }
    });
}

#[test]
fn a_second_error_is_dropped_before_the_scope_returns() {
    struct Slow(#[expect(dead_code, reason = "it is only counted")] Option<Arc<()>>);
    impl From<Error> for Slow {
        fn from(_: Error) -> Self {
            Self(None)
        }
    }
    impl Drop for Slow {
        fn drop(&mut self) {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
    run(async |gpu| {
        let value = Arc::new(());
        let scope = gpu.try_scope(async |s| {
            let (second, cancelled) = (Slow(Some(value.clone())), s.cancelled());
            let (started, has_started) = tokio::sync::oneshot::channel();
            s.spawn_blocking(move || {
                started.send(()).unwrap();
                futures::executor::block_on(cancelled);
                Err::<(), _>(second)
            });
            has_started.await.unwrap();
            Err::<(), _>(Slow(None))
        });
        let result = scope.await;
        assert_eq!(Arc::strong_count(&value), 1);
        assert!(result.is_err());
    });
}

#[test]
fn no_allocation_waits_for_the_dropped_buffer_of_a_child_that_is_held_back() {
    run_with(Device::builder().memory_limit(8 * MIB), async |gpu| {
        let scope = gpu.scope(async |s| {
            let (latch, mut buffer) = (s.latch(), s.zeros::<u8>(6 * MIB).await?);
            let fill = s.after(&latch).fill(&mut buffer, 1);
            drop(buffer);
            assert_fails!(gpu.stream().zeros::<u8>(6 * MIB).await, OutOfMemory);
            latch.release();
            s.after(&fill).zeros::<u8>(6 * MIB).await
        });
        assert_eq!(scope.await.unwrap().len(), 6 * MIB);
    });
}

#[test]
fn a_scope_that_goes_on_gives_back_what_its_finished_children_had() {
    run_with(Device::builder().memory_limit(8 * MIB), async |gpu| {
        let scope = gpu.scope(async |s| {
            for _ in 0..10 {
                let mut buffer = s.after_future(tick()).zeros::<u8>(6 * MIB).await?;
                s.after_future(async {}).fill(&mut buffer, 1).await?;
            }
            Ok(())
        });
        scope.await.unwrap();
        assert_eq!(gpu.memory_usage().device.in_use, 0);
    });
}
