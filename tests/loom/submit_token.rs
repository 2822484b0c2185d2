//! A stream's submit token has one holder, operations run in call order, and none is stranded.
//!
//! `Queue` follows the protocol of `src/runtime/submit`, with a new thread for the submitter.

use std::convert::Infallible;
use std::iter::once;
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use loom::cell::UnsafeCell;
use loom::thread::{self, JoinHandle};

use crate::backlog::Backlog;
use crate::completion::{Completion, Stage};

struct Operation {
    number: usize,
    after: Option<Arc<Completion>>,
}

struct Queue {
    /// The tail counts the calls.
    backlog: Backlog<Operation, usize>,
    /// Guarded only by the token, so loom reports a race if two threads ever hold that.
    submitted: UnsafeCell<Vec<usize>>,
    /// Not loom's lock, so it adds no order of its own.
    threads: Mutex<Vec<JoinHandle<()>>>,
}

// SAFETY: loom runs one thread at a time, and checks each use of the cell.
unsafe impl Sync for Queue {}

impl Queue {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            backlog: Backlog::new(0),
            submitted: UnsafeCell::new(Vec::new()),
            threads: Mutex::default(),
        })
    }

    fn beside(self: &Arc<Self>, act: impl FnOnce(&Arc<Self>) + 'static) {
        let queue = self.clone();
        let thread = thread::spawn(move || act(&queue));
        self.threads.lock().unwrap().push(thread);
    }

    fn call(self: &Arc<Self>, after: Option<Arc<Completion>>, may_submit: bool) {
        let Ok(token) = self
            .backlog
            .push(Operation { number: 0, after }, |operation, calls, _| {
                operation.number = std::mem::replace(calls, *calls + 1);
                Ok::<_, Infallible>(())
            });
        match token {
            Some(operation) if may_submit => self.pass_token(self.submit(operation).err()),
            Some(operation) => {
                self.backlog.put_back(once(operation));
                self.wake_by_ref();
            }
            None => {}
        }
    }

    fn drain(self: &Arc<Self>) {
        let mut batch = self.backlog.take(2);
        let mut blocked = None;
        while blocked.is_none()
            && let Some(operation) = batch.pop_front()
        {
            blocked = self.submit(operation).err();
        }
        if !batch.is_empty() {
            self.backlog.put_back(batch.into_iter());
        }
        self.pass_token(blocked);
    }

    /// Gives back an operation that must wait.
    fn submit(&self, operation: Operation) -> Result<(), Operation> {
        if (operation.after.as_ref()).is_some_and(|after| !after.has_reached(Stage::Done)) {
            return Err(operation);
        }
        // SAFETY: this thread holds the token, or loom panics first.
        let push = |submitted: *mut Vec<usize>| unsafe { (*submitted).push(operation.number) };
        self.submitted.with_mut(push);
        Ok(())
    }

    fn pass_token(self: &Arc<Self>, blocked: Option<Operation>) {
        let is_passed = match blocked {
            None => self.backlog.try_release_token(),
            Some(operation) => {
                let after = operation.after.clone().unwrap();
                self.backlog.put_back(once(operation));
                after.watch(Stage::Done, &mut None, &Waker::from(self.clone()))
            }
        };
        if !is_passed {
            self.wake_by_ref();
        }
    }
}

impl Wake for Queue {
    fn wake(self: Arc<Self>) {
        self.beside(Self::drain);
    }
}

/// Explores `scenario`, which makes `calls` calls, and checks the queue once every thread has ended.
fn check(calls: usize, scenario: fn(&Arc<Queue>)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(4);
    model.check(move || {
        let queue = Queue::new();
        scenario(&queue);
        let next_thread = || queue.threads.lock().unwrap().pop();
        while let Some(thread) = next_thread() {
            thread.join().unwrap();
        }
        // SAFETY: no other thread is left.
        let submitted = queue
            .submitted
            .with(|numbers| unsafe { (*numbers).clone() });
        assert_eq!(submitted, Vec::from_iter(0..calls));
        // The token is free again.
        let (number, after) = (calls, None);
        let Ok(token) = (queue.backlog).push(Operation { number, after }, |_, _, _| {
            Ok::<_, Infallible>(())
        });
        assert!(token.is_some());
    });
}

#[test]
fn callers_submit_in_call_order() {
    check(3, |queue| {
        queue.beside(|queue| queue.call(None, true));
        queue.call(None, true);
        queue.call(None, true);
    });
}

#[test]
fn an_operation_that_is_handed_over_keeps_its_place() {
    check(3, |queue| {
        queue.beside(|queue| queue.call(None, true));
        queue.call(None, false);
        queue.call(None, true);
    });
}

#[test]
fn the_token_passes_through_a_waker() {
    check(2, |queue| {
        let earlier = Arc::new(Completion::new(None));
        let after = Some(earlier.clone());
        queue.beside(|queue| queue.call(after, true));
        queue.call(None, true);
        earlier.finish(Ok(()));
    });
}

#[test]
fn a_blocked_batch_goes_back_in_order() {
    check(3, |queue| {
        let earlier = Arc::new(Completion::new(None));
        queue.call(Some(earlier.clone()), false);
        queue.call(None, true);
        queue.call(None, true);
        earlier.finish(Ok(()));
    });
}
