//! The newest waker fires, whatever it does, with nobody pumping anything.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use futures::poll;
use tokio::sync::oneshot;

use crate::rig::{assert_all, filled, on_new_thread, run};
use crate::support::eventually;

struct Callback(Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl Wake for Callback {
    fn wake(self: Arc<Self>) {
        let action = self.0.lock().unwrap().take();
        action.into_iter().for_each(|action| action());
    }
}

/// Leaves a waker that runs `action` with a future that is held up.
fn on_wake(future: &mut (impl Future + Unpin), action: impl FnOnce() + Send + 'static) {
    let mut poll_with = |waker: &Waker| {
        let poll = Pin::new(&mut *future).poll(&mut Context::from_waker(waker));
        assert!(poll.is_pending());
    };
    // A future that checks for itself wakes its task at once, but only for so many polls.
    for _ in 0..100 {
        poll_with(Waker::noop());
    }
    poll_with(&Arc::new(Callback(Mutex::new(Some(Box::new(action))))).into());
}

#[test]
fn a_future_polled_in_one_task_wakes_the_task_that_awaits_it() {
    run(async |gpu| {
        let stream = gpu.stream();
        let buffer = filled(&stream, 4, 7).await;
        let gate = gpu.gate(&stream).await;
        let mut download = stream.download(&buffer);
        assert!(poll!(&mut download).is_pending());
        let other_task = tokio::spawn(download);
        gate.reached().await;
        gate.open().await;
        assert_eq!(other_task.await.unwrap().unwrap(), [7; 4]);
    });
}

#[test]
fn only_the_newest_waker_of_an_op_or_an_event_fires() {
    run(async |gpu| {
        let stream = gpu.stream();
        let gate = gpu.gate(&stream).await;
        let mut op = stream.synchronize();
        let mut event = op.event();
        let fired = Arc::new(Mutex::new(Vec::new()));
        let note = |name| {
            let fired = fired.clone();
            move || fired.lock().unwrap().push(name)
        };
        on_wake(&mut op, note("old op"));
        on_wake(&mut event, note("old event"));
        on_wake(&mut op, note("new op"));
        on_wake(&mut event, note("new event"));
        gate.open().await;

        eventually("both fired", || fired.lock().unwrap().len() >= 2).await;
        fired.lock().unwrap().sort_unstable();
        assert_eq!(*fired.lock().unwrap(), ["new event", "new op"]);
    });
}

#[test]
fn a_bare_block_on_needs_no_runtime() {
    run(async |gpu| {
        let stream = gpu.stream();
        let gate = gpu.gate(&stream).await;
        let round_trip = on_new_thread(move || {
            futures::executor::block_on(async {
                let mut buffer = stream.upload(vec![1_u32; 500_000]).await?;
                stream
                    .upload_borrowed(&mut buffer, &vec![2; 500_000])
                    .await?;
                stream.download(&buffer).await
            })
        });
        let (words, ()) = tokio::join!(round_trip, async {
            gate.reached().await;
            gate.open().await;
        });
        assert!(words.unwrap() == vec![2; 500_000]);
    });
}

#[test]
fn a_waker_may_queue_work_on_its_own_stream_and_drop_a_buffer() {
    run(async |gpu| {
        let stream = gpu.stream();
        let mut buffer = filled(&stream, 4, 1).await;
        let gate = gpu.gate(&stream).await;
        let mut first = gpu.paint(&stream, &mut buffer, 2);
        let (sender, receiver) = oneshot::channel();
        let same_stream = stream.clone();
        on_wake(&mut first, move || {
            let fill = same_stream.fill(&mut buffer.slice_mut(2..).unwrap(), 3);
            fill.detach().unwrap();
            let download = same_stream.download(&buffer);
            drop(buffer);
            sender.send(download).unwrap();
        });
        gate.open().await;
        assert_eq!(receiver.await.unwrap().await.unwrap(), [2, 2, 3, 3]);
        assert_eq!(gpu.memory_usage().device.in_use, 0);
    });
}

#[test]
fn a_panicking_waker_costs_no_other_waiter_its_wake_up() {
    run(async |gpu| {
        let stream = gpu.stream();
        let mut buffer = filled(&stream, 4, 1).await;
        let admission = gpu.admission(1, 0);
        let permit = admission.try_acquire(1, 0).unwrap();
        let gate = gpu.gate(&stream).await;
        let mut op = gpu.paint(&stream.with_permit(permit), &mut buffer, 2);
        let mut next_in_line = Box::pin(admission.acquire(1, 0));
        on_wake(&mut op, || {
            panic!("a planted panic in an operation's waker")
        });
        on_wake(&mut next_in_line, || {
            panic!("a planted panic in a permit's waker")
        });
        let (sender, receiver) = oneshot::channel();
        let mut bystander = op.event();
        on_wake(&mut bystander, || sender.send(()).unwrap());
        gate.open().await;

        receiver.await.unwrap();
        op.await.unwrap();
        drop(next_in_line.await.unwrap());
        assert_all(&stream, &buffer, 2).await;
        gpu.count_to(10).await;
    });
}

#[test]
fn a_dropped_future_lets_go_of_its_waker() {
    run(async |gpu| {
        let stream = gpu.stream();
        let gate = gpu.gate(&stream).await;
        let mut op = stream.synchronize();
        let (mut event, mut failed) = (op.event(), Box::pin(gpu.failed()));
        let task = Arc::new(());
        let keeper = || {
            let task = task.clone();
            move || drop(task)
        };
        on_wake(&mut op, keeper());
        on_wake(&mut event, keeper());
        on_wake(&mut failed, keeper());
        assert_eq!(Arc::strong_count(&task), 4);
        drop((op, event, failed));
        assert_eq!(Arc::strong_count(&task), 1);
        gate.open().await;
    });
}
