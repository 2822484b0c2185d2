//! Fused tasks. They are not driver launches: many share one.

use std::time::Instant;

use async_hip::Op;

use crate::Result;
use crate::launches::{LAUNCHES, long_run, rate, raw_loop};
use crate::report::{Row, Samples};
use crate::rig::{BLOCK, Rig};

const THREADS: usize = BLOCK as usize;
const SUBMITTERS: u32 = 64;

pub async fn tasks(rig: &Rig) -> Result<Vec<Row>> {
    let queue = rig.gpu.task_queue();
    let submit = |amount| queue.submit(&rig.count_task, THREADS, (&rig.total, amount));
    Ok(vec![
        long_run(rig, "fused_tasks", || await_each(submit)).await?,
    ])
}

/// Each task has a slice of its own, which the library has to track.
pub async fn own_slices(rig: &Rig) -> Result<Vec<Row>> {
    const ROUNDS: u64 = 10;
    let queue = rig.gpu.task_queue();
    let mut totals = rig.stream.zeros::<u64>(LAUNCHES as usize).await?;
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        let start = Instant::now();
        let slices = totals.chunks_mut(1)?.zip(0..);
        let tasks = slices
            .map(|(mut own, amount)| queue.submit(&rig.own_task, THREADS, (&mut own, amount)));
        for task in Vec::from_iter(tasks) {
            task.await?;
        }
        samples.ours.push(rate(start));
        samples.baseline.push(raw_loop(rig));
        if round == 0 {
            samples.discard();
        }
    }
    let expected = (0..LAUNCHES).map(|amount| ROUNDS * u64::from(amount));
    if !expected.eq(rig.stream.download(&totals).await?) {
        return Err("a task did not add to its own total".into());
    }
    Ok(vec![samples.medians("fused_own_slices", "k/s")])
}

pub async fn group(rig: &Rig) -> Result<Vec<Row>> {
    let queue = rig.gpu.task_queue();
    let all = || (0..LAUNCHES).map(|amount| (THREADS, (&**rig.total, amount)));
    let submit_all = || queue.submit_all(&rig.count_task, all());
    Ok(vec![long_run(rig, "fused_group", submit_all).await?])
}

pub async fn ordered(rig: &Rig) -> Result<Vec<Row>> {
    let submit = |amount| (rig.stream).submit(&rig.count_task, THREADS, (&rig.total, amount));
    Ok(vec![
        long_run(rig, "fused_ordered", || await_each(submit)).await?,
    ])
}

/// The tasks run whether or not they are polled, so the futures are simply awaited in turn.
async fn await_each(submit: impl Fn(u32) -> Op<()>) -> async_hip::Result<()> {
    for task in Vec::from_iter((0..LAUNCHES).map(submit)) {
        task.await?;
    }
    Ok(())
}

/// Many tokio tasks share a queue, and each awaits one task before it submits the next.
pub async fn from_many(rig: &Rig) -> Result<Vec<Row>> {
    let queue = rig.gpu.task_queue();
    let submitter = |first: u32| {
        let (queue, task, total) = (queue.clone(), rig.count_task.clone(), rig.total.clone());
        tokio::spawn(async move {
            for amount in (first..LAUNCHES).step_by(SUBMITTERS as usize) {
                queue.submit(&task, THREADS, (&total, amount)).await?;
            }
            Ok(())
        })
    };
    let run = || async {
        for submitter in Vec::from_iter((0..SUBMITTERS).map(submitter)) {
            let result: async_hip::Result<()> = submitter.await.expect("it does not panic");
            result?;
        }
        Ok(())
    };
    Ok(vec![long_run(rig, "fused_from_many", run).await?])
}

/// A lone task against the library's own ordinary launch.
pub async fn round_trip(rig: &Rig) -> Result<Vec<Row>> {
    const ROUNDS: usize = 11;
    const TRIPS: usize = 2000;
    let queue = rig.gpu.task_queue();
    let micros = |start: Instant| start.elapsed().as_secs_f64() * 1e6;
    let before = rig.totals().await?[0];
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        for _ in 0..TRIPS {
            let start = Instant::now();
            queue
                .submit(&rig.count_task, THREADS, (&rig.total, 1))
                .await?;
            samples.ours.push(micros(start));
        }
        for _ in 0..TRIPS {
            let start = Instant::now();
            rig.launch(&rig.count, 1).await?;
            samples.baseline.push(micros(start));
        }
        if round == 0 {
            samples.discard();
        }
    }
    let added = rig.totals().await?[0] - before;
    if added != (2 * ROUNDS * TRIPS) as u64 {
        return Err(format!("the tasks and kernels added {added}").into());
    }
    Ok(vec![samples.medians("fused_round_trip", "us")])
}
