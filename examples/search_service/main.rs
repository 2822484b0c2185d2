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

use std::io;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use futures::future::try_join_all;
use tokio::signal::unix::{SignalKind, signal};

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

    let stop = stop_signal()?;
    println!("Listening on http://{}", listener.local_addr()?);
    let connections = server::serve(listener, service, stop).await;

    let start = Instant::now();
    connections.drain(options.grace).await?;
    let grace = options.grace.saturating_sub(start.elapsed());
    try_join_all(devices.iter().map(|device| device.shutdown(grace))).await?;
    Ok(())
}

/// Resolves on SIGTERM or Ctrl-C, which no longer end the process once this has been called.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
