//! These need no device and start none of the library's threads, so Miri can run them.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::thread;
use std::time::Duration;

use futures::FutureExt;
use futures::executor::block_on;
use parking_lot::Mutex;

use super::*;
use crate::error::Error;

/// A stream whose one operation finishes at the third poll.
#[derive(Default)]
struct FakeStream {
    operation: Mutex<Option<Arc<Completion>>>,
    allows_self_check: bool,
    polls: AtomicUsize,
    demanded: AtomicU64,
}

impl FakeStream {
    fn submit(self: &Arc<Self>) -> Op<u32> {
        let position = Position::new(Arc::<Self>::downgrade(self));
        position.set_number(7);
        let completion = Arc::new(Completion::new(Some(position)));
        completion.advance(Stage::Submitted, &mut Wakeups::default());
        *self.operation.lock() = Some(completion.clone());
        Op::new(Ok(completion), 42)
    }

    fn finish(&self) {
        let operation = self.operation.lock().take();
        operation.into_iter().for_each(|it| it.finish(Ok(())));
    }
}

impl Poller for FakeStream {
    fn demand(&self, number: u64) {
        self.demanded.store(number, SeqCst);
        if self.allows_self_check {
            // A slow machine makes the future give up, and wait for the reactor.
            self.finish();
        }
    }

    fn poll(&self, _: usize) {
        if self.polls.fetch_add(1, SeqCst) == 2 {
            self.finish();
        }
    }

    fn flush(&self, _: bool) {}

    fn self_check_time(&self, _: bool) -> Option<Duration> {
        self.allows_self_check.then_some(Duration::from_secs(60))
    }

    fn note_self_check(&self, _: bool) {}
}

#[derive(Default)]
struct Sink(Mutex<Vec<Error>>);

impl ErrorSink for Sink {
    fn report(&self, error: Error) {
        self.0.lock().push(error);
    }
}

#[test]
fn a_pending_future_demands_its_operation_and_is_woken_from_another_thread() {
    let stream = Arc::new(FakeStream::default());
    let mut op = stream.submit();
    assert!((&mut op).now_or_never().is_none());
    assert_eq!(stream.demanded.load(SeqCst), 7);
    thread::scope(|threads| {
        threads.spawn(|| stream.finish());
        assert_eq!(block_on(op).unwrap(), 42);
    });
    assert_eq!(stream.polls.load(SeqCst), 0);
}

#[test]
fn a_future_polls_for_itself_where_its_stream_allows_it() {
    let stream = Arc::new(FakeStream {
        allows_self_check: true,
        ..FakeStream::default()
    });
    assert_eq!(block_on(stream.submit()).unwrap(), 42);
    assert!(stream.polls.load(SeqCst) > 0);
}

#[test]
fn every_event_sees_the_failure_and_a_mapped_value_is_not_converted() {
    let (promise, op) = Promise::<u32>::new();
    let event = op.event();
    let op = op.map(|_| -> u8 { unreachable!() });
    thread::scope(|threads| {
        let waiters = [(); 2].map(|()| threads.spawn(|| block_on(event.clone())));
        promise.keep(|| Err(Error::Overlap));
        for waiter in waiters {
            assert!(matches!(waiter.join().unwrap(), Err(Error::Overlap)));
        }
    });
    assert!(matches!(block_on(op), Err(Error::Overlap)));
}

#[test]
fn an_abort_wins_only_before_the_work_begins() {
    let (promise, op) = Promise::<u32>::new();
    assert!(op.abort());
    promise.keep(|| unreachable!());
    assert!(matches!(block_on(op), Err(Error::Cancelled)));

    let (promise, op) = Promise::new();
    promise.keep(|| Ok(op.abort()));
    assert!(!block_on(op).unwrap());
}

#[test]
fn a_failure_is_reported_once_if_its_future_is_dropped_unread() {
    for is_dropped_first in [false, true] {
        let (sink, completion) = (Arc::<Sink>::default(), Arc::new(Completion::new(None)));
        let mut op = Some(Op::<()>::new(Ok(completion.clone()), ()));
        op.take_if(|_| is_dropped_first);
        completion.fail(Error::Overlap);
        completion.report_if_unread(sink.clone());
        completion.finish(Ok(()));
        drop(op);
        assert!(matches!(sink.0.lock()[..], [Error::Overlap]));
    }
}

#[test]
fn a_guarded_value_of_a_failed_operation_goes_to_its_disposer() {
    let (disposed, completion) = (Arc::new(AtomicU64::new(0)), Arc::new(Completion::new(None)));
    let seen = disposed.clone();
    let guarded = Arc::new(Guarded::new(move |value| seen.store(value, SeqCst)));
    guarded.set(5);
    completion.finish(Err(Error::Overlap));
    assert!(block_on(Op::<u64>::new(Ok(completion), Value::Guarded(guarded))).is_err());
    assert_eq!(disposed.load(SeqCst), 5);
}

#[test]
fn the_first_of_several_ends_the_wait_and_leaves_no_waker_behind() {
    let all = [(); 3].map(|()| Arc::new(Completion::new(None)));
    let first = first_done(all.to_vec());
    assert!(!first.has_reached(Stage::Done));
    all[1].finish(Err(Error::Overlap));
    assert!(first.has_passed(Stage::Done));
    assert!(all.iter().all(|it| Arc::strong_count(it) == 1) && Arc::strong_count(&first) == 1);
    assert!(first_done(all.to_vec()).has_passed(Stage::Done));
}
