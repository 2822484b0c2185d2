//! The four times of a task, and stream priorities.

use std::time::{Duration, Instant};

use async_hip::{Op, Priority, Routine, Timing, Token};

use crate::rig::{MIB, Update, one, planted, run, succeed};

const PAUSE: Duration = Duration::from_millis(20);
const NANOSECONDS: i64 = 10_000_000;

#[track_caller]
fn in_order(timing: Option<Timing>, since: Instant) -> Timing {
    let timing = timing.expect("it was timed");
    let times = [
        since,
        timing.queued,
        timing.ready,
        timing.started,
        timing.ended,
        Instant::now(),
    ];
    assert!(times.is_sorted(), "{times:?}");
    timing
}

async fn timing_of<T>(operation: Op<T>) -> Option<Timing> {
    let event = operation.event();
    operation.await.unwrap();
    event.timing()
}

#[test]
fn a_kernel_lasts_at_least_as_long_as_it_spins() {
    run(async |gpu| {
        let since = Instant::now();
        let launch = gpu
            .stream()
            .timed()
            .launch(&gpu.spin, one(), (NANOSECONDS,));
        let timing = in_order(timing_of(launch).await, since);
        assert!(timing.duration() > Duration::from_millis(1), "{timing:?}");
    });
}

#[test]
fn a_wait_on_the_device_is_not_part_of_the_duration() {
    run(async |gpu| {
        let (since, stream, mut word) = (Instant::now(), gpu.stream(), gpu.word(0).await);
        timing_of(stream.timed().fill(&mut word, 0)).await;
        let gate = gpu.gate(&stream).await;
        stream.fill(&mut word, 1).detach().unwrap();
        let launch = gpu
            .stream()
            .timed()
            .launch(&gpu.count, one(), (&mut word, 1));
        tokio::time::sleep(10 * PAUSE).await;
        assert_eq!(launch.event().timing(), None);
        let opened = Instant::now();
        gate.open().await;
        let timing = in_order(timing_of(launch).await, since);
        assert!(timing.duration() <= opened.elapsed(), "{timing:?}");
        assert!(timing.started > opened - 5 * PAUSE, "{timing:?}");
    });
}

#[test]
fn copies_of_every_route_and_closures_are_timed() {
    run(async |gpu| {
        let (since, stream) = (Instant::now(), gpu.stream().timed());
        for len in [0, 1, 4 * MIB] {
            let mut buffer = stream.zeros::<u32>(len).await.unwrap();
            in_order(timing_of(stream.zeros::<u32>(len)).await, since);
            in_order(timing_of(stream.fill(&mut buffer, 1)).await, since);
            in_order(timing_of(stream.upload(vec![1_u32; len])).await, since);
            in_order(timing_of(stream.download(&buffer)).await, since);
        }
        let slow = Routine::<Update>::new("slow").with_closure("rust", |_| {
            std::thread::sleep(PAUSE);
            Ok(())
        });
        let call = stream.call(&slow, one(), (&mut gpu.word(0).await, 0));
        assert!(in_order(timing_of(call).await, since).duration() >= PAUSE);
    });
}

#[test]
fn children_that_wait_become_ready_when_they_are_let_go() {
    run(async |gpu| {
        let (since, mut word) = (Instant::now(), gpu.word(0).await);
        let scope = gpu.scope(async |s| {
            let latch = s.latch();
            let s = s.timed().after(&latch);
            let pause = async || {
                tokio::time::sleep(PAUSE).await;
                Ok(())
            };
            let long = [
                s.spawn(pause()).token(),
                s.spawn_parallel(pause()).token(),
                s.scope(async move |inner| Ok(inner.spawn(pause()))).token(),
            ];
            let short = [
                s.spawn_blocking(|| Ok(())).token(),
                s.launch(&gpu.count, one(), (&mut word, 0)).token(),
                s.upload(vec![0_u8; MIB]).token(),
            ];
            let released = Instant::now();
            latch.release();
            Ok((long, short, released))
        });
        let (long, short, released) = scope.await.unwrap();
        for token in long.iter().chain(&short) {
            let timing = in_order(token.timing(), since);
            assert!(
                timing.queued <= released && released <= timing.ready,
                "{timing:?}"
            );
        }
        assert!(
            long.iter()
                .all(|token| token.timing().unwrap().duration() >= PAUSE)
        );
    });
}

#[test]
fn there_are_no_times_unless_they_were_asked_for_and_the_task_succeeded() {
    run(async |gpu| {
        assert_eq!(timing_of(gpu.stream().zeros::<u8>(1)).await, None);
        let mut tokens = Vec::<Token>::new();
        let scope = gpu.scope(async |s| {
            tokens.extend([s.spawn(succeed()).token(), s.zeros::<u8>(1).token()]);
            futures::future::try_join_all(tokens.clone()).await?;
            let failed = s.timed().spawn(async { planted::<()>() });
            tokens.extend([
                failed.token(),
                s.timed().after(&failed).zeros::<u8>(1).token(),
            ]);
            Ok(())
        });
        assert_fails!(scope.await, InvalidSetting, "planted");
        assert!(tokens.iter().all(|token| token.timing().is_none()));
    });
}

#[test]
fn streams_keep_their_priority_and_the_order_of_their_buffers() {
    run(async |gpu| {
        let (priorities, mut counter) = (
            [Priority::Low, Priority::Normal, Priority::High],
            gpu.word(0).await,
        );
        for (turn, priority) in (0..).zip(priorities) {
            let stream = gpu.stream_with_priority(priority).timed().batched();
            assert_eq!(stream.priority(), priority);
            stream
                .launch(&gpu.count, one(), (&mut counter, turn))
                .detach()
                .unwrap();
        }
        let scope = gpu.scope(async |s| {
            for (turn, priority) in (3..30).zip(priorities.into_iter().cycle()) {
                s.with_priority(priority)
                    .launch(&gpu.count, one(), (&mut counter, turn));
            }
            s.download(&counter).await
        });
        assert_eq!(scope.await.unwrap(), [30]);
    });
}
