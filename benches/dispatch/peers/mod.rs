//! The library against the other ways to await a launch under tokio.
//!
//! cuda-async reads its settings once in a process. So each contender, the library too, has a
//! child process to itself, where it runs the same workloads. They take turns, round by round.

#[cfg(feature = "cuda-async")]
pub mod chains;
mod child;
mod contenders;
mod contest;
mod launchers;
#[cfg(feature = "cuda-async")]
pub mod pipeline;
mod workloads;

use crate::Result;
use crate::report::Row;
use crate::rig::Rig;
pub use child::serve;
use contenders::Way;
pub use contest::Contest;
use contest::{Results, Standing};
use workloads::{Figures, Workload};

/// The least share of the operations that any task may get, as a part of the greatest.
pub const FAIR_SHARE: f64 = 0.5;

pub async fn round_trip(rig: &Rig) -> Result<Vec<Row>> {
    let results = run(rig, Workload::RoundTrip, 7).await?;
    let micros = |figures: &Figures| figures.speed;
    let best = best_peer(&results, |figures| -figures.speed);
    Ok(results.rows("round_trip_best_peer", "us", best, micros))
}

pub async fn ordered(rig: &Rig) -> Result<Vec<Row>> {
    let results = run(rig, Workload::Ordered, 3).await?;
    let rate = |figures: &Figures| figures.speed;
    let best = best_peer(&results, rate);
    Ok(results.rows("ordered_launches_best_peer", "k/s", best, rate))
}

pub async fn many_tasks(rig: &Rig) -> Result<Vec<Row>> {
    let results = run(rig, Workload::ManyTasks, 3).await?;
    let baseline = fastest_fair_setting(&results);
    let mut rows = results.rows("many_tasks", "k/s", baseline, |figures| figures.speed);
    rows.extend(results.rows("many_tasks_cpu", "us", baseline, |figures| figures.cpu));
    rows.extend(
        results.rows("many_tasks_fairness", "share", baseline, |figures| {
            figures.fairness
        }),
    );
    Ok(rows)
}

async fn run(rig: &Rig, workload: Workload, rounds: usize) -> Result<Results> {
    let contest = rig.contest.get_or_try_init(|| Contest::start(rig)).await?;
    contest.run(workload, rounds).await
}

fn cuda_async_settings(results: &Results) -> impl Iterator<Item = &Standing> {
    let peers = results.peers.iter();
    peers.filter(|peer| matches!(peer.contender.way, Way::CudaAsync { .. }))
}

fn highest<'a>(
    peers: impl Iterator<Item = &'a Standing>,
    merit: impl Fn(&Figures) -> f64,
) -> Option<&'a Standing> {
    peers.max_by(|a, b| merit(&a.medians).total_cmp(&merit(&b.medians)))
}

/// None without cuda-async, since the best of the others is too easy to beat.
fn best_peer(results: &Results, merit: impl Fn(&Figures) -> f64) -> Option<&Standing> {
    cuda_async_settings(results).next()?;
    highest(results.peers.iter(), merit)
}

fn fastest_fair_setting(results: &Results) -> Option<&Standing> {
    let fair = cuda_async_settings(results).filter(|peer| peer.medians.fairness >= FAIR_SHARE);
    highest(fair, |figures| figures.speed).or_else(|| {
        let fairest = highest(cuda_async_settings(results), |figures| figures.fairness)?;
        eprintln!("No setting of cuda-async was fair, so the baseline is the fairest.");
        Some(fairest)
    })
}
