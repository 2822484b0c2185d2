//! Submits a run that has no graph of its own.
//!
//! An event costs about as much as a launch, and a launch twice as much as a graph's node. So even
//! here operations share a fence, or a graph that is given their kernels, if they are known to be short.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::run::{Outcome, Stop, Waiting};
use crate::completion::Wakeups;
use crate::error::Result;
use crate::runtime::automatic::{LONGEST_SHARED_FENCE, Place, Trial};
use crate::runtime::encode::{Encoder, Obstacle};
use crate::runtime::graph_cache::STOCK_CHAIN_LENGTH;
use crate::runtime::operation::Operation;
use crate::runtime::{KernelCode, StreamState};

/// The longest that a copy or a fill in a run takes.
const SMALL_TRANSFER: Duration = Duration::from_micros(100);

impl StreamState {
    /// Submits the first `length` of `waiting`, or as many as it can. `trial` times them.
    pub(super) fn submit_miss(
        self: &Arc<Self>,
        (waiting, length): (&mut Waiting, usize),
        encoder: &Result<Encoder<'_>>,
        mut trial: Box<Trial>,
        wakeups: &mut Wakeups,
    ) -> Stop {
        if let Ok(it) = encoder {
            // SAFETY: the encoder is this device's.
            unsafe { trial.begin(&it.engine.reactor, (&it.driver, it.stream)) };
        }
        let mut trial = Some(trial);
        // What an obstacle leaves over is no run of its own.
        (waiting.range_mut(..length)).for_each(|operation| operation.place = Place::default());
        let (mut left, mut may_chain) = (length, self.engine().chains.has_stock());
        while left > 0 {
            let count = count_sharing_a_fence(waiting, left);
            let is_launch = |it: &Box<Operation>| it.command.as_launch().is_some();
            let is_chain = may_chain
                && count >= STOCK_CHAIN_LENGTH
                && waiting.range(..STOCK_CHAIN_LENGTH).all(is_launch);
            let (runs, each) = if is_chain {
                (1, STOCK_CHAIN_LENGTH)
            } else {
                (count, 1)
            };
            for index in 1..runs {
                waiting[index - 1].fencing.is_deferred = true;
                waiting[index].fencing.covers_previous = true;
            }
            for _ in 0..runs {
                let mut ending = trial.take_if(|_| left == each);
                match self.submit_front((waiting, each), encoder, &mut ending, wakeups) {
                    (Ok(Outcome::Committed), _) => left -= each,
                    (Err(Obstacle::Unbatchable), _) => {
                        (may_chain, trial) = (false, trial.or(ending))
                    }
                    stop => return stop,
                }
            }
        }
        (Ok(Outcome::Committed), 0)
    }
}

/// How many of the first `most` operations may share a fence.
fn count_sharing_a_fence(waiting: &Waiting, most: usize) -> usize {
    let mut time = Duration::ZERO;
    let fits = |operation: &&Box<Operation>| {
        let launch = operation.command.as_launch();
        time += launch.map_or(SMALL_TRANSFER, |launch| launch.kernel.time_bound.get());
        time < LONGEST_SHARED_FENCE
    };
    1 + waiting.range(1..most).take_while(fits).count()
}

/// Whether the kernels of the first `length` operations are known to be short enough for a chain.
pub(super) fn has_close_bounds(waiting: &Waiting, length: usize) -> bool {
    let most = LONGEST_SHARED_FENCE / STOCK_CHAIN_LENGTH as u32;
    let mut launches = waiting
        .range(..length)
        .flat_map(|it| it.command.as_launch());
    launches.all(|launch| launch.kernel.time_bound.get() <= most)
}

/// The kernels of the first `length` operations, each once.
pub(super) fn kernels_of(waiting: &Waiting, length: usize) -> Vec<Weak<KernelCode>> {
    let launches = waiting
        .range(..length)
        .flat_map(|it| it.command.as_launch());
    let mut kernels = Vec::from_iter(launches.map(|launch| &launch.kernel));
    kernels.sort_unstable_by_key(|kernel| Arc::as_ptr(kernel));
    kernels.dedup_by_key(|kernel| Arc::as_ptr(kernel));
    kernels.into_iter().map(Arc::downgrade).collect()
}
