//! The commit point: a submitted operation can be found, reaches the reactor, and is done once.
//!
//! `Stream` uses the library's queue and inbox as `src/runtime/in_flight/queue.rs` does. A
//! submission that the reactor never hears of shows as a deadlock.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Wake, Waker};

use loom::thread;

use crate::completion::{Completion, Stage, Wakeups};
use crate::fifo::{Entry, Fifo};
use crate::inbox::Inbox;

struct Submission {
    last_number: u64,
    operations: Vec<Arc<Completion>>,
}

impl Entry for Submission {
    fn last_number(&self) -> u64 {
        self.last_number
    }

    fn mark_submitted(&self, wakeups: &mut Wakeups) {
        (self.operations.iter()).for_each(|each| each.advance(Stage::Submitted, wakeups));
    }
}

struct Stream {
    fifo: Fifo<Submission>,
    inbox: Inbox<()>,
    /// By number, from 1.
    operations: Vec<Arc<Completion>>,
}

impl Stream {
    fn new(operations: usize) -> Arc<Self> {
        let new = |_| Arc::new(Completion::new(None));
        Arc::new(Self {
            fifo: Fifo::new(),
            inbox: Inbox::new(),
            operations: (0..operations).map(new).collect(),
        })
    }

    fn commit(&self, first: usize, last: usize) {
        let submission = Submission {
            last_number: last as u64,
            operations: self.operations[first - 1..last].to_vec(),
        };
        let mut wakeups = Wakeups::default();
        if self.fifo.commit(submission, &mut wakeups) {
            self.inbox.post((), false);
        }
    }

    /// Every fence has passed already.
    fn poll(&self) {
        let (count, mut finished) = (self.fifo.inspect(|fifo| fifo.entries.len()), Vec::new());
        self.fifo.remove_oldest(count, &mut finished);
        for operation in finished.iter().flat_map(|it| &it.operations) {
            assert!(operation.has_reached(Stage::Submitted) && !operation.has_reached(Stage::Done));
            operation.finish(Ok(()));
        }
    }

    fn run_reactor_until_all_are_done(&self) {
        while !self.operations.iter().all(|it| it.has_reached(Stage::Done)) {
            let mut registrations = Vec::new();
            assert!(self.inbox.collect(None, &mut registrations));
            assert_eq!(registrations.len(), 1, "it is registered once at a time");
            self.poll();
            while !self.fifo.deregister_if_empty() {
                self.poll();
            }
        }
    }
}

fn beside(stream: &Arc<Stream>, act: impl FnOnce(&Stream) + 'static) -> thread::JoinHandle<()> {
    let stream = stream.clone();
    thread::spawn(move || act(&stream))
}

#[test]
fn a_commit_is_never_lost_to_a_reactor_that_is_deregistering() {
    loom::model(|| {
        let stream = Stream::new(3);
        beside(&stream, |stream| {
            stream.commit(1, 1);
            stream.commit(2, 3);
        });
        stream.run_reactor_until_all_are_done();
    });
}

#[test]
fn whoever_sees_an_operation_submitted_finds_its_own_submission() {
    loom::model(|| {
        let stream = Stream::new(4);
        beside(&stream, |stream| {
            stream.commit(1, 1);
            stream.commit(2, 4);
        });
        if stream.operations[1].has_reached(Stage::Submitted) {
            assert_eq!(stream.fifo.find(2, |it| it.last_number), Some(4));
        }
    });
}

#[test]
fn a_retired_operation_is_never_given_a_later_fence() {
    loom::model(|| {
        let stream = Stream::new(2);
        stream.commit(1, 1);
        beside(&stream, |stream| {
            stream.poll();
            stream.commit(2, 2);
        });
        assert_ne!(stream.fifo.find(1, |it| it.last_number), Some(2));
    });
}

/// Looks its operation up when it is woken, as a stream that has waited for the submission does.
struct Dependant(Arc<Stream>, AtomicUsize);

impl Wake for Dependant {
    fn wake(self: Arc<Self>) {
        assert!(self.0.fifo.find(1, |_| ()).is_some());
        self.1.fetch_add(1, Relaxed);
    }
}

#[test]
fn a_dependant_is_woken_once_and_outside_the_lock() {
    loom::model(|| {
        let stream = Stream::new(2);
        let committer = beside(&stream, |stream| stream.commit(1, 2));
        let dependant = Arc::new(Dependant(stream.clone(), AtomicUsize::new(0)));
        let waker = Waker::from(dependant.clone());
        if !stream.operations[0].watch(Stage::Submitted, &mut None, &waker) {
            waker.wake();
        }
        committer.join().unwrap();
        assert_eq!(dependant.1.load(Relaxed), 1);
    });
}
