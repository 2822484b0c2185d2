//! The cost of small launches: one at a time, and in a long run.

use std::time::Instant;

use async_hip::Stream;
use futures::future::join_all;

use crate::Result;
use crate::report::{Row, Samples};
use crate::rig::Rig;

pub const LAUNCHES: u32 = 65_536;

pub async fn round_trip(rig: &Rig) -> Result<Vec<Row>> {
    const ROUNDS: u64 = 21;
    const TRIPS: u64 = 2000;
    let micros = |start: Instant| start.elapsed().as_secs_f64() * 1e6;
    let before = rig.totals().await?;
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        for _ in 0..TRIPS {
            let start = Instant::now();
            rig.launch(&rig.count, 1).await?;
            samples.ours.push(micros(start));
        }
        let raw = rig.raw.enter();
        for _ in 0..TRIPS {
            let start = Instant::now();
            raw.launch(rig.raw.count, 1);
            raw.synchronize();
            samples.baseline.push(micros(start));
        }
        if round == 0 {
            samples.discard();
        }
    }
    rig.check_added(before, ROUNDS * TRIPS).await?;
    Ok(vec![
        samples.medians("round_trip", "us"),
        samples.percentiles("round_trip_p99", "us", 99),
    ])
}

pub async fn ordered(rig: &Rig) -> Result<Vec<Row>> {
    let row = long_run(rig, "ordered_launches", || launch_all(rig, &rig.stream)).await?;
    Ok(vec![row])
}

pub async fn batched(rig: &Rig) -> Result<Vec<Row>> {
    let stream = rig.stream.batched();
    let row = long_run(rig, "batched_launches", || launch_all(rig, &stream)).await?;
    Ok(vec![row])
}

async fn launch_all(rig: &Rig, stream: &Stream) -> async_hip::Result<()> {
    let results = join_all((0..LAUNCHES).map(|i| rig.launch_on(stream, &rig.count, i))).await;
    results.into_iter().collect()
}

/// In thousands a second.
pub fn rate(start: Instant) -> f64 {
    f64::from(LAUNCHES) / start.elapsed().as_secs_f64() / 1e3
}

/// The rate of launches that add up `0..LAUNCHES`, with one synchronize.
pub fn raw_loop(rig: &Rig) -> f64 {
    let raw = rig.raw.enter();
    let start = Instant::now();
    (0..LAUNCHES).for_each(|i| raw.launch(rig.raw.count, i));
    raw.synchronize();
    rate(start)
}

/// Times `ours`, which adds up `0..LAUNCHES` in the rig's total, against the raw launch loop.
pub async fn long_run<F>(rig: &Rig, case: &'static str, ours: impl Fn() -> F) -> Result<Row>
where
    F: Future<Output = async_hip::Result<()>>,
{
    const ROUNDS: u64 = 10;
    let before = rig.totals().await?;
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        let start = Instant::now();
        ours().await?;
        samples.ours.push(rate(start));
        samples.baseline.push(raw_loop(rig));
        if round == 0 {
            samples.discard();
        }
    }
    let each_round: u64 = (0..u64::from(LAUNCHES)).sum();
    rig.check_added(before, ROUNDS * each_round).await?;
    Ok(samples.medians(case, "k/s"))
}
