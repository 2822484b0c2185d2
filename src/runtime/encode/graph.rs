//! Sends a run as one launch of a cached graph.
//!
//! On NVIDIA even a graph of one kernel is cheaper to launch than the kernel, and starts sooner.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::{Bound, RawStream, Signal, Step, is_small_transfer};
use crate::completion::{Completion, Stage};
use crate::error::Result;
use crate::runtime::automatic::{KnownRun, RunKey};
use crate::runtime::dependency::Dependency;
use crate::runtime::driver_access::Privilege;
use crate::runtime::graph_cache::{BATCH_LENGTHS, Chain, Link};
use crate::runtime::operation::{Operation, Run};
use crate::runtime::{Command, Engine, Executable, GraphUser, Miss};

/// So a stream has at most 16 batches in flight, which outlast the reactor's longest nap.
const LEAST_BATCH_WEIGHT: usize = 32;

/// Whether the user lets `operation` go in a batch, and it can.
#[inline]
pub(in crate::runtime) fn may_batch(operation: &Operation) -> bool {
    is_batched(operation) && may_chain(operation)
}

#[inline]
fn is_batched(operation: &Operation) -> bool {
    (operation.command.as_launch()).is_some_and(|launch| launch.may_batch)
}

/// Whether `operation` can be part of an automatic run.
#[inline]
pub(in crate::runtime) fn may_group(operation: &Operation) -> bool {
    let is_one_node = match &operation.command {
        Command::Launch(launch) => !launch.may_batch,
        Command::Copy { route, .. } => match (route.from.engine(), route.into.engine()) {
            (Some(from), Some(into)) => {
                Arc::ptr_eq(from, into) && is_small_transfer(route.bytes, false)
            }
            _ => is_small_transfer(route.bytes, true),
        },
        Command::Fill(fill) => {
            let mut steps = fill.steps();
            steps.next().is_some_and(|step| step.is_small()) && steps.next().is_none()
        }
        _ => false,
    };
    is_one_node && may_chain(operation)
}

/// A chain has no room for waits, or for operations that fail.
#[inline]
fn may_chain(operation: &Operation) -> bool {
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
    !command.may_stall()
        && stopwatch.as_ref().is_none_or(|it| !it.is_demanded)
        && !completion.is_stop_requested()
        && dependencies.is_resolved()
        && dependencies.iter().all(is_met)
}

/// The nodes of operations that [may be grouped](may_group) or batched.
#[inline]
pub(in crate::runtime) fn links<'a>(
    run: impl IntoIterator<Item = &'a Box<Operation>>,
) -> SmallVec<[Link<'a>; 1]> {
    let link = |command: &'a Command| match command {
        Command::Launch(launch) => Link::of(launch),
        Command::Copy { route, .. } => Link::plain(Step::Copy(route.raw())),
        Command::Fill(fill) => Link::plain(fill.steps().next().expect("it is not empty")),
        _ => unreachable!("it has no node"),
    };
    run.into_iter().map(|it| link(&it.command)).collect()
}

/// What is the same each time that those operations come.
pub(in crate::runtime) fn run_key<'a>(run: impl Iterator<Item = &'a Box<Operation>>) -> RunKey {
    let word = |command: &Command| match command {
        Command::Launch(launch) => Arc::as_ptr(&launch.kernel).addr(),
        // No kernel has so low an address.
        other => other.describe().kind as usize,
    };
    run.map(|it| word(&it.command)).collect()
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
        chain => {
            let least = match is_batched(&chain[0]) {
                true => LEAST_BATCH_WEIGHT,
                false => {
                    chain.len() / 2
                        + chain
                            .iter()
                            .map(|it| it.command.weight() - 1)
                            .sum::<usize>()
                }
            };
            Executable::weight(engine.info().id.backend(), chain.len()).max(least)
        }
    }
}

/// # Safety
///
/// `driver` is `engine`'s. The run is next on one of its streams, and its dependencies are met.
#[inline]
pub(super) unsafe fn acquire<'a>(
    engine: &'a Engine,
    driver: &Bound<'_>,
    privilege: Privilege,
    (run, known): (&Run, Option<&KnownRun>),
) -> Result<(Arc<Executable>, Option<&'a Signal>), Miss> {
    let (first, last) = (&run[0], &run[run.len() - 1]);
    let user = GraphUser {
        driver,
        // An automatic graph is never built on demand.
        privilege: known.map_or(privilege, |_| privilege.min(Privilege::Submitter)),
        completion: &last.completion,
        follows: &|earlier: &Completion| first.follows(earlier),
    };
    if let Command::Replay(recording) = &first.command {
        // SAFETY: the caller's promise.
        return unsafe { recording.acquire_graph(&user) }.map(|graph| (graph, None));
    }
    // A graph makes a launch that waits for another stream slower.
    if run.len() == 1 && first.follows_other_streams() {
        return Err(Miss::NotStocked);
    }
    let links = links(run);
    // SAFETY: the caller's promise, and the operations keep their kernels and buffers. A known run's
    // graphs have nodes of the same kinds.
    let graph = unsafe {
        match known {
            Some(known) => known.graphs.acquire(&user, &Chain::of_run(&links)),
            None if run.len() > 1 && !is_batched(first) => {
                let (graph, signal) = engine.chains.acquire_signalling(&user, &links)?;
                return Ok((graph, Some(signal)));
            }
            None => engine.chains.acquire(&user, &links),
        }
    };
    Ok((graph?, None))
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
