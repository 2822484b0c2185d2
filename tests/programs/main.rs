//! Random programs over several streams and devices give the same bytes and the same errors as a
//! host model that runs their calls one by one.
//!
//! `ASYNC_HIP_SEED` is the first program's seed, and `ASYNC_HIP_PROGRAM_SECONDS` keeps new programs
//! coming for that long. A seed fixes the choices but not the timing, which decides whether an
//! abort is in time, so a failure may take several runs to come back.

#[path = "../support/mod.rs"]
mod support;

mod abandoned;
mod handle;
mod model;
mod program;
mod site;
mod steps;

use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant};

use futures::FutureExt;
use program::{Program, Totals};

const LEAST_PROGRAMS: u64 = 16;
const STEPS: usize = 500;
/// A program that takes this long has hung.
const PATIENCE: Duration = Duration::from_secs(90);

fn setting(name: &str) -> Option<u64> {
    let value = std::env::var(name).ok()?;
    Some((value.parse()).unwrap_or_else(|_| panic!("{name} is not a whole number: {value}")))
}

#[tokio::test]
async fn random_programs_match_the_model() {
    let first_seed = setting("ASYNC_HIP_SEED").unwrap_or(0);
    let duration = Duration::from_secs(setting("ASYNC_HIP_PROGRAM_SECONDS").unwrap_or(0));
    let backend = support::backend().await;

    let (started, mut programs, mut totals) = (Instant::now(), 0, Totals::default());
    while programs < LEAST_PROGRAMS || started.elapsed() < duration {
        let seed = first_seed.wrapping_add(programs);
        // For a crash, which leaves no other trace. It shows with `--nocapture`.
        eprintln!("seed {seed}");
        let run = async { Program::new(seed, &mut totals).await.run(STEPS).await };
        match tokio::time::timeout(PATIENCE, AssertUnwindSafe(run).catch_unwind()).await {
            Ok(Ok(())) => programs += 1,
            Ok(Err(_)) => panic!("a program failed: ASYNC_HIP_SEED={seed}"),
            Err(_) => panic!("a program hung: ASYNC_HIP_SEED={seed}"),
        }
    }
    println!("{programs} programs on {backend:?}: {totals:?}");

    // Programs in which nothing fails, or everything, would prove little.
    assert!(totals.cancelled > 0 && totals.poisoned > 0);
    assert!(totals.succeeded > totals.poisoned && totals.elements_compared > 0);
}
