//! The cost of small launches: one at a time, and in a long run.

use std::time::Instant;

use async_hip::Stream;
use futures::future::join_all;

use crate::Result;
use crate::report::{Row, Samples};
use crate::rig::Rig;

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
    long_run(rig, &rig.stream, "ordered_launches").await
}

pub async fn batched(rig: &Rig) -> Result<Vec<Row>> {
    long_run(rig, &rig.stream.batched(), "batched_launches").await
}

async fn long_run(rig: &Rig, stream: &Stream, case: &'static str) -> Result<Vec<Row>> {
    const ROUNDS: u64 = 16;
    const LAUNCHES: u32 = 65_536;
    let rate = |start: Instant| f64::from(LAUNCHES) / start.elapsed().as_secs_f64() / 1e3;
    let before = rig.totals().await?;
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        let start = Instant::now();
        let results = join_all((0..LAUNCHES).map(|i| rig.launch_on(stream, &rig.count, i))).await;
        results.into_iter().collect::<async_hip::Result<()>>()?;
        samples.ours.push(rate(start));

        let raw = rig.raw.enter();
        let start = Instant::now();
        (0..LAUNCHES).for_each(|i| raw.launch(rig.raw.count, i));
        raw.synchronize();
        samples.baseline.push(rate(start));
        if round == 0 {
            samples.discard();
        }
    }
    let each_round: u64 = (0..u64::from(LAUNCHES)).sum();
    rig.check_added(before, ROUNDS * each_round).await?;
    Ok(vec![samples.medians(case, "k/s")])
}
