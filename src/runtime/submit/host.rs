//! Begins a host step, and commits its operation when it ends.

use std::sync::Arc;
use std::task::{Wake, Waker};

use parking_lot::Mutex;
use smallvec::smallvec;

use super::commit::Encoded;
use crate::backend::RawStream;
use crate::completion::{Poller, Stage, Wakeups};
use crate::error::Error;
use crate::runtime::host_step::StepEnd;
use crate::runtime::in_flight::Fence;
use crate::runtime::operation::Operation;
use crate::runtime::{BlockingStream, Command, Hold, HostStep, HostStepKind, StreamState};

/// It holds the submit token. As a waker, it hears that the device has failed.
struct RunningStep {
    stream: Arc<StreamState>,
    kind: HostStepKind,
    /// Absent once it is committed.
    operation: Mutex<Option<Box<Operation>>>,
    /// The resources of an operation that a fault has ended early. Its thread may still use them.
    outliving: Mutex<Vec<Hold>>,
}

impl StreamState {
    /// The operation's command is a host step. No lock or guard is held.
    pub(super) fn begin_host_step(
        self: &Arc<Self>,
        mut operation: Box<Operation>,
        stream: RawStream,
    ) {
        let Command::Host { kind, start, .. } = &mut operation.command else {
            unreachable!("it is no host step");
        };
        let (kind, start) = (*kind, start.take().expect("a step begins once"));
        operation.stamp();
        self.note_in_hand(operation.queued_at);
        let is_timed = (operation.stopwatch.as_mut())
            .map(|it| it.note_start_on_host())
            .is_some();
        let completion = operation.completion.clone();
        let running = Arc::new(RunningStep {
            stream: self.clone(),
            kind,
            operation: Mutex::new(Some(operation)),
            outliving: Mutex::default(),
        });

        let (failure, mut key) = (self.engine().health().failure().clone(), None);
        if kind.ends_at_fault()
            && !failure.watch(Stage::Done, &mut key, &Waker::from(running.clone()))
        {
            return running.wake();
        }
        start(HostStep {
            completion,
            group: self.group.clone(),
            stream: BlockingStream {
                engine: self.engine().clone(),
                lease: self.in_flight.lease.clone(),
                stream,
            },
            is_timed,
            end: StepEnd::failure(Error::ThreadLost),
            on_end: Some(Box::new(move |end| {
                key.into_iter()
                    .for_each(|key| failure.unwatch(Stage::Done, key));
                let operation = running.operation.lock().take();
                if let Some(operation) = operation {
                    running.commit(operation, end);
                }
            })),
        });
    }
}

impl RunningStep {
    fn commit(&self, mut operation: Box<Operation>, mut end: StepEnd) {
        if let Some((stopwatch, measurement)) =
            operation.stopwatch.as_mut().zip(end.measurement.as_mut())
        {
            end.result = end.result.and(stopwatch.note(measurement));
        }
        operation.holds.extend(end.holds);
        let is_over = self.kind.needs_idle_stream();
        let encoded = Encoded {
            result: end.result,
            fence: match end.event {
                _ if is_over => Fence::Passed,
                Some(event) => Fence::Event(event),
                None => Fence::StreamIdle,
            },
            weight: if is_over { 0 } else { operation.weight() },
            signal: None,
            graph: None,
            trial: None,
        };
        let mut wakeups = Wakeups::default();
        self.stream
            .commit(smallvec![operation], encoded, &mut wakeups);
        self.stream.note_in_hand(None);
        self.stream.release_token();
        if is_over {
            self.stream.in_flight.poll(1);
        }
    }
}

impl Wake for RunningStep {
    fn wake(self: Arc<Self>) {
        let Some(mut operation) = self.operation.lock().take() else {
            return;
        };
        // A closure keeps its own memory, and its permits must not wait for it.
        if self.kind == HostStepKind::Foreign {
            self.outliving.lock().extend(operation.holds.drain(..));
        }
        let fault = self.stream.engine().health().check().err();
        self.commit(
            operation,
            StepEnd::failure(fault.unwrap_or(Error::ThreadLost)),
        );
    }
}
