//! Permits, timing and the backlog's limit apply to tasks as to launches.

use async_hip::Device;

use crate::fusing::launches_of;
use crate::rig::{finish, run, run_simulated, run_with, stirred, tick};

#[test]
fn each_tasks_permit_is_held_until_it_has_run() {
    run(async |gpu| {
        let ((stream, queue), sum) = (gpu.stream_and_queue(), gpu.zeros(1).await);
        let (admission, dam) = (gpu.admission(30, 0), gpu.dam(&stream).await);
        for _ in 0..30 {
            let admitted = queue.with_permit(admission.try_acquire(1, 0).unwrap());
            admitted.submit(&gpu.add, 1, (&sum, 1)).detach().unwrap();
        }
        tick().await;
        assert_eq!(admission.available_operations(), 0);
        dam.open().await;
        drop(admission.acquire(30, 0).await.unwrap());
        assert_eq!(gpu.read(&sum).await.unwrap(), [30]);
    });
}

#[test]
fn timed_tasks_and_groups_have_timings() {
    run(async |gpu| {
        let (queue, sum) = (gpu.stream().timed().task_queue(), gpu.zeros(1).await);
        let one = queue.submit(&gpu.add, 1, (&sum, 1));
        let many = queue.submit_all(&gpu.add, [(1, (&*sum, 1)); 100]);
        let events = [one.event(), many.event()];
        finish([one, many]).await;
        for timing in events.map(|event| event.timing().unwrap()) {
            assert!(timing.started <= timing.ended);
        }
        assert_eq!(gpu.read(&sum).await.unwrap(), [101]);
    });
}

#[test]
fn timed_tasks_are_launched_alone() {
    run_simulated(async |gpu| {
        let (stream, mut words) = (gpu.stream(), gpu.zeros(10).await);
        let work = || gpu.stir_each(&stream.timed().task_queue(), &mut words);
        assert_eq!(launches_of(gpu, &stream, work).await, 10);
    });
}

#[test]
fn the_backlogs_limit_counts_tasks() {
    for limit in [4, 10, 100, 3000] {
        run_with(Device::builder().backlog_limit(limit), async |gpu| {
            let ((stream, queue), sum) = (gpu.stream_and_queue(), gpu.zeros(1).await);
            let dam = gpu.dam(&stream).await;
            let submit = || queue.submit(&gpu.add, 1, (&sum, 1)).detach();
            let taken = (0..2 * limit).take_while(|_| submit().is_ok()).count();
            assert!(
                (limit / 2..=limit * 3 / 2).contains(&taken),
                "{taken} of {limit}"
            );
            assert_fails!(submit(), Overloaded, "backlog_limit");
            let mut ready = Box::pin(queue.ready());
            assert!(futures::poll!(&mut ready).is_pending());
            dam.open().await;
            ready.await.unwrap();
            assert_eq!(gpu.read(&sum).await.unwrap(), [taken as u32]);
        });
    }
}

#[test]
fn a_producer_that_awaits_ready_is_never_refused() {
    for limit in [2, 3, 5, 64] {
        run_with(Device::builder().backlog_limit(limit), async |gpu| {
            let ((stream, queue), sum) = (gpu.stream_and_queue(), gpu.zeros(1).await);
            for turn in 0..1000 {
                queue.ready().await.unwrap();
                let task = match turn % 7 {
                    0 => stream.submit(&gpu.add, 9, (&sum, 1)),
                    _ => queue.submit(&gpu.add, 1, (&sum, 1)),
                };
                task.detach().unwrap();
            }
            assert_eq!(gpu.read(&sum).await.unwrap(), [1000]);
        });
    }
}

#[test]
fn a_group_may_need_more_launches_than_a_stream_has_room_for() {
    run(async |gpu| {
        let (stream, counter) = (gpu.stream(), gpu.zeros(1).await);
        let gate = gpu.gate(&stream).await;
        let turns = (0..2000).map(|turn| (1 + turn as usize % 2, (&*counter, turn)));
        let group = stream.submit_all(&gpu.count, turns);
        tick().await;
        assert_eq!(gpu.read(&gpu.zeros(1).await).await.unwrap(), [0]);
        gate.open().await;
        group.await.unwrap();
        assert_eq!(gpu.read(&counter).await.unwrap(), [2000]);
    });
}

#[test]
fn a_flood_behind_a_gate_blocks_nothing_and_keeps_its_order() {
    const TASKS: u32 = 30_000;
    run(async |gpu| {
        let (stream, other) = (gpu.stream().batched(), gpu.stream());
        let (mut word, mut model) = (gpu.zeros(1).await, 0);
        let (gate, mut work, mut reads) = (gpu.gate(&stream).await, Vec::new(), Vec::new());
        for salt in 0..TASKS {
            work.push(match salt % 5000 {
                ..40 => stream.launch(&gpu.stir_kernel, 1, (&mut word, salt)),
                _ => stream.submit(&gpu.stir, 1, (&mut word, salt)),
            });
            model = stirred(model, salt);
            if salt % 3001 == 0 {
                reads.push((other.download(&word), model));
            }
        }
        gate.open().await;
        finish(work).await;
        for (read, expected) in reads {
            assert_eq!(read.await.unwrap(), [expected]);
        }
        assert_eq!(gpu.read(&word).await.unwrap(), [model]);
    });
}
