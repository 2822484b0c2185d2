//! An operation's progress races with those who start and stop waiting for it.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Wake, Waker};

use loom::thread::{self, JoinHandle};

use crate::completion::{Completion, ErrorSink, Stage, Wakeups};
use crate::error::Error;

/// Counts with an atomic that loom does not see, so it adds no order of its own.
#[derive(Default)]
struct Task(AtomicUsize);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

impl Task {
    fn new() -> Arc<Self> {
        Arc::default()
    }

    fn waker(self: &Arc<Self>) -> Waker {
        self.clone().into()
    }

    /// How often it was woken. By now the completion must have let go of it.
    fn wakes(self: Arc<Self>) -> usize {
        let task = Arc::into_inner(self).expect("no waker is left behind");
        task.0.into_inner()
    }
}

fn beside<T: 'static>(
    operation: &Arc<Completion>,
    act: impl FnOnce(&Completion) -> T + 'static,
) -> JoinHandle<T> {
    let operation = operation.clone();
    thread::spawn(move || act(&operation))
}

fn pending() -> Arc<Completion> {
    Arc::new(Completion::new(None))
}

fn submit(operation: &Completion) {
    operation.advance(Stage::Submitted, &mut Wakeups::default());
}

fn submit_and_finish(operation: &Completion) {
    submit(operation);
    operation.finish(Ok(()));
}

#[test]
fn the_newest_waker_of_a_waiter_is_woken_once() {
    for stage in [None, Some(Stage::Submitted), Some(Stage::Done)] {
        loom::model(move || {
            let operation = pending();
            let device = beside(&operation, submit_and_finish);
            let mut key = None;
            let mut watch = |task: &Arc<Task>| match stage {
                None => operation.watch_as_owner(&task.waker()),
                Some(stage) => operation.watch(stage, &mut key, &task.waker()),
            };
            let (old, new) = (Task::new(), Task::new());
            let (old_waits, new_waits) = (watch(&old), watch(&new));
            assert!(new_waits || operation.has_reached(stage.unwrap_or(Stage::Done)));
            device.join().unwrap();
            assert_eq!(old.wakes(), usize::from(old_waits && !new_waits));
            assert_eq!(new.wakes(), usize::from(new_waits));
        });
    }
}

#[test]
fn submission_wakes_only_those_who_wait_for_it() {
    loom::model(|| {
        let operation = pending();
        let submitter = beside(&operation, submit);
        let (owner, early, late) = (Task::new(), Task::new(), Task::new());
        assert!(operation.watch_as_owner(&owner.waker()));
        let early_waits = operation.watch(Stage::Submitted, &mut None, &early.waker());
        assert!(operation.watch(Stage::Done, &mut None, &late.waker()));
        submitter.join().unwrap();
        assert_eq!(early.wakes(), usize::from(early_waits));
        assert_eq!([owner.0.load(Relaxed), late.0.load(Relaxed)], [0, 0]);
        operation.finish(Ok(()));
        assert_eq!([owner.wakes(), late.wakes()], [1, 1]);
    });
}

/// Work on the host is never submitted, and other work can be retired before its submitter has
/// said so.
#[test]
fn finishing_first_wakes_those_who_wait_for_submission() {
    for is_submitted_late in [false, true] {
        loom::model(move || {
            let operation = pending();
            let reactor = beside(&operation, |operation| operation.finish(Ok(())));
            let submitter = is_submitted_late.then(|| beside(&operation, submit));
            let task = Task::new();
            let waits = operation.watch(Stage::Submitted, &mut None, &task.waker());
            for thread in submitter.into_iter().chain([reactor]) {
                thread.join().unwrap();
            }
            assert_eq!(task.wakes(), usize::from(waits));
        });
    }
}

#[test]
fn a_waiter_that_leaves_takes_no_other_with_it() {
    loom::model(|| {
        let operation = pending();
        let device = beside(&operation, |operation| operation.finish(Ok(())));
        let leaver = beside(&operation, |operation| {
            let (task, mut key) = (Task::new(), None);
            if operation.watch(Stage::Done, &mut key, &task.waker()) {
                operation.unwatch(Stage::Done, key.unwrap());
            }
            task
        });
        let stayer = Task::new();
        let waits = operation.watch(Stage::Done, &mut None, &stayer.waker());
        device.join().unwrap();
        assert!(leaver.join().unwrap().wakes() <= 1);
        assert_eq!(stayer.wakes(), usize::from(waits));
    });
}

#[test]
fn every_follower_is_woken_once_and_only_by_the_end() {
    loom::model(|| {
        let operation = pending();
        let first = Task::new();
        assert!(operation.follow(first.waker()));
        submit(&operation);
        assert_eq!(first.0.load(Relaxed), 0);
        let device = beside(&operation, |operation| operation.finish(Ok(())));
        let second = Task::new();
        let waits = operation.follow(second.waker());
        device.join().unwrap();
        assert_eq!([first.wakes(), second.wakes()], [1, usize::from(waits)]);
    });
}

#[test]
fn whoever_sees_the_end_sees_the_result_and_what_was_written() {
    for result in [Ok(()), Err(Error::Fault)] {
        loom::model(move || {
            let operation = pending();
            let written = Arc::new(loom::sync::atomic::AtomicU8::new(0));
            let (target, outcome) = (written.clone(), result.clone());
            let device = beside(&operation, move |operation| {
                target.store(7, Relaxed);
                operation.finish(outcome);
            });
            if !operation.watch_as_owner(Waker::noop()) {
                assert_eq!(written.load(Relaxed), 7);
                assert_eq!(operation.result(), result);
            }
            assert!(result.is_ok() || !operation.has_passed(Stage::Submitted));
            device.join().unwrap();
        });
    }
}

#[test]
fn an_abort_succeeds_exactly_if_the_work_is_skipped() {
    loom::model(|| {
        let operation = pending();
        let submitter = beside(&operation, |operation| {
            let verdict = operation.begin();
            operation.finish(verdict.clone());
            verdict
        });
        let is_in_time = operation.abort();
        let expected = is_in_time.then_some(Error::Cancelled);
        assert_eq!(submitter.join().unwrap().err(), expected);
        assert_eq!(operation.result().err(), expected);
        assert!(!operation.abort());
    });
}

#[test]
fn committed_work_yields_only_to_its_parents_abort() {
    loom::model(|| {
        let operation = pending();
        operation.commit();
        let submitter = beside(&operation, |operation| operation.begin());
        assert!(!operation.abort());
        let is_in_time = operation.abort_even_if_committed();
        assert_eq!(submitter.join().unwrap().is_err(), is_in_time);
    });
}

impl ErrorSink for Task {
    fn report(&self, _: Error) {
        self.0.fetch_add(1, Relaxed);
    }
}

#[test]
fn a_failure_whose_future_is_dropped_meanwhile_is_reported_once() {
    loom::model(|| {
        let (operation, sink) = (pending(), Task::new());
        let given = sink.clone();
        let reactor = beside(&operation, move |operation| {
            operation.fail(Error::Fault);
            operation.report_if_unread(given);
            operation.finish(Ok(()));
        });
        operation.abandon();
        reactor.join().unwrap();
        assert_eq!(sink.wakes(), 1);
    });
}
