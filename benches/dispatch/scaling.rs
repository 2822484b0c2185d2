//! The cost of a launch as streams and pending operations multiply.
//!
//! Each size's baseline is the size before it, which is a tenth as large.

use std::time::Instant;

use async_hip::{Op, Stream};
use futures::future::join_all;

use crate::Result;
use crate::report::{Row, median};
use crate::rig::{Gate, Rig};

const STREAMS: [(&str, usize); 4] = [
    ("scaling_streams_1", 1),
    ("scaling_streams_10", 10),
    ("scaling_streams_100", 100),
    ("scaling_streams_1000", 1000),
];

/// With the number of rounds, of which the longest two can afford only one.
const PENDING: [(&str, usize, usize); 4] = [
    ("scaling_pending_1000", 1000, 9),
    ("scaling_pending_10000", 10_000, 5),
    ("scaling_pending_100000", 100_000, 1),
    ("scaling_pending_1000000", 1_000_000, 1),
];

/// One task deals its launches out to the streams in turn.
pub async fn streams(rig: &Rig) -> Result<Vec<Row>> {
    const LAUNCHES: usize = 10_000;
    // A stream makes events as it needs them, which goes on for several rounds.
    const WARM_UP_ROUNDS: usize = 5;
    const ROUNDS: usize = 5;
    let mut rows = Vec::new();
    for (case, count) in STREAMS {
        let streams = Vec::from_iter((0..count).map(|_| rig.gpu.stream()));
        let launch = |i: usize| rig.launch(&streams[i % count]);
        let launch_all = || Ok(Vec::from_iter((0..LAUNCHES).map(launch)));
        median_cost(rig, WARM_UP_ROUNDS, launch_all).await?;
        add_row(&mut rows, case, median_cost(rig, ROUNDS, launch_all).await?);
    }
    Ok(rows)
}

pub async fn pending(rig: &Rig) -> Result<Vec<Row>> {
    let stream = rig.gpu.stream();
    cost(rig, || launch_behind_gate(rig, &stream, 1000)).await?;
    let mut rows = Vec::new();
    for (case, count, rounds) in PENDING {
        let launch_all = || launch_behind_gate(rig, &stream, count);
        add_row(&mut rows, case, median_cost(rig, rounds, launch_all).await?);
    }
    Ok(rows)
}

/// All the launches are pending at once.
fn launch_behind_gate(rig: &Rig, stream: &Stream, count: usize) -> Result<Vec<Op<()>>> {
    let gate = Gate::shut(stream)?;
    let launches = Vec::from_iter((0..count).map(|_| rig.launch(stream)));
    if launches[0].is_finished() {
        return Err("a launch got past the gate".into());
    }
    drop(gate);
    Ok(launches)
}

async fn median_cost(
    rig: &Rig,
    rounds: usize,
    launch_all: impl Fn() -> Result<Vec<Op<()>>> + Sync,
) -> Result<f64> {
    let mut costs = Vec::new();
    for _ in 0..rounds {
        costs.push(cost(rig, &launch_all).await?);
    }
    Ok(median(&costs))
}

/// Microseconds for each launch, from the first call to the last result.
async fn cost(rig: &Rig, launch_all: impl FnOnce() -> Result<Vec<Op<()>>>) -> Result<f64> {
    let start = Instant::now();
    let launches = launch_all()?;
    let results = join_all(launches).await;
    let micros = start.elapsed().as_secs_f64() * 1e6;

    let count = results.len();
    results.into_iter().collect::<async_hip::Result<()>>()?;
    rig.check().await?;
    Ok(micros / count as f64)
}

fn add_row(rows: &mut Vec<Row>, case: &'static str, ours: f64) {
    rows.push(Row {
        case,
        unit: "us",
        ours,
        baseline: rows.last().map(|smaller| smaller.ours),
    });
}
