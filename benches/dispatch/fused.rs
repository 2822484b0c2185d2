//! Fused tasks, which write a slice each. They are not driver launches: many share one.

use std::time::Instant;

use async_hip::{Buffer, Op, TaskQueue};

use crate::Result;
use crate::launches::{LAUNCHES, TRIPS, micros, rate, raw_loop, raw_round_trips};
use crate::report::{Row, Samples};
use crate::rig::{Adding, Rig};
use crate::sequence::BLOCK;

const THREADS: usize = BLOCK as usize;
const SUBMITTERS: u32 = 64;
/// The first is a warm-up.
const ROUNDS: u32 = 6;

#[derive(Clone, Copy)]
enum Submission {
    Queue,
    Bulk,
    Stream,
}

pub async fn tasks(rig: &Rig) -> Result<Vec<Row>> {
    from_one(rig, "fused_tasks", Submission::Queue).await
}

pub async fn group(rig: &Rig) -> Result<Vec<Row>> {
    from_one(rig, "fused_group", Submission::Bulk).await
}

pub async fn ordered(rig: &Rig) -> Result<Vec<Row>> {
    from_one(rig, "fused_ordered", Submission::Stream).await
}

async fn from_one(rig: &Rig, case: &'static str, submission: Submission) -> Result<Vec<Row>> {
    let (queue, stream, add) = (rig.gpu.task_queue(), &rig.stream, &rig.add);
    let mut sums = stream.zeros::<u64>(LAUNCHES as usize).await?;
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        let start = Instant::now();
        let tasks = sums.chunks_mut(1)?.zip(round..);
        let futures: Vec<Op<()>> = match submission {
            Submission::Queue => tasks
                .map(|(mut own, amount)| queue.submit(add, THREADS, (&mut own, amount)))
                .collect(),
            Submission::Bulk => vec![queue.submit_all(add, tasks.map(|task| (THREADS, task)))],
            Submission::Stream => tasks
                .map(|(mut own, amount)| stream.submit(add, THREADS, (&mut own, amount)))
                .collect(),
        };
        // The tasks run whether or not they are polled, so their futures are simply awaited in turn.
        for future in futures {
            future.await?;
        }
        end_round(rig, &mut samples, round, start);
    }
    check(rig, &sums).await?;
    Ok(vec![samples.medians(case, "k/s")])
}

/// Many tokio tasks share a queue, and each awaits one task before it submits the next.
pub async fn from_many(rig: &Rig) -> Result<Vec<Row>> {
    let queue = rig.gpu.task_queue();
    let mut buffers = Vec::new();
    for _ in 0..SUBMITTERS {
        buffers.push(rig.stream.zeros((LAUNCHES / SUBMITTERS) as usize).await?);
    }
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        let start = Instant::now();
        let spawn = |sums| tokio::spawn(one_by_one(queue.clone(), rig.add.clone(), sums, round));
        for submitter in Vec::from_iter(buffers.drain(..).map(spawn)) {
            buffers.push(submitter.await??);
        }
        end_round(rig, &mut samples, round, start);
    }
    for sums in &buffers {
        check(rig, sums).await?;
    }
    Ok(vec![samples.medians("fused_from_many", "k/s")])
}

async fn one_by_one(
    queue: TaskQueue,
    add: Adding,
    mut sums: Buffer<u64>,
    round: u32,
) -> Result<Buffer<u64>> {
    for (mut own, amount) in sums.chunks_mut(1)?.zip(round..) {
        queue.submit(&add, THREADS, (&mut own, amount)).await?;
    }
    Ok(sums)
}

/// A lone task, against a raw launch and synchronize.
pub async fn round_trip(rig: &Rig) -> Result<Vec<Row>> {
    let queue = rig.gpu.task_queue();
    let mut sums = rig.stream.zeros::<u64>(TRIPS as usize).await?;
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        for (mut own, amount) in sums.chunks_mut(1)?.zip(round..) {
            let start = Instant::now();
            queue.submit(&rig.add, THREADS, (&mut own, amount)).await?;
            samples.ours.push(micros(start));
        }
        samples.baseline.extend(raw_round_trips(rig));
        if round == 0 {
            samples.discard();
        }
    }
    check(rig, &sums).await?;
    Ok(vec![samples.medians("fused_round_trip", "us")])
}

/// The raw loop takes longer than all of our rounds should, so it runs once, in their middle.
fn end_round(rig: &Rig, samples: &mut Samples, round: u32, start: Instant) {
    if round > 0 {
        samples.ours.push(rate(start));
    }
    if round == ROUNDS / 2 {
        samples.baseline.push(raw_loop(rig));
    }
}

/// In each round, an element's task has added the round's number and the element's index.
async fn check(rig: &Rig, sums: &Buffer<u64>) -> Result<()> {
    let found = rig.stream.download(sums).await?;
    let expected = |index: u64| {
        (0..u64::from(ROUNDS))
            .map(|round| round + index)
            .sum::<u64>()
    };
    if !(0..sums.len() as u64).map(expected).eq(found) {
        return Err("a task did not add to its own slice".into());
    }
    Ok(())
}
