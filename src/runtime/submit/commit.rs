//! The commit point: the one place where operations go from queued to in flight.

use std::sync::Arc;

use smallvec::smallvec;

use crate::backend::Signal;
use crate::completion::Wakeups;
use crate::error::Result;
use crate::runtime::automatic::Trial;
use crate::runtime::in_flight::{Fence, Submission};
use crate::runtime::operation::Run;
use crate::runtime::{Executable, StreamState};

/// What has become of a run.
pub(super) struct Encoded {
    pub result: Result<()>,
    /// A run that has failed has a fence too: later operations count on it to stand for everything
    /// that came before.
    pub fence: Fence,
    pub signal: Option<Signal>,
    pub weight: usize,
    pub graph: Option<Arc<Executable>>,
    pub trial: Option<Box<Trial>>,
}

impl StreamState {
    /// For a run that has left as a graph which raises `signal` after each launch.
    pub(super) fn commit_all_but_the_last(
        self: &Arc<Self>,
        run: &mut Run,
        signal: &Signal,
        wakeups: &mut Wakeups,
    ) {
        let last = run.len() - 1;
        for (operation, level) in run.drain(..last).zip(1..) {
            let encoded = Encoded {
                result: Ok(()),
                fence: Fence::Signal(signal.level(level)),
                signal: None,
                weight: 1,
                graph: None,
                trial: None,
            };
            self.commit(smallvec![operation], encoded, wakeups);
        }
    }

    /// For the holder of the submit token. From here on, only a device fault can fail the run.
    #[inline]
    pub(super) fn commit(self: &Arc<Self>, mut run: Run, encoded: Encoded, wakeups: &mut Wakeups) {
        let (mut last_number, mut joiners) = (0, 0);
        for operation in &mut run {
            if let Err(error) = &encoded.result {
                operation.fail(error);
            }
            operation.stamp();
            last_number = operation.completion.number();
            joiners += operation.members().len().saturating_sub(1);
        }
        if joiners > 0 {
            self.backlog
                .inspect(|_, summary| summary.joiners -= joiners);
            self.engine().counters().note_joiners_submitted(joiners);
        }
        let submission = Submission {
            operations: run,
            last_number,
            fence: encoded.fence,
            signal: encoded.signal,
            weight: encoded.weight,
            _graph: encoded.graph,
            trial: encoded.trial.filter(|_| encoded.result.is_ok()),
            _stream: self.clone(),
        };
        self.in_flight.push(submission, wakeups);
    }
}
