//! Sentence embeddings from all-MiniLM-L6-v2, as a command and as a service. docs/embed.md is its
//! manual.

mod checkpoint;
mod embedder;
mod model;
#[path = "../shared/npy.rs"]
#[expect(dead_code, reason = "this example reads no arrays")]
mod npy;
mod openai;
mod options;
#[path = "../shared/server.rs"]
mod server;
mod service;
#[path = "../shared/signal.rs"]
mod signal;
mod text_file;
mod tokenizer;

use std::process::ExitCode;

use async_hip::Device;
use clap::Parser;
use tokio::runtime::Builder;

use options::Options;

type Result<T, E = model::Error> = std::result::Result<T, E>;

/// Parsing a large request takes many times its size in memory, so only a few are parsed at once.
const BLOCKING_THREADS: usize = 8;

fn main() -> ExitCode {
    if let Err(error) = run_on_tokio(Options::parse()) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run_on_tokio(options: Options) -> Result<()> {
    let runtime = Builder::new_multi_thread()
        .max_blocking_threads(BLOCKING_THREADS)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(run(options));
    // After Ctrl-C, a blocking task may still be waiting for a pipe.
    runtime.shutdown_background();
    outcome
}

async fn run(options: Options) -> Result<()> {
    let device = match &options.device {
        Some(name) => Device::open(name).await?,
        None => Device::best().await?,
    };
    println!("Device: {}", device.info());
    match (&options.file, &options.output, options.listen) {
        (Some(file), Some(output), _) => {
            text_file::embed(&device, options.model, file, output).await
        }
        (_, _, Some(address)) => {
            service::run(&device, options.model, address, options.max_requests.get()).await
        }
        _ => unreachable!("clap requires a file and an output, or an address"),
    }
}
