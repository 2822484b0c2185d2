//! Changes a module's global variable between two launches.

use std::error::Error;
use std::process::ExitCode;

use async_hip::{Device, Out};
use clap::Parser;

const SOURCE: &str = include_str!("../kernels/global_symbol.hip");
const LEN: usize = 16;

/// Scales a buffer by a device variable, changes the variable, and scales it again.
#[derive(Parser)]
#[command(name = "global_symbol")]
struct Options {
    /// The device, such as hip:0, cuda:1 or cpu.
    #[arg(default_value = "best")]
    device: String,
}

#[tokio::main]
async fn main() -> ExitCode {
    if let Err(error) = run(Options::parse()).await {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn run(options: Options) -> Result<(), Box<dyn Error>> {
    let gpu = Device::open(options.device).await?;
    println!("Device: {}", gpu.info());

    let module = gpu.compile(SOURCE).await?;
    // SAFETY: the kernel touches only its slice, within bounds for any shape, and `multiplier`.
    let scale = unsafe { module.kernel::<(Out<[f32]>,)>("scale")? };

    let stream = gpu.stream();
    let mut data = stream.upload(multiples_of(1.0)).await?;
    print_and_check(&stream.download(&data).await?, 1.0)?;

    stream.launch(&scale, LEN, (&mut data,)).await?;
    print_and_check(&stream.download(&data).await?, 4.0)?;

    let mut multiplier = module.global::<i32>("multiplier")?;
    println!(
        "Setting multiplier ({} bytes) to 10",
        multiplier.size_in_bytes()
    );
    stream.upload_into(&mut multiplier, [10]).await?;

    stream.launch(&scale, LEN, (&mut data,)).await?;
    print_and_check(&stream.download(&data).await?, 40.0)
}

fn multiples_of(step: f32) -> Vec<f32> {
    (1..=LEN).map(|i| i as f32 * step).collect()
}

fn print_and_check(row: &[f32], step: f32) -> Result<(), Box<dyn Error>> {
    let values: Vec<String> = row.iter().map(f32::to_string).collect();
    println!("{}", values.join(" "));
    if row != multiples_of(step) {
        return Err(format!("the row should be the first {LEN} multiples of {step}").into());
    }
    Ok(())
}
