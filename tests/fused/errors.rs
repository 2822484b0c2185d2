//! A task that is refused, aborted or poisoned leaves its neighbours alone.

use async_hip::{Device, Task};

use crate::rig::{Add, Gather, Stir, finish, run, stirred};
use crate::support;

#[test]
fn a_refused_task_leaves_its_neighbours_alone() {
    run(async |gpu| {
        let gather: Task<Gather> = gpu.task("gather").await;
        let checked = gpu.add.clone().with_check(|_, (_, amount)| match amount {
            13 => Err("unlucky".into()),
            _ => Ok(()),
        });
        let elsewhere = support::simulated(Device::builder()).await;
        let foreign = elsewhere.stream().zeros::<u32>(1).await.unwrap();
        let ((stream, queue), sum) = (gpu.stream_and_queue(), gpu.zeros(1).await);

        let dam = gpu.dam(&stream).await;
        let first = queue.submit(&checked, 1, (&sum, 1));
        assert_fails!(
            queue.submit(&checked, 1, (&sum, 13)).await,
            CheckFailed,
            "unlucky"
        );
        assert_fails!(
            queue.submit(&checked, usize::MAX, (&sum, 1)).await,
            LaunchShape,
            "limit"
        );
        assert_fails!(queue.submit(&checked, 1, (&foreign, 1)).await, WrongDevice);
        assert_fails!(queue.submit(&gather, 1, (&sum, &sum)).await, Overlap);
        let all = [4, 13, 4].map(|amount| (1, (&*sum, amount)));
        assert_fails!(queue.submit_all(&checked, all).await, CheckFailed);
        let all = [(1, (&*sum, 4)), (1, (&*foreign, 4))];
        assert_fails!(queue.submit_all(&checked, all).await, WrongDevice);
        let wrong = elsewhere.task_queue();
        assert_fails!(wrong.submit(&checked, 1, (&sum, 4)).await, WrongDevice);
        assert_fails!(
            wrong.submit_all(&checked, [(1, (&*sum, 4))]).await,
            WrongDevice
        );
        let last = queue.submit(&checked, 1, (&sum, 2));
        dam.open().await;
        finish([first, last]).await;
        assert_eq!(gpu.read(&sum).await.unwrap(), [3]);
    });
}

#[test]
fn a_wrong_name_or_signature_is_not_bound() {
    run(async |gpu| {
        // SAFETY: nothing is submitted.
        unsafe {
            assert_fails!(
                gpu.module.task::<Stir>("stir_kernel"),
                UnknownTask,
                "`Module::kernel`"
            );
            assert_fails!(gpu.module.task::<Add>("blend"), Signature);
            assert_fails!(
                gpu.module.kernel::<Stir>("stir"),
                UnknownKernel,
                "`Module::task`"
            );
        }
    });
}

#[test]
fn an_abort_among_several_kinds_withdraws_that_task_only() {
    run(async |gpu| {
        let (stream, queue) = gpu.stream_and_queue();
        let choices: [fn(usize) -> bool; 4] = [|i| i == 0, |i| i % 3 == 1, |i| i != 39, |_| true];
        for is_aborted in choices {
            let mut words = gpu.zeros(40).await;
            let (dam, mut work) = (gpu.dam(&stream).await, Vec::new());
            for (mut word, i) in words.chunks_mut(1).unwrap().zip(0..) {
                work.push(match i % 2 {
                    0 => queue.submit(&gpu.stir, 1 + i as usize, (&mut word, i + 1)),
                    _ => queue.submit(&gpu.add, 1, (&word, i + 1)),
                });
                assert!(!is_aborted(i as usize) || work[i as usize].abort());
            }
            dam.open().await;
            for (i, task) in work.into_iter().enumerate() {
                let read = gpu.read(&words.slice(i..=i).unwrap()).await;
                if is_aborted(i) {
                    assert_fails!(task.await, Cancelled);
                    assert_fails!(read, Poisoned);
                } else {
                    assert!(!task.abort());
                    task.await.unwrap();
                    assert_eq!(read.unwrap(), [i as u32 + 1]);
                }
            }
        }
    });
}

#[test]
fn an_abort_in_order_poisons_only_what_follows_from_it() {
    run(async |gpu| {
        for aborted in [0, 7, 29] {
            let (stream, mut hit, mut spared) =
                (gpu.stream(), gpu.zeros(1).await, gpu.zeros(1).await);
            let (dam, mut hits, mut others) = (gpu.dam(&stream).await, Vec::new(), Vec::new());
            for salt in 0..30 {
                hits.push(stream.submit(&gpu.stir, 1, (&mut hit, salt)));
                others.push(stream.submit(&gpu.stir, 1, (&mut spared, salt)));
            }
            assert!(hits[aborted].abort());
            dam.open().await;
            let mut hits = hits.into_iter();
            finish(hits.by_ref().take(aborted)).await;
            assert_fails!(hits.next().unwrap().await, Cancelled);
            for task in hits {
                assert_fails!(task.await, Poisoned);
            }
            finish(others).await;
            assert_eq!(gpu.read(&spared).await.unwrap(), [(0..30).fold(0, stirred)]);
            stream.fill(&mut hit, 1).await.unwrap();
            stream.submit(&gpu.stir, 1, (&mut hit, 1)).await.unwrap();
            assert_eq!(gpu.read(&hit).await.unwrap(), [32]);
        }
    });
}

#[test]
fn poison_from_another_stream_fails_only_the_task_that_reads_it() {
    run(async |gpu| {
        let (slow, queue, mut words) = (gpu.stream(), gpu.task_queue(), gpu.zeros(20).await);
        let dam = gpu.dam(&slow).await;
        slow.fill(&mut words, 0).detach().unwrap();
        assert!(slow.fill(&mut words.slice_mut(9..10).unwrap(), 1).abort());
        let mut work = gpu.stir_each(&queue, &mut words);
        dam.open().await;
        assert_fails!(work.remove(9).await, Poisoned);
        finish(work).await;
        let rest = gpu.read(&words.slice(10..).unwrap()).await;
        assert_eq!(rest.unwrap(), Vec::from_iter(10..20));
    });
}

#[test]
fn a_group_is_aborted_as_a_whole() {
    run(async |gpu| {
        let ((stream, queue), mut words) = (gpu.stream_and_queue(), gpu.zeros(3).await);
        let dam = gpu.dam(&stream).await;
        let mut parts = Vec::from_iter(words.chunks_mut(1).unwrap().step_by(2));
        let group = queue.submit_all(&gpu.stir, parts.iter_mut().map(|w| (1, (&mut **w, 1))));
        assert!(group.abort());
        dam.open().await;
        assert_fails!(group.await, Cancelled);
        assert_fails!(gpu.read(&words.slice(..1).unwrap()).await, Poisoned);
        assert_eq!(gpu.read(&words.slice(1..2).unwrap()).await.unwrap(), [0]);
        assert_fails!(gpu.read(&words.slice(2..).unwrap()).await, Poisoned);
    });
}
