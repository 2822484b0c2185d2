//! The cost of small launches: one at a time, and in a long run.

use std::time::Instant;

use async_hip::Stream;
use futures::future::join_all;

use crate::Result;
use crate::report::{Row, Samples};
use crate::rig::Rig;

pub const LAUNCHES: u32 = 65_536;
/// Round trips in a round.
pub const TRIPS: u32 = 1000;

pub async fn round_trip(rig: &Rig) -> Result<Vec<Row>> {
    const ROUNDS: usize = 12;
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        for _ in 0..TRIPS {
            let start = Instant::now();
            rig.launch(&rig.stream).await?;
            samples.ours.push(micros(start));
        }
        samples.baseline.extend(raw_round_trips(rig));
        if round == 0 {
            samples.discard();
        }
    }
    Ok(vec![
        samples.medians("round_trip", "us"),
        samples.percentiles("round_trip_p99", "us", 99),
    ])
}

/// The time of each launch and synchronize of a round.
pub fn raw_round_trips(rig: &Rig) -> Vec<f64> {
    let raw = rig.raw.enter();
    let trip = |_| {
        let start = Instant::now();
        raw.launch(&rig.raw.count, rig.raw_sequence.next());
        raw.synchronize();
        micros(start)
    };
    (0..TRIPS).map(trip).collect()
}

pub async fn ordered(rig: &Rig) -> Result<Vec<Row>> {
    long_runs(rig, "ordered_launches", &rig.stream).await
}

pub async fn batched(rig: &Rig) -> Result<Vec<Row>> {
    long_runs(rig, "batched_launches", &rig.stream.batched()).await
}

async fn long_runs(rig: &Rig, case: &'static str, stream: &Stream) -> Result<Vec<Row>> {
    const ROUNDS: usize = 4;
    let mut samples = Samples::default();
    for round in 0..ROUNDS {
        let start = Instant::now();
        let results = join_all((0..LAUNCHES).map(|_| rig.launch(stream))).await;
        results.into_iter().collect::<async_hip::Result<()>>()?;
        if round > 0 {
            samples.ours.push(rate(start));
            samples.baseline.push(raw_loop(rig));
        }
    }
    Ok(vec![samples.medians(case, "k/s")])
}

/// The rate of a loop of launches with one synchronize. The rig has warmed its kernels up.
pub fn raw_loop(rig: &Rig) -> f64 {
    let raw = rig.raw.enter();
    let start = Instant::now();
    (0..LAUNCHES).for_each(|_| raw.launch(&rig.raw.count, rig.raw_sequence.next()));
    raw.synchronize();
    rate(start)
}

/// Of a long run, in thousands a second.
pub fn rate(start: Instant) -> f64 {
    f64::from(LAUNCHES) / start.elapsed().as_secs_f64() / 1e3
}

pub fn micros(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e6
}
