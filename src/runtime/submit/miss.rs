//! Submits a run that has no graph of its own. Each of its operations has its own fence.

use std::sync::Arc;

use super::run::{Outcome, Stop, Waiting};
use crate::completion::Wakeups;
use crate::error::Result;
use crate::runtime::StreamState;
use crate::runtime::automatic::{Place, Trial};
use crate::runtime::encode::{Encoder, Obstacle};
use crate::runtime::graph_cache::SIGNALLING_LENGTH;

impl StreamState {
    /// Submits the first `length` of `waiting`, or as many as it can. `trial` times them.
    pub(super) fn submit_miss(
        self: &Arc<Self>,
        (waiting, length): (&mut Waiting, usize),
        encoder: &Result<Encoder<'_>>,
        mut trial: Option<Box<Trial>>,
        wakeups: &mut Wakeups,
    ) -> Stop {
        if let (Some(trial), Ok(it)) = (&mut trial, encoder) {
            // SAFETY: the encoder is this device's.
            unsafe { trial.begin(&it.engine.reactor, (&it.driver, it.stream)) };
        }
        // What an obstacle leaves over is no run of its own.
        (waiting.range_mut(..length)).for_each(|operation| operation.place = Place::default());
        let (mut left, mut may_chain) = (length, self.engine().chains.has_stock());
        while left > 0 {
            let is_chain = may_chain && left >= SIGNALLING_LENGTH && begins_with_a_chain(waiting);
            let count = if is_chain { SIGNALLING_LENGTH } else { 1 };
            let mut ending = trial.take_if(|_| left == count);
            match self.submit_front((waiting, count), encoder, &mut ending, wakeups) {
                (Ok(Outcome::Committed), _) => left -= count,
                (Err(Obstacle::Unbatchable), _) => (may_chain, trial) = (false, trial.or(ending)),
                stop => return stop,
            }
        }
        (Ok(Outcome::Committed), 0)
    }
}

/// Kernels of unknown length must each have their own time in spans and timelines.
fn begins_with_a_chain(waiting: &Waiting) -> bool {
    let mut first = waiting.range(..SIGNALLING_LENGTH);
    first.all(|it| it.command.as_launch().is_some() && it.stopwatch.is_none())
}
