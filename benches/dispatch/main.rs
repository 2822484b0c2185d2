//! The library against the raw driver and its peers. docs/performance.md gives the method.
//!
//! `cargo bench --bench dispatch [-- [--json] [CASE...]]`
//!
//! The crate in benches/peers builds this same program with cuda-async among the peers.

mod copies;
mod counters;
mod fused;
mod graphs;
mod launches;
mod long_waits;
mod mixed;
mod model;
mod new_streams;
mod peers;
mod pipeline;
mod raw;
#[path = "../report/mod.rs"]
mod report;
mod rig;
mod scaling;
mod sequence;
mod service;
mod slices;
mod spawning;
mod stalls;
mod stencil;
mod targets;

use std::process::ExitCode;
use std::time::Instant;

use async_hip::{Backend, Device};
use clap::Parser;
use futures::future::BoxFuture;

use pipeline::Variation;
use report::Row;
use rig::Rig;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Measure = for<'a> fn(&'a Rig) -> BoxFuture<'a, Result<Vec<Row>>>;

/// Each measurement, under the prefix that its cases share.
const MEASUREMENTS: &[(&str, Measure)] = &[
    ("round_trip", |rig| Box::pin(launches::round_trip(rig))),
    ("ordered_launches", |rig| Box::pin(launches::ordered(rig))),
    ("batched_launches", |rig| Box::pin(launches::batched(rig))),
    ("pipeline", |rig| {
        Box::pin(pipeline::measure(rig, "pipeline", Variation::None))
    }),
    ("pipeline_shapes", |rig| {
        Box::pin(pipeline::measure(
            rig,
            "pipeline_shapes",
            Variation::GridSize,
        ))
    }),
    ("pipeline_random", |rig| {
        Box::pin(pipeline::measure(
            rig,
            "pipeline_random",
            Variation::KernelOrder,
        ))
    }),
    ("model_request", |rig| Box::pin(model::request(rig))),
    ("model_many", |rig| Box::pin(model::many(rig))),
    ("model_lengths", |rig| Box::pin(model::lengths(rig))),
    ("model_recorded", |rig| Box::pin(model::recorded(rig))),
    ("dependent_launches", |rig| Box::pin(stencil::measure(rig))),
    ("graph_replay", |rig| Box::pin(graphs::replay(rig))),
    ("fused_tasks", |rig| Box::pin(fused::tasks(rig))),
    ("fused_group", |rig| Box::pin(fused::group(rig))),
    ("fused_ordered", |rig| Box::pin(fused::ordered(rig))),
    ("fused_from_many", |rig| Box::pin(fused::from_many(rig))),
    ("fused_round_trip", |rig| Box::pin(fused::round_trip(rig))),
    ("long_wait", |rig| Box::pin(long_waits::measure(rig))),
    ("pinned_copy", |rig| Box::pin(copies::pinned(rig))),
    ("pageable_upload", |rig| Box::pin(copies::upload(rig))),
    ("pageable_download", |rig| Box::pin(copies::download(rig))),
    ("worker_stall", |rig| Box::pin(stalls::measure(rig))),
    ("mixed_load", |rig| Box::pin(mixed::measure(rig))),
    ("new_streams", |rig| Box::pin(new_streams::measure(rig))),
    ("scaling_streams", |rig| Box::pin(scaling::streams(rig))),
    ("scaling_pending", |rig| Box::pin(scaling::pending(rig))),
    ("slices", |rig| Box::pin(slices::measure(rig))),
    ("service", |rig| Box::pin(service::measure(rig))),
    #[cfg(feature = "cuda-async")]
    ("pipeline_cuda_async", |rig| {
        Box::pin(peers::pipeline::measure(rig))
    }),
    #[cfg(feature = "cuda-async")]
    ("model_cuda_async", |rig| {
        Box::pin(model::cuda_async::measure(rig))
    }),
    // Late, since their baseline changes a limit of the context that the cases above share.
    ("spawn_flat", |rig| Box::pin(spawning::flat(rig))),
    ("spawn_loop", |rig| Box::pin(spawning::looping(rig))),
    ("spawn_recursive", |rig| Box::pin(spawning::recursive(rig))),
    // Last, since they bring further processes onto the GPU.
    ("round_trip_best_peer", |rig| {
        Box::pin(peers::round_trip(rig))
    }),
    ("ordered_launches_best_peer", |rig| {
        Box::pin(peers::ordered(rig))
    }),
    ("many_tasks", |rig| Box::pin(peers::many_tasks(rig))),
];

#[derive(Parser)]
struct Options {
    /// Print one JSON object for each case instead of a table.
    #[arg(long)]
    json: bool,
    /// The cases to run. By default, all.
    cases: Vec<String>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
    /// Be the child process of one contender.
    #[arg(long, hide = true)]
    contender: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = match options.contender {
        true => Ok(peers::serve().await),
        // In a spawned task, as a service's handlers are.
        false => tokio::spawn(run(options)).await,
    };
    match outcome {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            eprintln!("dispatch: {error}");
            ExitCode::FAILURE
        }
        Err(_panic) => ExitCode::FAILURE,
    }
}

async fn run(options: Options) -> Result<()> {
    let matches = |case: &str, prefix: &str| case.starts_with(prefix) || prefix.starts_with(case);
    for case in &options.cases {
        if !MEASUREMENTS.iter().any(|(prefix, _)| matches(case, prefix)) {
            let known = Vec::from_iter(MEASUREMENTS.iter().map(|(prefix, _)| *prefix)).join(", ");
            return Err(format!("no case is called `{case}`; there are {known}").into());
        }
    }
    let is_wanted = |prefix: &str| {
        options.cases.is_empty() || options.cases.iter().any(|case| matches(case, prefix))
    };
    let wanted = Vec::from_iter(MEASUREMENTS.iter().filter(|(prefix, _)| is_wanted(prefix)));

    let start = Instant::now();
    let gpu = Device::best().await?;
    if gpu.id().backend() == Backend::Cpu {
        return Err("this needs a GPU, since the CPU has no raw driver to compare with".into());
    }
    // The compilers run side by side, before anything is timed.
    let spawns = wanted.iter().any(|(prefix, _)| prefix.starts_with("spawn"));
    let build_spawners = async {
        if spawns {
            spawning::programs(&gpu).await?;
        }
        Ok(())
    };
    let (rig, ()) = tokio::try_join!(Rig::new(gpu.clone()), build_spawners)?;
    print_elapsed("start-up", start);

    let device = &rig.gpu.info().name;
    if !options.json {
        report::print_heading(rig.gpu.info());
    }
    for (prefix, measure) in wanted {
        let case_start = Instant::now();
        let checked = async {
            let rows = measure(&rig).await?;
            rig.check().await.map(|()| rows)
        };
        for row in checked
            .await
            .map_err(|error| format!("{prefix}: {error}"))?
        {
            if options.json {
                row.print_json(device);
            } else {
                row.print();
            }
        }
        print_elapsed(prefix, case_start);
    }
    print_elapsed("the run", start);
    Ok(())
}

fn print_elapsed(what: &str, start: Instant) {
    eprintln!("({what} took {:.1?})", start.elapsed());
}
