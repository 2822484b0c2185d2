//! Adds two matrices on the best device: the smallest whole program.

use std::error::Error;
use std::iter::{repeat_with, zip};
use std::process::ExitCode;

use async_hip::{Device, In, Out, Shape};
use clap::Parser;

const SOURCE: &str = include_str!("../kernels/vector_add.hip");
const SIDE: usize = 16;
const LEN: usize = SIDE * SIDE;

/// Adds two random 16x16 matrices on the best device, and checks the sum.
#[derive(Parser)]
#[command(name = "vector_add")]
struct Options;

#[tokio::main]
async fn main() -> ExitCode {
    if let Err(error) = run(Options::parse()).await {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn run(_: Options) -> Result<(), Box<dyn Error>> {
    let gpu = Device::best().await?;
    println!("Device: {}", gpu.info());

    let module = gpu.compile(SOURCE).await?;
    // SAFETY: the kernel stays within its three slices for any shape, and writes only the last.
    let add = unsafe { module.kernel::<(In<[i32]>, In<[i32]>, Out<[i32]>)>("vector_add")? };

    let (a, b) = (random_matrix(), random_matrix());
    let expected: Vec<i32> = zip(&a, &b).map(|(a, b)| a + b).collect();

    let stream = gpu.stream();
    let (a, b) = tokio::try_join!(stream.upload(a), stream.upload(b))?;
    let mut sum = stream.zeros(LEN).await?;

    // Each call queues its work at once, so one wait can cover several.
    // `fill` is the memset. A new buffer is zero already, but a reused one would need it.
    stream.fill(&mut sum, 0).detach()?;
    stream
        .launch(&add, Shape::new(4, 64), (&a, &b, &mut sum))
        .detach()?;
    gpu.synchronize().await?;

    let sum = stream.download(&sum).await?;
    if let Some(i) = (0..LEN).find(|&i| sum[i] != expected[i]) {
        return Err(format!("element {i} is {}, not {}", sum[i], expected[i]).into());
    }
    println!("All {LEN} sums are correct.");
    Ok(())
}

fn random_matrix() -> Vec<i32> {
    repeat_with(|| fastrand::i32(1..=10)).take(LEN).collect()
}
