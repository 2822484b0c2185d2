//! Nearest-neighbour search over HTTP, on every device. docs/search_service.md is its manual.
//!
//! The matrix is read and rearranged with blocking calls, which is harmless on the main thread
//! before any request is taken.

#[path = "../shared/devices.rs"]
mod devices;
mod embeddings;
#[path = "../shared/npy.rs"]
#[expect(dead_code, reason = "this example writes no files")]
mod npy;
mod options;
mod service;
#[path = "../shared/signal.rs"]
mod signal;

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use futures::future::try_join_all;

use options::Options;
use service::{Matrix, Result, Service, server, shard};

#[tokio::main]
async fn main() -> ExitCode {
    if let Err(error) = run(Options::parse()).await {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn run(options: Options) -> Result<()> {
    let devices = devices::open(&options.devices).await?;
    for device in &devices {
        println!("Device: {}", device.info());
    }
    let listener = server::listen(options.listen)
        .map_err(|error| format!("cannot listen on {}: {error}", options.listen))?;

    let matrix = match &options.data {
        Some(path) => embeddings::read(path)?,
        None => Matrix::generate(options.rows, options.dimension, options.seed)?,
    };
    println!("{} vectors of {} floats", matrix.rows(), matrix.dimension());
    let workers = shard::load(&devices, &matrix).await?;
    let service = Service::start(&matrix, workers, &devices, options.limits()).await?;
    drop(matrix);

    let stop = signal::stop_signal()?;
    println!("Listening on http://{}", listener.local_addr()?);
    let connections = service.serve(listener, stop).await;

    let start = Instant::now();
    connections.drain(options.grace).await?;
    let grace = options.grace.saturating_sub(start.elapsed());
    try_join_all(devices.iter().map(|device| device.shutdown(grace))).await?;
    Ok(())
}
