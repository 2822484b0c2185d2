//! A device child that waits for the host keeps its place in the order of the calls.

use std::sync::Arc;

use async_hip::{Buffer, Device, Error, Result, Scope, ScopeOptions};
use futures::executor::block_on;
use tokio::sync::{Mutex, oneshot};

use crate::rig::{MIB, Rig, one, origin, planted, run, run_threaded, run_with, stirred, tick};

type Shared = Arc<Mutex<Buffer<u32>>>;

async fn shared(gpu: &Rig, value: u32) -> Shared {
    Arc::new(Mutex::new(gpu.word(value).await))
}

/// The lock is not held while the download is awaited.
async fn read(gpu: &Device, word: &Shared) -> Result<u32> {
    let download = gpu.stream().download(&*word.lock().await);
    Ok(download.await?[0])
}

/// A handle whose children wait until the sender is used or dropped.
fn held_back<'env>(s: &Scope<'env>) -> (Scope<'env>, oneshot::Sender<()>) {
    let (go, signal) = oneshot::channel();
    (s.after(&s.spawn(async { Ok(signal.await) })), go)
}

#[test]
fn the_body_siblings_tasks_and_threads_follow_it() {
    run_threaded(async |gpu| {
        let (word, device) = (shared(gpu, 0).await, Device::clone(gpu));
        let scope = gpu.scope(async |s| {
            let (held, go) = held_back(&s);
            held.fill(&mut *word.lock().await, 7);
            let reader = || {
                let (word, device) = (word.clone(), device.clone());
                async move { read(&device, &word).await }
            };
            let body = s.download(&*word.lock().await);
            let siblings = [s.spawn(reader()), s.spawn_parallel(reader())];
            let (task, on_thread) = (tokio::spawn(reader()), reader());
            let thread = s.spawn_blocking(|| block_on(on_thread));
            tick().await;
            drop(go);
            let [first, second] = siblings;
            Ok([
                body.await?[0],
                first.await?,
                second.await?,
                task.await.unwrap()?,
                thread.await?,
            ])
        });
        assert_eq!(scope.await.unwrap(), [7; 5]);
    });
}

#[test]
fn it_comes_after_earlier_calls_and_before_later_writes() {
    run(async |gpu| {
        let (mut word, stream) = (gpu.word(1).await, gpu.stream());
        let scope = gpu.scope(async |s| {
            let ((first, go_first), (second, go_second)) = (held_back(&s), held_back(&s));
            let before = first.download(&word);
            second.launch(&gpu.stir, one(), (&mut word, 2));
            stream.launch(&gpu.stir, one(), (&mut word, 3)).detach()?;
            s.launch(&gpu.stir, one(), (&mut word, 4));
            drop(go_second);
            tick().await;
            drop(go_first);
            before.await
        });
        assert_eq!(scope.await.unwrap(), [1]);
        assert_eq!(
            gpu.read(&word).await.unwrap(),
            [2, 3, 4].into_iter().fold(1, stirred)
        );
    });
}

#[test]
fn other_ranges_and_other_readers_do_not_wait() {
    run(async |gpu| {
        let (stream, source) = (gpu.stream(), gpu.word(5).await);
        let mut pair = stream.zeros::<u32>(2).await.unwrap();
        let scope = gpu.scope(async |s| {
            let (held, _go) = held_back(&s);
            held.copy(&mut pair.slice_mut(..1)?, &source);
            s.fill(&mut pair.slice_mut(1..)?, 6).await?;
            assert_eq!(stream.download(&pair.slice(1..)?).await?, [6]);
            assert_eq!(s.download(&source).await?, [5]);
            gpu.synchronize().await
        });
        scope.await.unwrap();
        assert_eq!(stream.download(&pair).await.unwrap(), [5, 6]);
    });
}

#[test]
fn what_is_behind_a_follower_keeps_its_place_too() {
    run(async |gpu| {
        let (mut a, mut b, mut c) = (gpu.word(0).await, gpu.word(0).await, gpu.word(0).await);
        let (first, second) = (gpu.stream(), gpu.stream());
        let scope = gpu.scope(async |s| {
            let (held, go) = held_back(&s);
            held.fill(&mut a, 7);
            let follower = first.download(&a);
            first.fill(&mut b, 8).detach()?;
            second.wait_for(&follower.event()).detach()?;
            second.fill(&mut c, 9).detach()?;
            let reads = (s.download(&b), gpu.stream().download(&c));
            let (after, all) = (s.after(&follower).zeros::<u8>(1), gpu.synchronize());
            tick().await;
            assert!(!after.is_finished() && !all.is_finished());
            drop(go);
            all.await?;
            Ok([follower.await?, reads.0.await?, reads.1.await?])
        });
        assert_eq!(scope.await.unwrap(), [[7], [8], [9]]);
    });
}

#[test]
fn every_kind_of_predecessor_goes_first() {
    run_threaded(async |gpu| {
        for kind in 0..7 {
            let (word, device) = (shared(gpu, 1).await, Device::clone(gpu));
            let ((go, signal), (report, seen)) = (oneshot::channel::<()>(), oneshot::channel());
            let (its_word, its_device) = (word.clone(), device.clone());
            let code = async move {
                drop(signal.await);
                report.send(read(&its_device, &its_word).await?).unwrap();
                Ok(())
            };
            let scope = gpu.scope(async |s| {
                let held = match kind {
                    0 => s.after(&s.spawn(code)),
                    1 => s.after(&s.spawn_parallel(code)),
                    2 => s.after(&s.spawn_blocking(|| block_on(code))),
                    3 => s.after_future(async { code.await.unwrap() }),
                    4 => s.after(&s.scope(async |inner| {
                        drop(inner.spawn(code));
                        Ok(())
                    })),
                    5 => s.after(&s.after(&s.spawn(code)).zeros::<u8>(1)),
                    _ => s.after(
                        &s.spawn(device.scope(async |inner| inner.spawn_parallel(code).await)),
                    ),
                };
                held.fill(&mut *word.lock().await, 7);
                let later = gpu.stream().download(&*word.lock().await);
                drop(go);
                later.await
            });
            assert_eq!(scope.await.unwrap(), [7], "kind {kind}");
            assert_eq!(seen.await.unwrap(), 1, "kind {kind}");
        }
    });
}

#[test]
fn a_predecessor_comes_after_what_does_not_wait_for_it_and_its_children_go_first() {
    run(async |gpu| {
        let word = &shared(gpu, 1).await;
        let scope = gpu.scope(async |s| {
            let ((unrelated, go), (subtask, go_subtask)) = (held_back(&s), held_back(&s));
            unrelated.launch(&gpu.stir, one(), (&mut *word.lock().await, 2));
            let predecessor = s.spawn(async move {
                subtask.launch(&gpu.stir, one(), (&mut *word.lock().await, 3));
                Ok(())
            });
            s.after(&predecessor)
                .launch(&gpu.stir, one(), (&mut *word.lock().await, 4));
            predecessor.await?;
            let last = s.download(&*word.lock().await);
            drop(go_subtask);
            tick().await;
            drop(go);
            last.await
        });
        assert_eq!(
            scope.await.unwrap(),
            [[2, 3, 4].into_iter().fold(1, stirred)]
        );
    });
}

#[test]
fn the_steps_of_an_ordered_scope_see_only_the_earlier_ones() {
    run(async |gpu| {
        let word = &shared(gpu, 0).await;
        let scope = gpu.scope_with(ScopeOptions::new().ordered(), async |s| {
            for turn in 0..50 {
                s.spawn(async move {
                    assert_eq!(read(gpu, word).await?, turn);
                    Ok(())
                });
                s.launch(&gpu.count, one(), (&mut *word.try_lock().unwrap(), turn));
            }
            read(gpu, word).await
        });
        assert_eq!(scope.await.unwrap(), 50);
    });
}

#[test]
fn behind_a_latch_it_counts_from_the_release_even_if_it_waits_on() {
    run(async |gpu| {
        let mut word = gpu.word(1).await;
        let scope = gpu.scope(async |s| {
            let (latch, (held, go)) = (s.latch(), held_back(&s));
            let between = s.after(&latch).spawn(async { Ok(()) });
            held.after(&between).fill(&mut word, 7);
            let before = s.download(&word).await?;
            latch.release();
            let after = s.download(&word);
            tick().await;
            drop(go);
            Ok([before, after.await?])
        });
        assert_eq!(scope.await.unwrap(), [[1], [7]]);
    });
}

#[test]
fn a_latch_that_a_nested_scope_waits_for_counts_too() {
    run(async |gpu| {
        for is_nested_first in [true, false] {
            let mut word = gpu.word(1).await;
            let scope = gpu.scope(async |s| {
                let latch = s.latch();
                let token = latch.token();
                let nested = s.scope(async |inner| {
                    drop(inner.after(token).zeros::<u8>(1));
                    Ok(())
                });
                s.after(&nested).fill(&mut word, 7);
                if is_nested_first {
                    tick().await;
                }
                let before = s.download(&word).await?;
                latch.release();
                Ok([before, s.download(&word).await?])
            });
            assert_eq!(scope.await.unwrap(), [[1], [7]]);
        }
    });
}

#[test]
fn a_child_that_never_runs_poisons_its_followers_in_its_place() {
    run(async |gpu| {
        let (mut word, stream) = (gpu.word(1).await, gpu.stream());
        let outer = gpu.scope(async |outer| {
            let (held, go) = held_back(&outer);
            held.fill(&mut word, 2);
            let (between, mut later) = (stream.download(&word), None);
            let inner = gpu.scope(async |s| {
                s.after(&s.spawn(async { planted::<()>() }))
                    .fill(&mut word, 3);
                later = Some(gpu.stream().download(&word));
                Ok(())
            });
            assert_fails!(inner.await, InvalidSetting);
            drop(go);
            assert_fails!(later.unwrap().await, Poisoned, "fill");
            between.await
        });
        assert_eq!(outer.await.unwrap(), [2]);
        assert!(matches!(
            origin(gpu.read(&word).await.unwrap_err()),
            Error::InvalidSetting { .. }
        ));
    });
}

#[test]
fn replays_of_one_graph_keep_the_order_of_their_calls() {
    run(async |gpu| {
        let mut word = gpu.word(1).await;
        let mut recording = gpu.record();
        recording.launch(&gpu.stir, one(), (&mut word, 2)).unwrap();
        let graph = recording.build().await.unwrap();
        let scope = gpu.scope(async |s| {
            let (held, _go) = held_back(&s);
            held.replay(&graph);
            (0..5).try_for_each(|_| gpu.stream().replay(&graph).detach())
        });
        scope.await.unwrap();
        assert_eq!(
            gpu.read(&word).await.unwrap(),
            [2; 6].into_iter().fold(1, stirred)
        );
    });
}

#[test]
fn no_allocation_waits_for_the_memory_of_a_follower() {
    run_with(Device::builder().memory_limit(16 * MIB), async |gpu| {
        let (mut word, stream) = (gpu.word(1).await, gpu.stream());
        let mut large = stream.zeros::<u32>(3 * MIB).await.unwrap();
        let scope = gpu.scope(async |s| {
            let (held, _go) = held_back(&s);
            held.fill(&mut word, 7);
            stream.copy(&mut large.slice_mut(..1)?, &word).detach()?;
            drop(large);
            Ok(gpu.stream().zeros::<u32>(3 * MIB).await)
        });
        assert_fails!(scope.await.unwrap(), OutOfMemory);
        stream.zeros::<u32>(3 * MIB).await.unwrap();
    });
}

#[test]
fn a_predecessor_behind_a_follower_on_its_stream_or_device_is_refused() {
    run(async |gpu| {
        let (mut word, stream) = (gpu.word(1).await, &gpu.stream());
        let scope = gpu.scope(async |s| {
            let predecessor = s.spawn(async {
                assert_fails!(stream.zeros::<u8>(1).await, Cycle);
                assert_fails!(stream.synchronize().await, Cycle);
                assert_fails!(gpu.synchronize().await, Cycle);
                gpu.stream().synchronize().await
            });
            s.after(&predecessor).fill(&mut word, 7);
            stream.download(&word).await
        });
        assert_eq!(scope.await.unwrap(), [7]);
    });
}

#[test]
fn a_predecessor_that_awaits_a_follower_is_a_cycle() {
    run_threaded(async |gpu| {
        for way in 0..4 {
            let (word, (send, receive)) = (shared(gpu, 1).await, oneshot::channel());
            let scope = gpu.scope(async |s| {
                let waiting = async {
                    let token: async_hip::Token = receive.await.unwrap();
                    token.await
                };
                let predecessor = match way {
                    0 => s.spawn_blocking(|| block_on(waiting)),
                    _ => s.spawn(waiting),
                };
                s.after(&predecessor).fill(&mut *word.lock().await, 7);
                let token = match way {
                    0 | 1 => s.download(&*word.lock().await).token(),
                    2 => (&gpu.stream().download(&*word.lock().await)).into(),
                    _ => s.spawn(read(gpu, &word)).token(),
                };
                send.send(token).unwrap();
                Ok(())
            });
            assert_fails!(scope.await, Cycle);
        }
    });
}

#[test]
fn a_follower_with_the_only_permit_is_a_cycle_and_with_a_second_permit_is_not() {
    run(async |gpu| {
        for limit in [1, 2] {
            let word = shared(gpu, 1).await;
            let scope = gpu.scope_with(ScopeOptions::new().limit(limit), async |s| {
                let reader = s.spawn(read(gpu, &word));
                s.spawn(async {
                    tokio::time::sleep(std::time::Duration::from_millis(150)).await;
                    Ok(())
                });
                s.after(&s.spawn(async { Ok(()) }))
                    .fill(&mut *word.try_lock().unwrap(), 7);
                reader.await
            });
            match limit {
                1 => assert_fails!(scope.await, Cycle),
                _ => assert_eq!(scope.await.unwrap(), 7),
            }
        }
    });
}

#[test]
fn a_predecessor_that_waits_for_room_behind_its_own_dependants_is_a_cycle() {
    run(async |gpu| {
        let scope = gpu.scope_with(ScopeOptions::new().limit(2).ordered(), async |s| {
            let own = s.clone();
            s.spawn(async move {
                own.zeros::<u8>(1);
                own.ready().await
            });
            Ok(())
        });
        assert_fails!(scope.await, Cycle);
    });
}

#[test]
fn closures_that_await_each_other_are_a_cycle() {
    run_threaded(async |gpu| {
        let (send, receive) = oneshot::channel::<async_hip::Token>();
        let scope = gpu.scope(async |s| {
            let first = s.spawn_blocking(|| block_on(block_on(receive).unwrap()));
            let second = s.spawn_blocking(|| block_on(first));
            send.send(second.token()).unwrap();
            Ok(())
        });
        assert_fails!(scope.await, Cycle);
    });
}

#[test]
fn an_await_that_was_given_up_is_no_part_of_a_cycle() {
    run(async |gpu| {
        let (mut word, (send, receive)) = (gpu.word(1).await, oneshot::channel());
        let scope = gpu.scope(async |s| {
            let predecessor = s.spawn(async {
                let mut follower: async_hip::Token = receive.await.unwrap();
                assert!(futures::poll!(&mut follower).is_pending());
                drop(follower);
                tokio::time::sleep(std::time::Duration::from_millis(150)).await;
                Ok(())
            });
            s.after(&predecessor).fill(&mut word, 7);
            let follower = s.download(&word);
            send.send(follower.token()).unwrap();
            follower.await
        });
        assert_eq!(scope.await.unwrap(), [7]);
    });
}

#[test]
fn a_later_call_that_turns_out_to_be_behind_the_latch_too_keeps_its_order() {
    run(async |gpu| {
        let mut word = gpu.word(1).await;
        let scope = gpu.scope(async |s| {
            let (latch, (held, go)) = (s.latch(), held_back(&s));
            let first = s
                .after(&latch)
                .launch(&gpu.stir, one(), (&mut word, 2))
                .token();
            let nested = held.scope(async |inner| inner.after(first).zeros::<u8>(1).await);
            s.after(&nested).launch(&gpu.stir, one(), (&mut word, 3));
            latch.release();
            s.launch(&gpu.stir, one(), (&mut word, 4));
            drop(go);
            s.download(&word).await
        });
        assert_eq!(
            scope.await.unwrap(),
            [[2, 3, 4].into_iter().fold(1, stirred)]
        );
    });
}

#[test]
fn a_cycle_through_an_inner_scope_is_broken() {
    run(async |gpu| {
        let scope = gpu.scope(async |s| {
            let (sender, receiver) = oneshot::channel::<async_hip::Token>();
            let first = s.spawn(async {
                let second = receiver.await.unwrap();
                gpu.scope(|_| second).await
            });
            sender.send(s.spawn(first.token()).token()).unwrap();
            Ok(())
        });
        assert_fails!(scope.await, Cycle);
    });
}

#[test]
fn a_predecessor_goes_first_from_within_a_scope_that_waits_for_a_latch() {
    run(async |gpu| {
        let word = &shared(gpu, 1).await;
        let scope = gpu.scope(async |s| {
            let outer = s.scope(async |outer| {
                let latch = outer.latch();
                let nested = outer.scope(async |nested| {
                    nested.after(&latch).spawn(async { Ok(()) });
                    let reader = nested.spawn(async {
                        let seen = read(gpu, word).await;
                        latch.release();
                        seen
                    });
                    reader.await
                });
                nested.await
            });
            s.after(&outer).fill(&mut word.try_lock().unwrap(), 7);
            outer.await
        });
        assert_eq!(scope.await.unwrap(), 1);
        assert_eq!(read(gpu, word).await.unwrap(), 7);
    });
}

#[test]
fn a_held_or_released_child_overtakes_one_behind_a_nested_scopes_latch() {
    run(async |gpu| {
        for is_released in [false, true] {
            let mut word = gpu.word(1).await;
            let scope = gpu.scope(async |s| {
                let (latch, own_latch) = (s.latch(), s.latch());
                let (token, (added, is_added)) = (latch.token(), oneshot::channel());
                let early = is_released.then(|| s.after(&own_latch).download(&word));
                let nested = s.scope(async |inner| {
                    inner.after(token).spawn(async { Ok(()) });
                    Ok(added.send(()))
                });
                s.after(&nested).fill(&mut word, 7);
                is_added.await.unwrap();
                let read = early.unwrap_or_else(|| held_back(&s).0.download(&word));
                own_latch.release();
                latch.release();
                read.await
            });
            assert_eq!(scope.await.unwrap(), [1]);
        }
    });
}

#[test]
fn reads_of_a_whole_table_follow_each_of_its_held_rows() {
    const ROWS: usize = 100;
    run(async |gpu| {
        let table = &Mutex::new(gpu.stream().zeros::<u32>(ROWS).await.unwrap());
        let download = || gpu.stream().download(&table.try_lock().unwrap());
        let scope = gpu.scope(async |s| {
            let (held, go) = held_back(&s);
            let (look, signal) = oneshot::channel::<()>();
            let reader = s.spawn(async {
                drop(signal.await);
                download().await
            });
            for mut row in table.try_lock().unwrap().chunks_mut(1)? {
                held.after(&reader).fill(&mut row, 7);
            }
            let (on_streams, in_scope) = (
                [download(), download()],
                s.download(&table.try_lock().unwrap()),
            );
            drop(look);
            assert_eq!(reader.await?, [0; ROWS]);
            held.fill(&mut table.try_lock().unwrap().slice_mut(..1)?, 8);
            let last = download();
            tick().await;
            drop(go);
            for read in on_streams {
                assert_eq!(read.await?, [7; ROWS]);
            }
            assert_eq!(in_scope.await?, [7; ROWS]);
            Ok(last.await?[..2].to_vec())
        });
        assert_eq!(scope.await.unwrap(), [8, 7]);
    });
}
