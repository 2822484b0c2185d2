//! Measures how fast small pieces of work start, from kernels and from the host.

mod modes;

use std::error::Error;
use std::process::ExitCode;
use std::time::Instant;

use async_hip::Device;
use clap::{Parser, value_parser};

use modes::{MODES, Mode, Runner};

/// Starts subtasks in many ways, and prints how fast each is and how many really ran.
#[derive(Parser)]
#[command(name = "kernels_per_second")]
struct Options {
    /// The subtasks of each mode. The recursive one makes as many as its shape gives.
    #[arg(long, value_name = "N", default_value_t = 65_536, value_parser = value_parser!(u32).range(1..))]
    tasks: u32,
    /// The device, such as hip:0, cuda:1 or cpu.
    #[arg(long, default_value = "best")]
    device: String,
}

#[tokio::main]
async fn main() -> ExitCode {
    // In a spawned task, as a service's handlers are.
    match tokio::spawn(run(Options::parse())).await {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => eprintln!("error: {error}"),
        Err(_panic) => {}
    }
    ExitCode::FAILURE
}

async fn run(Options { tasks, device }: Options) -> Result<(), Box<dyn Error + Send + Sync>> {
    let gpu = Device::open(device).await?;
    println!("Device: {}", gpu.info());
    let mut runner = Runner::new(gpu, tasks).await?;

    println!("Dispatch is the host's part alone: where kernels spawn, it queues one parent.");
    println!(
        "{:<40}{:>12}{:>15}{:>12}{:>15}{:>10}",
        "mode", "dispatch, s", "per second", "complete, s", "per second", "subtasks"
    );
    for (name, mode) in MODES {
        // Tables of tasks need memory of their full size. Launches need none, and take long.
        let warm_up = match mode {
            Mode::LaunchEach | Mode::LaunchGroup => tasks.min(256),
            _ => tasks,
        };
        runner.run(mode, warm_up).await?;
        runner.take_count().await?;

        let start = Instant::now();
        let dispatched = runner.run(mode, tasks).await?;
        let times = [dispatched - start, start.elapsed()];
        let (ran, expected) = (runner.take_count().await?, mode.subtasks(tasks));

        print!("{name:<40}");
        for seconds in times.map(|time| time.as_secs_f64()) {
            print!("{seconds:>12.6}{:>15.0}", ran as f64 / seconds);
        }
        println!("{ran:>10}");
        if ran != expected {
            return Err(format!("{name}: {ran} subtasks ran, not {expected}").into());
        }
    }
    println!("All counts are correct.");
    Ok(())
}
