//! Tasks as the children of scopes.

use async_hip::{Error, ScopeOptions};

use crate::rig::{blended, run, run_simulated, stirred, tick};

#[test]
fn a_scope_waits_for_tasks_that_nobody_awaits() {
    run(async |gpu| {
        let (mut words, sum) = (gpu.zeros(300).await, gpu.zeros(1).await);
        let scope = gpu.scope(async |s| {
            let mut tokens = vec![s.submit_all(&gpu.add, [(1, (&*sum, 1)); 300]).token()];
            for (mut word, salt) in words.chunks_mut(1)?.zip(0..) {
                tokens.push(s.submit(&gpu.stir, 1, (&mut word, salt)).token());
            }
            tokens.push(s.submit(&gpu.add, 0, (&sum, 1)).token());
            Ok(tokens)
        });
        assert!(scope.await.unwrap().iter().all(|token| token.is_finished()));
        assert_eq!(gpu.read(&words).await.unwrap(), Vec::from_iter(0..300));
        assert_eq!(gpu.read(&sum).await.unwrap(), [300]);
    });
}

#[test]
fn an_ordered_scope_orders_tasks_that_no_buffer_does() {
    run(async |gpu| {
        let counter = gpu.zeros(1).await;
        let scope = gpu.scope_with(ScopeOptions::new().ordered(), async |s| {
            for turn in 0..600 {
                match turn % 100 {
                    10 => s.submit(&gpu.add, 1, (&counter, 1)),
                    20 => s.submit(&gpu.count, 20, (&counter, turn)),
                    30 => s.submit_all(&gpu.count, [(1, (&*counter, turn))]),
                    40 => s.timed().submit(&gpu.count, 1, (&counter, turn)),
                    50 => {
                        s.spawn_blocking(|| Ok(()));
                        s.submit(&gpu.count, 0, (&counter, turn));
                        s.submit(&gpu.count, 1, (&counter, turn))
                    }
                    _ => s.submit(&gpu.count, 1, (&counter, turn)),
                };
            }
            s.download(&counter).await
        });
        assert_eq!(scope.await.unwrap(), [600]);
    });
}

#[test]
fn the_tasks_of_a_scope_are_fused_when_they_wait_for_one_input() {
    run_simulated(async |gpu| {
        for options in [ScopeOptions::new(), ScopeOptions::new().ordered()] {
            let (stream, mut sum) = (gpu.stream(), gpu.zeros(1).await);
            let dam = gpu.dam(&stream).await;
            stream.fill(&mut sum, 0).detach().unwrap();
            let before = gpu.controls().kernel_launches();
            let scope = gpu.scope_with(options, async |s| {
                for _ in 0..500 {
                    s.submit(&gpu.add, 1, (&sum, 1));
                }
                dam.open().await;
                Ok(())
            });
            scope.await.unwrap();
            let launches = gpu.controls().kernel_launches() - before;
            assert!(launches < 50, "{launches} launches");
            assert_eq!(gpu.read(&sum).await.unwrap(), [500]);
        }
    });
}

#[test]
fn edges_and_buffers_order_tasks_among_other_children() {
    run(async |gpu| {
        let (counter, mut a, mut b) = (gpu.zeros(1).await, gpu.zeros(1).await, gpu.zeros(1).await);
        let mut model = [0; 2];
        let scope = gpu.scope(async |s| {
            let mut last = s.submit(&gpu.count, 1, (&counter, 0));
            for turn in 1..100 {
                last = s.after(&last).submit(&gpu.count, 1, (&counter, turn));
                match turn % 5 {
                    0 => s.launch(&gpu.stir_kernel, 1, (&mut a, turn)),
                    _ => s.submit(&gpu.stir, 1, (&mut a, turn)),
                };
                s.submit(&gpu.blend, 1, (&a, &mut b));
                model[0] = stirred(model[0], turn);
                model[1] = blended(model[0], model[1]);
            }
            Ok(())
        });
        scope.await.unwrap();
        assert_eq!(gpu.read(&counter).await.unwrap(), [100]);
        assert_eq!(gpu.read(&b).await.unwrap(), [model[1]]);
    });
}

#[test]
fn a_task_that_waits_for_a_latch_or_a_gate_holds_up_no_other() {
    run(async |gpu| {
        let (slow, counter, mut late) = (gpu.stream(), gpu.zeros(1).await, gpu.zeros(1).await);
        let gate = gpu.gate(&slow).await;
        slow.fill(&mut late, 1).detach().unwrap();
        let scope = gpu.scope(async |s| {
            let latch = s.latch();
            s.after(&latch).submit(&gpu.count, 1, (&counter, 1));
            s.submit(&gpu.stir, 1, (&mut late, 1));
            s.submit(&gpu.stir, 1, (&mut late, 1));
            tick().await;
            s.submit(&gpu.count, 1, (&counter, 0)).await?;
            latch.release();
            gate.open().await;
            Ok(())
        });
        scope.await.unwrap();
        assert_eq!(gpu.read(&counter).await.unwrap(), [2]);
        assert_eq!(gpu.read(&late).await.unwrap(), [stirred(32, 1)]);
    });
}

#[test]
fn a_dropped_latch_fails_its_tasks_and_poisons_their_output() {
    run(async |gpu| {
        let mut word = gpu.zeros(1).await;
        let scope = gpu.scope(async |s| {
            s.after(&s.latch()).submit(&gpu.stir, 1, (&mut word, 1));
            Ok(())
        });
        assert_fails!(scope.await, Unreleased);
        assert_fails!(gpu.read(&word).await, Poisoned);
    });
}

#[test]
fn cancelling_a_child_leaves_the_others_of_its_launch() {
    run(async |gpu| {
        let (stream, mut words) = (gpu.stream(), gpu.zeros(40).await);
        let dam = gpu.dam(&stream).await;
        stream.fill(&mut words, 0).detach().unwrap();
        let scope = gpu.scope(async |s| {
            for (mut word, salt) in words.chunks_mut(1)?.zip(0..) {
                let child = s.submit(&gpu.stir, 1, (&mut word, salt));
                if salt == 39 {
                    child.cancel();
                }
            }
            dam.open().await;
            Ok(())
        });
        scope.await.unwrap();
        let others = gpu.read(&words.slice(..39).unwrap()).await;
        assert_eq!(others.unwrap(), Vec::from_iter(0..39));
        assert_fails!(gpu.read(&words.slice(39..).unwrap()).await, Poisoned);
    });
}

#[test]
fn a_scope_that_fails_or_is_cancelled_withdraws_its_waiting_tasks() {
    run(async |gpu| {
        for is_cancelled in [false, true] {
            let (stream, mut words) = (gpu.stream(), gpu.zeros(40).await);
            let dam = gpu.dam(&stream).await;
            stream.fill(&mut words, 0).detach().unwrap();
            let scope = gpu.scope(async |s| {
                for mut word in words.chunks_mut(1)? {
                    s.submit(&gpu.stir, 1, (&mut word, 1));
                }
                if is_cancelled {
                    s.cancel();
                } else {
                    s.submit(&gpu.add, usize::MAX, (&words, 1));
                }
                Ok(())
            });
            let open = async {
                tick().await;
                dam.open().await;
            };
            match futures::join!(scope, open).0 {
                Err(Error::Cancelled) if is_cancelled => {}
                result => assert_fails!(result, LaunchShape),
            }
            for word in words.chunks_mut(1).unwrap() {
                assert_fails!(gpu.read(&word).await, Poisoned);
            }
        }
    });
}
