//! Sends a run as one launch of a cached graph.
//!
//! On NVIDIA even a graph of one kernel is cheaper to launch than the kernel, and starts sooner.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::{Bound, RawStream};
use crate::completion::{Completion, Stage};
use crate::error::Result;
use crate::runtime::dependency::Dependency;
use crate::runtime::driver_access::Privilege;
use crate::runtime::graph_cache::BATCH_LENGTHS;
use crate::runtime::operation::{Operation, Run};
use crate::runtime::{Command, Engine, Executable, GraphUser, Launch, Miss};

/// So a stream has at most 16 batches in flight, which outlast the reactor's longest nap.
const LEAST_BATCH_WEIGHT: usize = 32;

/// Whether `operation` may go in a batch, which has no room for waits or for launches that fail.
#[inline]
pub(in crate::runtime) fn may_batch(operation: &Operation) -> bool {
    let Operation {
        command,
        completion,
        dependencies,
        stopwatch,
        ..
    } = operation;
    let is_met = |Dependency { on, need }: &Dependency| {
        (on.stream_id() == completion.stream_id() || on.has_reached(Stage::Done))
            && need.verdict(on).is_ok()
    };
    command
        .as_launch()
        .is_some_and(|launch| launch.may_batch && !launch.kernel.may_stall())
        && stopwatch.as_ref().is_none_or(|it| !it.is_demanded)
        && !completion.is_stop_requested()
        && dependencies.is_resolved()
        && dependencies.iter().all(is_met)
}

/// How many of the oldest waiting operations make a batch, if any do.
pub(in crate::runtime) fn batch_length<'a>(
    waiting: impl Iterator<Item = &'a Operation>,
) -> Option<usize> {
    let count = waiting
        .take(BATCH_LENGTHS[0])
        .take_while(|it| may_batch(it))
        .count();
    BATCH_LENGTHS.into_iter().find(|&length| length <= count)
}

/// How many entries of the driver's queue a run takes up, at most.
#[inline]
pub(in crate::runtime) fn weight(engine: &Engine, run: &Run) -> usize {
    match &run[..] {
        [operation] => operation.weight(),
        batch => {
            Executable::weight(engine.info().id.backend(), batch.len()).max(LEAST_BATCH_WEIGHT)
        }
    }
}

/// # Safety
///
/// `driver` is `engine`'s. The run is next on one of its streams, and its dependencies are met.
#[inline]
pub(super) unsafe fn acquire(
    engine: &Engine,
    driver: &Bound<'_>,
    privilege: Privilege,
    run: &Run,
) -> Result<Arc<Executable>, Miss> {
    let (first, last) = (&run[0], &run[run.len() - 1]);
    let user = GraphUser {
        driver,
        privilege,
        completion: &last.completion,
        follows: &|earlier: &Completion| first.follows(earlier),
    };
    if let Command::Replay(recording) = &first.command {
        // SAFETY: the caller's promise.
        return unsafe { recording.acquire_graph(&user) };
    }
    // A graph makes a launch that waits for another stream slower.
    if run.len() == 1 && first.follows_other_streams() {
        return Err(Miss::NotStocked);
    }
    let launches = run
        .iter()
        .filter_map(|operation| operation.command.as_launch());
    let launches: SmallVec<[&Launch; 1]> = launches.collect();
    // SAFETY: the caller's promise, and the operations keep their kernels and buffers.
    unsafe { engine.chains.acquire(&user, &launches) }
}

/// # Safety
///
/// `graph` was just acquired for the run that begins with `command`, and `stream` is the run's.
#[inline]
pub(super) unsafe fn launch(
    driver: &Bound<'_>,
    stream: RawStream,
    graph: &Executable,
    command: &Command,
) -> Result<()> {
    // SAFETY: the caller's promise. Its earlier launches have finished, or come before this one.
    unsafe { graph.launch(driver, stream) }?;
    if let Command::Replay(recording) = command {
        recording
            .kernels()
            .iter()
            .for_each(|kernel| kernel.note_run());
    }
    Ok(())
}
