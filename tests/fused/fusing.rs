//! Which tasks share a launch.

use std::sync::Arc;

use async_hip::{Op, Stream, Task};

use crate::rig::{Add, Rig, SOURCE, bind, finish, run, run_simulated, run_threaded};
use crate::support::eventually;

/// How many launches the work makes, if it is all queued before any of it leaves.
pub async fn launches_of(gpu: &Rig, stream: &Stream, work: impl FnOnce() -> Vec<Op<()>>) -> usize {
    let dam = gpu.dam(stream).await;
    let before = gpu.controls().kernel_launches();
    let work = work();
    dam.open().await;
    finish(work).await;
    gpu.controls().kernel_launches() - before
}

#[test]
fn a_lone_task_leaves_without_company_or_a_poll() {
    run_simulated(async |gpu| {
        let (queue, sum) = (gpu.task_queue(), gpu.zeros(1).await);
        let before = gpu.controls().kernel_launches();
        for done in 1..=20 {
            let task = queue.submit(&gpu.add, 1, (&sum, 1));
            eventually("the task finished", || task.is_finished()).await;
            assert_eq!(gpu.controls().kernel_launches(), before + done);
        }
        assert_eq!(gpu.read(&sum).await.unwrap(), [20]);
    });
}

#[test]
fn a_task_resolves_while_a_later_gate_is_shut() {
    run(async |gpu| {
        let ((stream, queue), mut words) = (gpu.stream_and_queue(), gpu.zeros(3).await);
        let work = gpu.stir_each(&queue, &mut words);
        let gate = gpu.gate(&stream).await;
        finish(work).await;
        assert_eq!(gpu.read(&words).await.unwrap(), [0, 1, 2]);
        gate.open().await;
    });
}

#[test]
fn waiting_tasks_become_one_launch_in_each_way_of_submitting() {
    run_simulated(async |gpu| {
        let ((stream, queue), sum) = (gpu.stream_and_queue(), gpu.zeros(1).await);
        let turns = |first| (first..first + 500).map(|turn| (1, (&*sum, turn)));
        let ones = || (0..500).map(|i| (1 + i % 20, (&*sum, 1)));
        let ways: [&dyn Fn() -> Vec<Op<()>>; 4] = [
            &|| Vec::from_iter(turns(0).map(|(n, a)| stream.submit(&gpu.count, n, a))),
            &|| vec![stream.submit_all(&gpu.count, turns(500))],
            &|| Vec::from_iter(ones().map(|(n, a)| queue.submit(&gpu.add, n, a))),
            &|| vec![queue.submit_all(&gpu.add, ones())],
        ];
        for way in ways {
            assert_eq!(launches_of(gpu, &stream, way).await, 1);
        }
        assert_eq!(gpu.read(&sum).await.unwrap(), [2000]);
    });
}

#[test]
fn kinds_side_by_side_take_a_launch_each_and_in_order_a_launch_for_each_change() {
    run_simulated(async |gpu| {
        let ((stream, queue), sum) = (gpu.stream_and_queue(), gpu.zeros(1).await);
        let twin: Task<Add> = bind(gpu, &gpu.module(SOURCE).await, "add").await;
        let kinds = || [&gpu.add, &twin].into_iter().cycle().take(40);
        let beside = || Vec::from_iter(kinds().map(|add| queue.submit(add, 1, (&sum, 1))));
        assert_eq!(launches_of(gpu, &stream, beside).await, 2);
        let in_order = || Vec::from_iter(kinds().map(|add| stream.submit(add, 1, (&sum, 1))));
        assert_eq!(launches_of(gpu, &stream, in_order).await, 40);
        assert_eq!(gpu.read(&sum).await.unwrap(), [80]);
    });
}

#[test]
fn many_kinds_from_several_modules_share_a_queue() {
    run(async |gpu| {
        let ((stream, queue), sum) = (gpu.stream_and_queue(), gpu.zeros(1).await);
        let mut kinds = Vec::<Task<Add>>::new();
        for _ in 0..3 {
            let module = gpu.module(SOURCE).await;
            for _ in 0..4 {
                // SAFETY: it stays within its slice. Its first launch is in the middle of the work.
                kinds.push(unsafe { module.task("add") }.unwrap());
            }
        }
        kinds.insert(0, gpu.add.clone());
        let dam = gpu.dam(&stream).await;
        let amounts = kinds.iter().cycle().zip(1..=400);
        let work = Vec::from_iter(amounts.map(|(add, n)| queue.submit(add, 3, (&sum, n))));
        dam.open().await;
        finish(work).await;
        assert_eq!(gpu.read(&sum).await.unwrap(), [400 * 401 / 2]);
    });
}

#[test]
fn a_queues_task_never_runs_beside_one_that_is_in_the_streams_order() {
    run_simulated(async |gpu| {
        let ((stream, queue), counter) = (gpu.stream_and_queue(), gpu.zeros(1).await);
        let work = || {
            let first = stream.submit(&gpu.count, 1, (&counter, 0));
            vec![first, queue.submit(&gpu.count, 2, (&counter, 1))]
        };
        // Their thread counts differ, so one launch could only run them side by side.
        assert_eq!(launches_of(gpu, &stream, work).await, 2);
        assert_eq!(gpu.read(&counter).await.unwrap(), [2]);
    });
}

#[test]
fn tasks_from_many_tokio_tasks_are_fused_behind_a_gate() {
    run_simulated(async |gpu| {
        let ((stream, queue), sum) = (gpu.stream_and_queue(), Arc::new(gpu.zeros(1).await));
        let gate = gpu.controls().gate(&stream).unwrap();
        let before = gpu.controls().kernel_launches();
        let submitters = Vec::from_iter((0..1000).map(|_| {
            let (queue, add, sum) = (queue.clone(), gpu.add.clone(), sum.clone());
            tokio::spawn(async move { [queue.submit(&add, 1, (&sum, 1))] })
        }));
        let mut work = Vec::new();
        for submitter in submitters {
            work.extend(submitter.await.unwrap());
        }
        gate.open();
        finish(work).await;
        let launches = gpu.controls().kernel_launches() - before;
        assert!(launches < 100, "{launches} launches");
        assert_eq!(gpu.read(&sum).await.unwrap(), [1000]);
    });
}

#[test]
fn many_tokio_tasks_that_each_await_their_own_lose_none() {
    run_threaded(async |gpu| {
        let (queue, sum) = (gpu.task_queue(), Arc::new(gpu.zeros(1).await));
        let handlers = Vec::from_iter((0..100).map(|_| {
            let (queue, add, sum) = (queue.clone(), gpu.add.clone(), sum.clone());
            tokio::spawn(async move {
                for _ in 0..50 {
                    queue.submit(&add, 1, (&sum, 1)).await.unwrap();
                }
            })
        }));
        for handler in handlers {
            handler.await.unwrap();
        }
        assert_eq!(gpu.read(&sum).await.unwrap(), [5000]);
    });
}
