//! Consecutive tasks that use just the same memory share a launch, and keep their own fates.

use futures::future::join_all;
use futures::poll;

use crate::rig::{finish, run, stirred};

#[test]
fn aborts_spare_the_earlier_tasks_and_their_events() {
    run(async |gpu| {
        for first in [0, 1, 20] {
            let ((stream, queue), sum) = (gpu.stream_and_queue(), gpu.zeros(1).await);
            let dam = gpu.dam(&stream).await;
            let add = |amount| queue.submit(&gpu.add, 1, (&sum, amount));
            let mut tasks = Vec::from_iter((0..30).map(add));
            let early = Vec::from_iter(tasks.iter().map(|task| task.event()));
            assert!(tasks[25].abort() && tasks[first].abort());
            tasks.push(add(30));
            let late = Vec::from_iter(tasks.iter().map(|task| task.event()));
            let other = gpu.stream();
            let waits = Vec::from_iter(late.iter().map(|event| other.wait_for(event)));
            dam.open().await;

            let (early, late) = (join_all(early).await, join_all(late).await);
            for results in [join_all(tasks).await, early, late, join_all(waits).await] {
                for (index, result) in results.into_iter().enumerate() {
                    match index {
                        _ if index < first => result.unwrap(),
                        _ if index == first || index == 25 => assert_fails!(result, Cancelled),
                        _ => assert_fails!(result, Poisoned, "`add`"),
                    }
                }
            }
            assert_fails!(gpu.read(&sum).await, Poisoned, "`add`");
        }
    });
}

#[test]
fn just_the_tasks_before_an_aborted_one_run() {
    run(async |gpu| {
        let (stream, mut word) = (gpu.stream(), gpu.zeros(1).await);
        let address = word.as_device_ptr();
        let dam = gpu.dam(&stream).await;
        let stir = |salt| stream.submit(&gpu.stir, 1, (&mut word, salt));
        let tasks = Vec::from_iter((0..20).map(stir));
        assert!(tasks[9].abort());
        dam.open().await;
        join_all(tasks).await;

        // Poison hides the word from everything that declares it.
        let peek = gpu.module.untyped_kernel("peek").unwrap();
        let mut seen = gpu.zeros(1).await;
        let arguments = async_hip::Arguments::new()
            .value(address)
            .pointer_mut(&mut seen);
        // SAFETY: one thread reads one word, which lives until the launch has been awaited.
        let launch =
            unsafe { stream.launch_untyped(&peek, async_hip::Shape::new(1, 1), &arguments) };
        launch.await.unwrap();
        assert_eq!(gpu.read(&seen).await.unwrap(), [(0..9).fold(0, stirred)]);
    });
}

#[test]
fn a_reader_on_another_stream_sees_only_the_tasks_before_it() {
    run(async |gpu| {
        let ((stream, queue), sum) = (gpu.stream_and_queue(), gpu.zeros(1).await);
        let (dam, reader) = (gpu.dam(&stream).await, gpu.stream());
        let add_ten = || Vec::from_iter((0..10).map(|_| queue.submit(&gpu.add, 1, (&sum, 1))));
        let (before, read, after) = (add_ten(), reader.download(&sum), add_ten());
        dam.open().await;
        assert_eq!(read.await.unwrap(), [10]);
        finish(before.into_iter().chain(after)).await;
        assert_eq!(gpu.read(&sum).await.unwrap(), [20]);
    });
}

#[test]
fn each_is_woken_in_its_own_tokio_task_whichever_others_are_dropped() {
    run(async |gpu| {
        let ((stream, queue), sum) = (gpu.stream_and_queue(), gpu.zeros(1).await);
        let (dam, mut waiters) = (gpu.dam(&stream).await, Vec::new());
        for index in 0..30 {
            let mut task = queue.submit(&gpu.add, 1, (&sum, 1));
            assert!(poll!(&mut task).is_pending());
            if index % 3 != 0 {
                waiters.push(tokio::spawn(task));
            }
        }
        tokio::task::yield_now().await;
        dam.open().await;
        for waiter in waiters {
            waiter.await.unwrap().unwrap();
        }
        assert_eq!(gpu.read(&sum).await.unwrap(), [30]);
    });
}
